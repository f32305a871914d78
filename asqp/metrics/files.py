"""Scoring one file's quads against another's."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

from asqp.data.formats import Record
from asqp.data.quads import Quad, likeness, tidy
from asqp.errors import InputError, quoted
from asqp.metrics.f1 import Counts, count, count_element, total

Pair = tuple[list[Quad], list[Quad | None]]


def paired(gold: list[Record], predicted: list[Record], by_position: bool, note: Callable[[str], None]) -> list[Pair]:
    """Sentences line up if they differ in case and spaces at most, as after another system's tokeniser."""
    if len(gold) != len(predicted) and len(merged := _merged(gold)) == len(others := _merged(predicted)):
        note(
            "Only one of the files repeats some sentences, as a table cannot. Each is scored once, with all its quads."
        )
        gold, predicted = merged, others
    pairs = list(zip(gold, predicted, strict=False))
    differing = [(one, other) for one, other in pairs if likeness(one.text) != likeness(other.text)]
    if len(gold) != len(predicted):
        longer = max(gold, predicted, key=len)
        raise InputError(
            f"{differing[0][1].place if differing else longer[len(pairs)].place}: the files part here. The predicted "
            f"file has {len(predicted)} sentences and the gold file has {len(gold)}. They pair up by position: "
            "give every sentence a line, with an empty list where nothing is predicted."
        )
    if differing:
        one, other = differing[0]
        where = f"{other.place}: {quoted(other.text)} is not {quoted(one.text)} of {one.place}."
        if not by_position:
            raise InputError(
                f"{where} Sentences that differ: {len(differing)}. Put the files in one order, or add --by-position."
            )
        note(f"{where} The text of {len(differing)} sentences differs. Check the order.")
    return [(list(filter(None, one.quads)), other.quads) for one, other in pairs]


def _merged(records: Sequence[Record]) -> list[Record]:
    merged: dict[str, Record] = {}
    for record in records:
        merged.setdefault(tidy(record.text), record._replace(quads=[])).quads.extend(record.quads)
    return list(merged.values())


def scores(pairs: Sequence[Pair]) -> dict[str, Any]:
    """A category's figures are over the whole quads that have it. The most frequent in gold comes first."""
    categories: dict[str, list[Counts]] = defaultdict(list)
    for pair in pairs:
        for name in {quad.category for quads in pair for quad in quads if quad}:
            categories[name].append(count(*([q for q in quads if q and q.category == name] for quads in pair)))
    totals = sorted(((name, total(counts)) for name, counts in categories.items()), key=lambda row: (-row[1].gold, row))
    return _figures(total(count(*pair) for pair in pairs)) | {
        "elements": {name: _figures(total(count_element(*pair, name) for pair in pairs)) for name in Quad._fields},
        "categories": {name: _figures(counts) for name, counts in totals},
    }


def _figures(counts: Counts) -> dict[str, Any]:
    return {"precision": counts.precision, "recall": counts.recall, "f1": counts.f1} | counts._asdict()
