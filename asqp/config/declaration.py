"""What the declaration of a setting can say, beside its type, its limits and its default."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Literal


@dataclass(frozen=True)
class About:
    #: Runs that differ only in settings of the evaluation share one training.
    stage: Literal["data", "training", "evaluation"]
    #: Completes the sentence "NAME takes ..." in errors and in the docs. `{}` stands for the registered names.
    takes: str
    #: What the setting does, in Markdown, for the docs' table and for editors.
    help: str
    #: Whether it has an effect on a cell, given the cell's `Settings`. One that has none is dropped from the cell.
    applies: Callable[[Any], object] = lambda _: True
    #: The values that editors offer and that a typo is compared with, if the type does not list them.
    offers: Callable[[], Iterable[str]] | None = None
    #: The default as the docs give it, if that is more than a value.
    default: str | None = None
    #: The default of a cell with a decoder-only backbone, if it is another. These are the Bi-SADA paper's values.
    decoder_default: Any = None
    #: What its value is the name or the path of. A key then has that thing's content, and not its name.
    names: Literal["dataset", "model", "teacher", "class", "text", "labeller"] | None = None
    #: Whether it holds for every method, as the settings of the data do. The others must be in a method's `uses`.
    every_method: bool = False
    #: Whether a method that uses `order` has it too.
    with_order: bool = False
    #: False if it changes no result, or only through the rewrites, whose identity is in the key.
    keyed: bool = True
    #: False if it changes what dev F1 is measured on, or has no bearing on it.
    searchable: bool = True
    #: Whether its other values lead through the same code in about the same memory, and so meet the same errors.
    same_code: bool = False

    def described(self) -> str:
        return self.takes.format(", ".join(self.offers())) if self.offers else self.takes
