"""Sentences that a cell got wrong, cut into pieces for highlighting."""

import re
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from asqp.data.quads import Quad
from asqp.metrics.diagnosis import errors_of, is_right, quads_of
from asqp.metrics.errors import ERRORS
from asqp.report.summaries import logged_predictions
from asqp.tracking.read import Log

_PER_KIND = 2


class Reading(NamedTuple):
    """A sentence under its gold quads, or under the predicted ones."""

    #: (text, `aspect`, `opinion` or nothing)
    pieces: list[tuple[str, str]]
    #: Each quad, and whether the other side has it too.
    quads: list[tuple[Quad | None, bool]]


class Mistake(NamedTuple):
    error: str
    #: For a rewrite: its probe, and the sentence that it was made from, which the model had right.
    probe: str | None
    source: str | None
    gold: Reading
    predicted: Reading


def mistakes(log: Log) -> list[Mistake]:
    """The plainest cases of each kind of error: two test sentences, and one rewrite that the attack broke."""
    rows = [row for row in logged_predictions(log) if "gold" in row]
    right = {row["index"] for row in rows if row["split"] == "test" and is_right(row)}
    found = []
    for split, count in ("test", _PER_KIND), ("adv", 1):
        wrong = [row for row in rows if row["split"] == split and (split == "test" or row["index"] in right)]
        ranked = sorted(((errors_of(row), row) for row in wrong), key=lambda p: (len(p[0]), len(p[1]["sentence"])))
        for kind in ERRORS:
            for _, row in [pair for pair in ranked if min(pair[0], key=ERRORS.index, default=None) == kind][:count]:
                gold, predicted = quads_of(row)
                readings = _reading(row["sentence"], gold, predicted), _reading(row["sentence"], predicted, gold)
                found.append(Mistake(kind.replace("_", " "), row["probe"], row["source"], *readings))
    return found


def _reading(sentence: str, quads: Sequence[Quad | None], others: Sequence[Quad | None]) -> Reading:
    theirs = {quad.tidied() for quad in others if quad}
    return Reading(highlighted(sentence, quads), [(q, q is not None and q.tidied() in theirs) for q in quads])


def highlighted(sentence: str, quads: Sequence[Quad | None]) -> list[tuple[str, str]]:
    """The sentence in pieces, each with the role of the term that it is. Whole words are preferred."""
    roles = [""] * len(sentence)
    for role in ("opinion", "aspect"):
        for term in {getattr(quad, role) for quad in quads if quad}:
            if pattern := r"\s+".join(map(re.escape, (term or "").split())):
                match = re.search(rf"(?<!\w){pattern}(?!\w)", sentence) or re.search(pattern, sentence, re.IGNORECASE)
                if match:
                    roles[match.start() : match.end()] = [role] * len(match[0])
    pieces = groupby(zip(sentence, roles, strict=True), lambda pair: pair[1])
    return [("".join(character for character, _ in piece), role) for role, piece in pieces]
