"""Scoring one file's quads against another's."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

from asqp.data.formats import Record
from asqp.data.quads import Quad, tidy
from asqp.data.spacing import spaced_as_in
from asqp.metrics.f1 import Counts, count, count_element, total
from asqp.metrics.pairing import pair_by_position, pair_by_text
from asqp.metrics.spelling import spelling_notes
from asqp.metrics.subtasks import of_elements, subtask_counts, term_counts

Pair = tuple[list[Quad], list[Quad | None]]


def paired(gold: list[Record], predicted: list[Record], by_position: bool, note: Callable[[str], None]) -> list[Pair]:
    """Each sentence's gold and predicted quads. Sentences are paired by their text, unless `by_position`."""
    pairs = (pair_by_position if by_position else pair_by_text)(gold, predicted, note)
    pairs = [
        (one, other._replace(quads=[quad and spaced_like(quad, one) for quad in other.quads])) for one, other in pairs
    ]
    for message in spelling_notes(pairs):
        note(message)
    return [(list(filter(None, one.quads)), other.quads) for one, other in pairs]


def spaced_like(quad: Quad, gold: Record) -> Quad:
    """With its terms spaced as in the gold sentence, which the gold terms are too, unless they match as they stand."""
    known = {term for each in gold.quads if each for term in (each.aspect, each.opinion)}
    terms = quad.aspect, quad.opinion
    aspect, opinion = (term if not term or term in known else spaced_as_in(tidy(gold.text), term) for term in terms)
    return quad._replace(aspect=aspect, opinion=opinion)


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


def element_scores(pairs: Sequence[Pair], elements: Sequence[str]) -> dict[str, Any]:
    """As `scores`, with the main figures those of these elements together, and with the usual subtasks."""
    parts = {"subtasks": subtask_counts(pairs), "terms": term_counts(pairs)}
    own = {title: {name: _figures(counts) for name, counts in part.items()} for title, part in parts.items()}
    return scores(pairs) | _figures(of_elements(pairs, elements)) | {"scored": list(elements)} | own


def _figures(counts: Counts) -> dict[str, Any]:
    return {"precision": counts.precision, "recall": counts.recall, "f1": counts.f1} | counts._asdict()
