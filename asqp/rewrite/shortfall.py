"""Telling the user how many sentences went without a rewrite, or without one in their language."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any


def shortfalls(statistics: Iterable[Mapping[str, Any]]) -> list[str]:
    """A line for each teacher, mode and dataset, from a sweep's rewrite statistics. Its subsets are added up."""
    groups: dict[tuple[str, str, str], list[Mapping[str, Any]]] = {}
    for row in statistics:
        groups.setdefault((row["teacher"], row["mode"], row["dataset"]), []).append(row)
    lines = []
    for (teacher, mode, dataset), rows in groups.items():
        subsets = f" in {len(rows)} subsets" if len(rows) > 1 else ""
        start = f"{mode} by {teacher}: of {sum(row['sentences'] for row in rows)} {dataset} sentences{subsets}"
        if missing := sum((Counter(row.get("missing", {})) for row in rows), Counter[str]()):
            lacking = " and ".join(f"{count} lack {kind}" for kind, count in sorted(missing.items()))
            lines.append(f"{start}, {lacking}.")
        if foreign := sum(row.get("not_english", 0) for row in rows):
            lines.append(
                f"{start}, {foreign} do not look English. The rules write English only, so their rewrites of those "
                "mean little. A language model with `gate: terms` suits other languages."
            )
    return lines
