"""What the attack did to one run: the gap of each probe, the kinds of error, and sentences that it broke."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from asqp.data.quads import Quad
from asqp.metrics.errors import ERRORS, added_words, error_kinds
from asqp.metrics.f1 import total

Row = Mapping[str, Any]


def diagnose(predictions: Sequence[Row]) -> dict[str, Any] | None:
    """From a run's rows of predictions. Each rewrite is set against its own source, so both sides weigh the same.

    Rows without their quads give the scores alone.
    """
    sources = {row["index"]: row for row in predictions if row["split"] == "test"}
    if not (pairs := [(sources[row["index"]], row) for row in predictions if row["split"] == "adv"]):
        return None
    probes, counts = {}, {}
    for probe in sorted({row["probe"] for _, row in pairs}):
        own = [pair for pair in pairs if pair[1]["probe"] == probe]
        counts[probe] = standard, attacked = [total(pair[side]["counts"] for pair in own) for side in (0, 1)]
        probes[probe] = {"rewrites": len(own), "standard_f1": standard.f1, "adv_f1": attacked.f1}
    was_right = [(source, row) for source, row in pairs if is_right(source)]
    broken = [row for _, row in was_right if not is_right(row)]
    diagnosis: dict[str, Any] = {"probes": probes, "right_before": len(was_right), "broken": len(broken)}
    diagnosis["counts"] = {probe: list(map(list, sides)) for probe, sides in counts.items()}  # for pooling folds
    if "gold" in pairs[0][1]:
        before, after = (Counter(kind for pair in pairs for kind in errors_of(pair[side])) for side in (0, 1))
        diagnosis["errors"] = {kind: {"before": before[kind], "after": after[kind]} for kind in ERRORS}
        diagnosis["examples"] = _examples(broken)
    return diagnosis


def quads_of(row: Row) -> tuple[list[Quad], list[Quad | None]]:
    """A row's gold quads and its predicted ones."""
    return [Quad(**quad) for quad in row["gold"]], [quad and Quad(**quad) for quad in row["predicted"]]


def is_right(row: Row) -> bool:
    hits, predicted, gold = row["counts"]
    return bool(hits == predicted == gold)


def errors_of(row: Row) -> list[str]:
    distractors = added_words(row["source"], row["sentence"]) if row["probe"] == "contrastive" else ""
    return error_kinds(*quads_of(row), distractors)


def _examples(broken: Sequence[Row]) -> list[dict[str, Any]]:
    """For each kind of error, the shortest of the broken rewrites that have the fewest errors besides."""
    ranked = sorted(
        ((errors_of(row), row) for row in broken), key=lambda pair: (len(pair[0]), len(pair[1]["sentence"]))
    )
    shown = ("probe", "source", "sentence", "gold", "predicted")
    return [
        {"error": kind} | {name: row[name] for name in shown}
        for kind in ERRORS
        if (row := next((row for kinds, row in ranked if kind in kinds), None))
    ]
