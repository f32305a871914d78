"""Checking a model's quads against their sentence, and keeping the sentences that it is sure of."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from asqp.data.formats.names import plain
from asqp.data.quads import POLARITIES, Answer, Example, Quad, tidy
from asqp.data.spacing import spaced_as_in
from asqp.data.words import cuts_a_word
from asqp.metrics.votes import ensemble_answer

#: The reasons for which a label is rejected.
UNREADABLE, NO_TERM, NO_CATEGORY, NO_POLARITY = (
    "unreadable",
    "term not in the sentence",
    "unknown category",
    "unknown polarity",
)


class Labelled(NamedTuple):
    """A sentence with a model's labels."""

    text: str
    #: Each with its confidence.
    quads: dict[Quad, float]
    #: That of the least confident quad. Without any, the share of the voters that proposed none.
    confidence: float
    #: The reason for each label that was rejected.
    rejected: list[str]

    @property
    def example(self) -> Example:
        return Example(self.text, tuple(self.quads))

    @property
    def answer(self) -> Answer:
        return Answer(list(self.quads), cut_off=False, confidence=list(self.quads.values()))

    def is_kept(self, least: float) -> bool:
        """A model that finds nothing has mostly missed something, so such a sentence is never trained on."""
        return bool(self.quads) and self.confidence >= least

    def to_json(self) -> dict[str, Any]:
        return self._asdict() | {"quads": [[*quad, confidence] for quad, confidence in self.quads.items()]}

    @staticmethod
    def from_json(row: dict[str, Any]) -> "Labelled":
        quads = {Quad(*quad): confidence for *quad, confidence in row["quads"]}
        return Labelled(row["text"], quads, row["confidence"], row["rejected"])


def labelled(text: str, answers: Sequence[Answer], categories: Sequence[str], above: float = 0.5) -> Labelled:
    """One answer's quads keep their own confidence. Several answers vote, and the share of the votes is that."""
    valid, rejected = list[Answer](), list[str]()
    for answer in answers:
        kept: dict[Quad, float] = {}
        for quad, confidence in zip(answer.quads, answer.confidence or [1.0] * len(answer.quads), strict=True):
            if isinstance(found := checked(quad, text, categories), Quad):
                kept.setdefault(found, confidence)
            else:
                rejected.append(found)
        valid.append(Answer(list(kept), answer.cut_off, confidence=list(kept.values())))
    agreed = valid[0] if len(valid) == 1 else ensemble_answer(valid, above)
    quads = dict(zip(filter(None, agreed.quads), agreed.confidence or (), strict=True))
    silent = sum(not answer.quads for answer in answers) / len(answers)
    return Labelled(text, quads, min(quads.values(), default=silent), rejected)


def checked(quad: Quad | None, text: str, categories: Sequence[str]) -> Quad | str:
    """The quad as the sentence and the label set spell it, or else the reason why it is rejected."""
    if quad is None:
        return UNREADABLE
    quad, sentence = quad.tidied(), tidy(text)
    alike = [name for name in categories if name == quad.category]
    if len(alike := alike or [name for name in categories if plain(name) == plain(quad.category)]) != 1:
        return NO_CATEGORY
    if (polarity := quad.polarity.lower()) not in POLARITIES:
        return NO_POLARITY
    aspect, opinion = (term and _as_in(sentence, term) for term in (quad.aspect, quad.opinion))
    return NO_TERM if "" in (aspect, opinion) else Quad(aspect, alike[0], opinion, polarity)


def rejections(sentences: Iterable[Labelled]) -> dict[str, int]:
    """By their reasons, the most frequent first."""
    return dict(Counter(reason for sentence in sentences for reason in sentence.rejected).most_common())


def _as_in(sentence: str, term: str) -> str:
    """The whole words that differ from the term in letter case and spaces alone, or nothing."""
    if term not in sentence and "\u2019" not in sentence:  # the dataset's style may have straightened it
        term = term.replace("\u2019", "'")
    for spelling, flags in ((spaced_as_in(sentence, term), 0), (spaced_as_in(sentence.lower(), term.lower()), re.I)):
        for match in re.finditer(re.escape(spelling), sentence, flags):
            if not cuts_a_word(sentence, *match.span()):
                return match[0]
    return ""
