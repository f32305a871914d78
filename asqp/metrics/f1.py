"""Micro F1 over exact quads."""

from collections.abc import Iterable, Sequence
from operator import attrgetter
from typing import NamedTuple

from asqp.data.quads import Quad


class Counts(NamedTuple):
    """Quads that were right, predicted and labelled. Scores are in percent."""

    hits: int = 0
    predicted: int = 0
    gold: int = 0

    @property
    def precision(self) -> float:
        return 100 * self.hits / self.predicted if self.predicted else 100.0 * (not self.gold)

    @property
    def recall(self) -> float:
        return 100 * self.hits / self.gold if self.gold else 100.0 * (not self.predicted)

    @property
    def f1(self) -> float:
        return 200 * self.hits / (self.predicted + self.gold) if self.predicted + self.gold else 100.0

    def __repr__(self) -> str:
        counts = ", ".join(f"{name}={value}" for name, value in zip(self._fields, self, strict=True))
        return f"<precision {self.precision:.2f}, recall {self.recall:.2f}, F1 {self.f1:.2f}: {counts}>"


def count(gold: Sequence[Quad], predicted: Sequence[Quad | None]) -> Counts:
    """One sentence, compared as sets. Each `None`, an output that could not be parsed, is a false positive."""
    wanted = {quad.tidied() for quad in gold}
    found = {quad.tidied() for quad in predicted if quad}
    return Counts(len(found & wanted), len(found) + predicted.count(None), len(wanted))


def count_element(gold: Sequence[Quad], predicted: Sequence[Quad | None], element: str) -> Counts:
    """One sentence, by the set of values that one element of its quads takes. Implicit is a value like any other."""
    return count_elements(gold, predicted, [element])


def count_elements(gold: Sequence[Quad], predicted: Sequence[Quad | None], elements: Sequence[str]) -> Counts:
    """As `count_element`, for several elements together."""
    values = attrgetter(*elements)
    wanted, found = ({values(quad.tidied()) for quad in quads if quad} for quads in (gold, predicted))
    return Counts(len(found & wanted), len(found) + predicted.count(None), len(wanted))


def count_as_published(gold: Sequence[Quad | None], predicted: Sequence[Quad | None]) -> Counts:
    """One sentence as the papers' script counts it: repeats are several hits, and any aspect "it" is implicit.

    That script reads its gold back from the tokenised target, so `gold` should come the same way.
    """

    def folded(quads: Sequence[Quad | None]) -> list[Quad]:
        return [q._replace(aspect=None) if (q.aspect or "").lower() == "it" else q for q in quads if q]

    wanted = folded(gold)
    return Counts(sum(quad in wanted for quad in folded(predicted)), len(predicted), len(gold))


def total(counts: Iterable[Sequence[int]]) -> Counts:
    return Counts(*map(sum, zip(*counts, strict=True)))
