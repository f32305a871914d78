"""Signs that a score is low because two files write their quads differently. They change no score."""

import re
from collections.abc import Iterator, Sequence

from asqp.data.formats import Record
from asqp.data.quads import POLARITIES, Quad, likeness
from asqp.errors import quoted
from asqp.metrics.f1 import count

Pairs = Sequence[tuple[Record, Record]]


def spelling_notes(pairs: Pairs) -> Iterator[str]:
    """Each pair is a gold sentence and its prediction."""
    gold, predicted = ([(pair[n].place, quad) for pair in pairs for quad in pair[n].quads if quad] for n in (0, 1))
    ours, theirs = (dict.fromkeys(quad.category for _, quad in quads) for quads in (gold, predicted))
    if unshared := bool(ours and theirs and ours.keys().isdisjoint(theirs)):
        alike = {_bare(name): name for name in ours}
        other = next((name for name in theirs if _bare(name) in alike), next(iter(theirs)))
        yield (
            f"The files share no category, so no quad can match. The gold file has "
            f"{quoted(alike.get(_bare(other), next(iter(ours))))}, and the predicted file has {quoted(other)}. "
            "Spell the categories alike."
        )
    if odd := [(place, quad.polarity) for place, quad in predicted if quad.polarity not in POLARITIES]:
        yield (
            f"{odd[0][0]}: {quoted(odd[0][1])} is not a polarity, so the quad is wrong. Such quads: {len(odd):,}. "
            "If the word stands for one, map it with --polarity WORD=MEANING."
        )
    if not unshared and (misses := list(_near_misses(pairs))):
        place, written, wanted = misses[0]
        yield (
            f"{place}: the quad has {quoted(written)} where its gold has {quoted(wanted)}, so it is wrong. "
            f"Quads that miss only by case, spaces, punctuation or `it` for an implicit term: {len(misses):,}."
        )
    if _hits(pairs, swapped=True) > _hits(pairs, swapped=False):
        yield "More quads would match with aspect and opinion exchanged. Check the order of the elements in both files."


def _bare(value: str | None) -> str:
    return re.sub(r"[\W_]", "", likeness(value or ""))


def _loose(quad: Quad) -> tuple[str, ...]:
    aspect, *others = map(_bare, quad)
    return "" if aspect == "it" else aspect, *others


def _near_misses(pairs: Pairs) -> Iterator[tuple[str, str, str]]:
    """The place of each, and the first element that differs as it is predicted and as gold has it."""
    for one, other in pairs:
        gold, predicted = (dict.fromkeys(quad.tidied() for quad in side.quads if quad) for side in (one, other))
        missed = {_loose(quad): quad for quad in gold if quad not in predicted}
        for quad in predicted:
            if quad not in gold and (wanted := missed.pop(_loose(quad), None)):
                ours, theirs = next(values for values in zip(quad, wanted, strict=True) if values[0] != values[1])
                yield other.place, ours or "NULL", theirs or "NULL"


def _hits(pairs: Pairs, swapped: bool) -> int:
    def read(quad: Quad | None) -> Quad | None:
        return quad._replace(aspect=quad.opinion, opinion=quad.aspect) if quad and swapped else quad

    return sum(count(list(filter(None, one.quads)), list(map(read, other.quads))).hits for one, other in pairs)
