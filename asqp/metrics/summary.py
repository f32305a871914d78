"""A run's figures, from its rows of predictions."""

from collections.abc import Container, Mapping, Sequence
from typing import Any

from asqp.data.quads import Answer, Example, Quad
from asqp.metrics.diagnosis import quads_of
from asqp.metrics.f1 import count, total
from asqp.metrics.subtasks import SUBTASKS, of_elements

#: An attack that covers less of the test set is compared with the sentences that it does cover.
FULL_COVERAGE = 95.0
#: The confidences at which a model card gives precision and recall.
THRESHOLDS = (0.0, 0.25, 0.5, 0.75, 0.9)


def summarise(predictions: Sequence[Mapping[str, Any]]) -> dict[str, float]:
    """Scores in percent for each split that has rows, and the robustness gap if `adv` has."""
    splits: dict[str, list[Mapping[str, Any]]] = {}
    for row in predictions:
        splits.setdefault(row["split"], []).append(row)
    scores: dict[str, float] = {}
    for split, rows in splits.items():
        counts = total(row["counts"] for row in rows)
        scores |= {
            f"{split}_precision": counts.precision,
            f"{split}_recall": counts.recall,
            f"{split}_f1": counts.f1,
            f"{split}_f1_published": total(row["published_counts"] for row in rows).f1,
            f"{split}_sentences": len(rows),
            f"{split}_unparsed": sum(row["predicted"].count(None) for row in rows),
            f"{split}_cut_off": sum(row["cut_off"] for row in rows),
        }
    if "adv" in splits:
        attacked = {row["index"] for row in splits["adv"]}
        coverage = 100 * len(attacked) / len(splits["test"])
        compared = [row for row in splits["test"] if coverage >= FULL_COVERAGE or row["index"] in attacked]
        standard = total(row["counts"] for row in compared).f1
        scores |= {"adv_coverage": coverage, "standard_f1": standard, "gap": standard - scores["adv_f1"]}
    return scores


def at_thresholds(examples: Sequence[Example], answers: Sequence[Answer]) -> list[list[float]]:
    """For each of `THRESHOLDS`: it, and the hits, predicted and gold quads if less confident quads are dropped."""

    def kept(answer: Answer, least: float) -> list[Quad | None]:
        return [quad for quad, its in zip(answer.quads, answer.confidence or (), strict=True) if its >= least]

    pairs = list(zip(examples, answers, strict=True))
    return [[least, *total(count(e.quads, kept(answer, least)) for e, answer in pairs)] for least in THRESHOLDS]


def transfer_counts(rows: Sequence[Mapping[str, Any]], categories: Container[str]) -> dict[str, Any]:
    """Of one test set of `test_on`. `categories` are those that the run could learn."""
    pairs = list(map(quads_of, rows))
    return {
        "sentences": len(rows),
        "counts": total(row["counts"] for row in rows),
        "without_categories": of_elements(pairs, SUBTASKS["aste"]),
        "unknown_categories": len(
            {quad.category for gold, _ in pairs for quad in gold if quad.category not in categories}
        ),
    }
