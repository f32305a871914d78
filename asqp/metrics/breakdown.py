"""What a report needs of a run's predictions, small enough for the summary of its log."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from asqp.data.quads import Quad
from asqp.metrics.diagnosis import diagnose, quads_of
from asqp.metrics.f1 import total
from asqp.metrics.subtasks import of_elements, subtask_counts, term_counts

Row = Mapping[str, Any]


def breakdown(predictions: Sequence[Row], examples: bool = True) -> dict[str, Any]:
    """Summary entries: numbers, and JSON as text. Without `examples` they hold no word of any sentence."""
    if not (test := [row for row in predictions if row["split"] == "test"]):
        return {}
    entries: dict[str, Any] = {"sentence_counts": json.dumps(sentence_counts(predictions), separators=(",", ":"))}
    if "gold" in test[0]:
        pairs = [quads_of(row) for row in test]
        alone = {name: of_elements(pairs, [name]) for name in Quad._fields}
        entries |= {f"test_f1_{name}": counts.f1 for name, counts in alone.items()}
        parts = {f"{name}_alone": counts for name, counts in alone.items()} | subtask_counts(pairs) | term_counts(pairs)
        entries["test_counts"] = json.dumps(parts, separators=(",", ":"))
    if "published_counts" in test[0]:
        entries["test_published_counts"] = json.dumps(total(row["published_counts"] for row in test))
    if diagnosis := diagnose(predictions):
        if not examples:
            diagnosis.pop("examples", None)
        entries["diagnosis"] = json.dumps(diagnosis, ensure_ascii=False)
        entries |= {f"adv_f1_{probe}": found["adv_f1"] for probe, found in diagnosis["probes"].items()}
    return entries


def sentence_counts(predictions: Sequence[Row]) -> list[list[int]]:
    """Lists with an entry for each test sentence: its hits, predicted quads and gold quads.

    With an attack four more follow: the same three summed over the sentence's rewrites, and the number of those.
    """
    test = {row["index"]: row["counts"] for row in predictions if row["split"] == "test"}
    columns = [list(column) for column in zip(*test.values(), strict=True)]
    if rewrites := [row for row in predictions if row["split"] == "adv"]:
        sums = {index: [0] * 4 for index in test}
        for row in rewrites:
            sums[row["index"]] = [a + b for a, b in zip(sums[row["index"]], (*row["counts"], 1), strict=True)]
        columns += [list(column) for column in zip(*sums.values(), strict=True)]
    return columns
