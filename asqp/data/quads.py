"""Quads and examples, the values that every other package passes around."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple
from unicodedata import category, normalize

POLARITIES = ("positive", "neutral", "negative")
#: What labels that a model wrote are called.
MODEL_LABELLED = "model-labelled"


class Quad(NamedTuple):
    """One opinion. An implicit aspect or opinion is `None`."""

    aspect: str | None
    category: str
    opinion: str | None
    polarity: str

    def tidied(self) -> "Quad":
        """The quad without outer or repeated whitespace. An empty term becomes implicit."""
        return Quad(
            tidy(self.aspect or "") or None,
            tidy(self.category),
            tidy(self.opinion or "") or None,
            tidy(self.polarity),
        )


class Origin(NamedTuple):
    """Where a sentence stands in the user's file, and what the file says of where it comes from."""

    #: Such as `reviews.csv:12`.
    place: str
    #: The id of its review.
    review: str | None = None
    #: The sentence that it is a rewrite of.
    source: str | None = None
    #: The name of the column that `review` is from, if it has one of its own.
    review_column: str | None = None


@dataclass(frozen=True)
class Example:
    """A sentence with its quads."""

    text: str
    quads: tuple[Quad, ...] = ()
    #: For messages and the search for leaks. It is in no comparison and no key.
    origin: Origin | None = field(default=None, compare=False, repr=False)

    def to_json(self) -> dict[str, Any]:
        """The example as one row of the project's JSON Lines format."""
        return {"text": self.text, "quads": [quad._asdict() for quad in self.quads]}

    @staticmethod
    def from_json(row: dict[str, Any]) -> "Example":
        """The inverse of `to_json`. Users' files go through `read_examples`, which checks them."""
        return Example(row["text"], tuple(Quad(**quad) for quad in row["quads"]))


class Answer(NamedTuple):
    """What a method has predicted for one sentence."""

    #: `None` stands for a part of a free output that could not be parsed.
    quads: list[Quad | None]
    #: Whether the length limit ended the output, or one of the views.
    cut_off: bool
    #: Of a free output.
    tokens: list[int] | None = None
    #: For each quad, from 0 to 1. After a vote it is the share of the views that have the quad.
    confidence: list[float] | None = None


def is_quad(quad: object) -> bool:
    """Whether a value that a user's code gives is a `Quad`, or a sequence like one."""
    match quad:
        case (str() | None, str(), str() | None, str()):
            return True
    return False


def tidy(text: str) -> str:
    """Drop outer whitespace, make each inner run of it one space, and join letters with their accents."""
    return " ".join(normalize("NFC", text).split())


def likeness(text: str) -> str:
    """What texts share that differ only in letter case and spaces."""
    return "".join(normalize("NFC", text).casefold().split())


def wording(text: str) -> str:
    """What texts share that differ only in letter case, spaces and punctuation."""
    return "".join(letter for letter in likeness(text) if not category(letter).startswith("P")) or likeness(text)
