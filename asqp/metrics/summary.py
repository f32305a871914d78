"""A run's figures, from its rows of predictions."""

from collections.abc import Mapping, Sequence
from typing import Any

from asqp.metrics.f1 import total

#: An attack that covers less of the test set is compared with the sentences that it does cover.
FULL_COVERAGE = 95.0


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
