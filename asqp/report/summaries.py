"""What a report reads of one run's log."""

import json
from typing import Any

from asqp.metrics.breakdown import breakdown
from asqp.tracking.read import UNREADABLE, Log


def logged_predictions(log: Log) -> list[dict[str, Any]]:
    """A run's rows of predictions as the store has them, or none if its log was copied without its table."""
    try:
        rows = log.predictions()
        for row in rows:
            row["counts"] = row["hits"], row["predicted_quads"], row["gold_quads"]
            row |= {name: json.loads(row[name]) for name in ("gold", "predicted") if name in row}
    except UNREADABLE:
        return []
    return rows


def summary_with(log: Log, entry: str) -> dict[str, Any]:
    """A log of an earlier release, or of a very large test set, has only the predictions that `entry` is made from."""
    return log.summary if entry in log.summary else breakdown(logged_predictions(log)) | log.summary


def updates_done(log: Log) -> float | None:
    """`None` for a method that counts none. A rung is not that share of all updates if some come before any rung."""
    if (updates := log.summary.get("updates")) is None:
        return None
    return float(log.summary.get("step", updates * log.summary.get("share", 1)))
