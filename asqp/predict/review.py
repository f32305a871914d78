"""What a model found in a text."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from asqp.data.quads import Quad
from asqp.data.texts.pieces import Span
from asqp.errors import InputError, quoted


class Found(NamedTuple):
    """A quad whose terms are `text[start:end]` of their spans. An implicit term and its span are `None`."""

    aspect: str | None
    category: str
    opinion: str | None
    polarity: str
    aspect_span: Span | None
    opinion_span: Span | None
    #: From 0 to 1. docs/models.md says what it is for each kind of model.
    confidence: float | None


def check_confidence(least: object, option: str) -> None:
    if not (isinstance(least, int | float) and 0 <= least <= 1):
        raise InputError(f"{option}: {quoted(least)} is not a confidence. Give a number from 0 to 1, such as 0.5.")


@dataclass
class Review:
    text: str
    quads: list[Found] = field(default_factory=list)
    #: What free decoding wrote that is no quad of this text: one with a term that is not in it or an unknown
    #: category, or `None` for what could not be parsed.
    rejected: list[Quad | None] = field(default_factory=list)
    #: The number of parts that the text was read in.
    pieces: int = 0
    #: Whether an output reached its length limit, so that quads may be missing.
    cut_off: bool = False

    def to_json(self) -> dict[str, Any]:
        """A row of the project's JSON Lines. Keys with nothing to say are left out."""
        more = {
            "rejected": [quad and quad._asdict() for quad in self.rejected],
            "pieces": self.pieces > 1 and self.pieces,
            "cut_off": self.cut_off,
        }
        return {"text": self.text, "quads": [quad._asdict() for quad in self.quads]} | {
            k: v for k, v in more.items() if v
        }

    def to_rows(self, number: int) -> list[list[object]]:
        """Under `COLUMNS`. A text without quads has a row too."""
        warning = "; ".join(["cut off"] * self.cut_off + [f"{len(self.rejected)} rejected"] * bool(self.rejected))
        quads = [
            [*q[:4], *(q.aspect_span or [None] * 2), *(q.opinion_span or [None] * 2), q.confidence] for q in self.quads
        ]
        return [[number, self.text, *quad, warning] for quad in quads or [[None] * 9]]


COLUMNS = ["number", "text", *Quad._fields]
COLUMNS += ["aspect_start", "aspect_end", "opinion_start", "opinion_end", "confidence", "warning"]
