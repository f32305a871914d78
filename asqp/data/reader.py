"""What reads a format of labelled sentences."""

from abc import abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from asqp.data.formats import Record
from asqp.data.formats.columns import Columns
from asqp.data.formats.detection import format_of
from asqp.data.formats.workbook import is_workbook
from asqp.data.quads import Example, Quad, is_quad
from asqp.errors import InputError, quoted
from asqp.files import decoded
from asqp.plugin_errors import blamed
from asqp.registry import READERS, Component


@dataclass
class DataFile:
    """A file or a stream that is being read."""

    data: bytes
    #: Its `Path`, or what messages call the stream.
    name: object
    labelled: bool
    #: Whether it holds predictions, in which a wrong label is no bad input.
    predictions: bool
    note: Callable[[str], None]
    #: The polarities that the user has given a meaning.
    mapped: Collection[str] = ()
    #: The other columns that are wanted of each row.
    columns: Columns | None = None
    fill_down: bool = False

    @cached_property
    def text(self) -> str:
        return decoded(self.data, self.name, self.note)

    @cached_property
    def format(self) -> str:
        """Which of the built-in formats it looks like."""
        return "workbook" if is_workbook(self.data) else format_of(self.text, self.name, self.labelled)


class Reader(Component):
    """Subclass this for a format of your own, with `suffixes` or `recognises`. It is asked before the built-in ones."""

    registry = READERS
    #: The endings of the names of its files, such as `(".pipe",)`.
    suffixes: ClassVar[Collection[str]] = ()

    def recognises(self, path: Path) -> bool:
        return path.name.lower().endswith(tuple(map(str.lower, self.suffixes)))

    @abstractmethod
    def read(self, path: Path) -> Iterable[Example]:
        """The file's sentences with their quads. Labels are then checked and tidied like those of any format."""

    # The rest is internal. The built-in readers go by content, and read streams too.

    #: Whether rows with the same text are one sentence.
    is_table: ClassVar[bool] = False

    @classmethod
    def check(cls, name: str) -> None:
        knows_its_files = cls.suffixes or (cls.recognises, cls.claims) != (Reader.recognises, Reader.claims)
        if isinstance(cls.suffixes, str) or not knows_its_files:
            raise InputError(f'the reader {name} needs a tuple such as suffixes = (".txt",), or `recognises(path)`.')

    def claims(self, file: DataFile) -> bool:
        with blamed(type(self).__name__):
            return isinstance(file.name, Path) and bool(self.recognises(file.name))

    def records(self, file: DataFile) -> Iterable[Record]:
        with blamed(type(self).__name__):
            return list(records_of(self.read(Path(str(file.name))), str(file.name)))


def reader_for(file: DataFile, built_in: bool = True) -> Reader | None:
    names = sorted(
        (name for name in READERS if built_in or name not in READERS.built_in), key=READERS.built_in.__contains__
    )
    return next((reader for name in names if (reader := READERS[name].create()).claims(file)), None)


def records_of(examples: Iterable[Any], name: str) -> Iterator[Record]:
    """Of examples that a program gives. An exported model's `Review` will do too."""
    for number, example in enumerate(examples, 1):
        place, text, quads = (
            f"{name}: example {number}",
            getattr(example, "text", None),
            getattr(example, "quads", None),
        )
        if not (isinstance(text, str) and isinstance(quads, list | tuple)):
            raise InputError(f"{place}: {quoted(example)} is not an example. Give asqp.Example(text, quads).")
        found = [quad[:4] if isinstance(quad, tuple) and hasattr(quad, "polarity") else quad for quad in quads]
        if wrong := [quad for quad in found if not is_quad(quad)]:
            raise InputError(f"{place}: {quoted(wrong[0])} is not asqp.Quad(aspect, category, opinion, polarity).")
        yield Record(place, text, [Quad(*quad) for quad in found])
