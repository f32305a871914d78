"""The table of how many model labels each cell trained on, and how good they were."""

import json
from collections import Counter
from typing import Any

import polars as pl

from asqp.metrics.f1 import Counts
from asqp.report.results import Results
from asqp.report.table import Column, Table, cell_table, mean, number

_SIZES = {"pool": "pool", "held_out": "held out", "kept": "kept", "kept_quads": "kept quads", "rejected": "rejected"}
_SCORES = {
    "kept_precision": "kept precision",
    "kept_recall": "kept recall",
    "kept_f1": "kept F1",
    "all_f1": "F1 of all",
}


def labelling_table(results: Results) -> Table:
    each, rows, reasons = results.each_run, [], Counter[str]()
    for cell, key in each.finished.select("cell", "key").iter_rows():
        if key in each.logs and (logged := each.logs[key].summary.get("labelling")):
            found = json.loads(logged)
            reasons.update(found["rejected"])
            kept, every = (found[name] and Counts(*found[name]) for name in ("kept_counts", "all_counts"))
            scores = [kept and kept.precision, kept and kept.recall, kept and kept.f1, every and every.f1]
            found["rejected"] = sum(found["rejected"].values())
            rows.append((cell, *(found[name] for name in _SIZES), *scores))
    schema: dict[str, Any] = {"cell": pl.Int64} | dict.fromkeys((*_SIZES, *_SCORES), pl.Float64)
    means = pl.DataFrame(rows, schema=schema, orient="row").group_by("cell", maintain_order=True).mean()
    cells = means.join(results.cells, on="cell", maintain_order="left")
    columns = [_size(name, figure) for figure, name in _SIZES.items()]
    notes = [
        "Pool: the sentences that were labelled. Held out: others that resemble a sentence of dev or test.",
        "Kept: those that the run trained on. Rejected: labels that failed the checks.",
    ]
    if reasons:
        notes.append(f"Rejected in all: {', '.join(f'{reason}: {times}' for reason, times in reasons.most_common())}.")
    if cells["all_f1"].is_not_null().any():
        columns += [mean(name, figure, best=None) for figure, name in _SCORES.items()]
        notes.append("Scores are in percent, on the sentences whose true labels are known. No training read those.")
    if cells.is_empty():
        has_any = any("unlabelled" in cell for cell in results.chosen)
        notes = ["No such run has finished." if has_any else "No cell self-trains. The setting `unlabelled` does that."]
    figures, unit = [*_SIZES, *_SCORES], "Means over the finished runs."
    return cell_table("Model-labelled sentences", results, cells, columns, figures, notes, unit=unit)


def _size(name: str, figure: str) -> Column:
    return Column(name, lambda row: number(row[figure], ".1f").removesuffix(".0"), (figure,))
