"""The table of triplet and pair scores, and of quads with implicit and with explicit terms."""

import json
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import polars as pl

from asqp.metrics.f1 import Counts
from asqp.metrics.subtasks import SUBTASKS, TERMS
from asqp.report.layout import Layout
from asqp.report.pivot import pivot_table
from asqp.report.results import Results
from asqp.report.summaries import summary_with
from asqp.report.table import Table, cell_table, mean

_FIGURES = {name: f"{name}_f1" for name in (*SUBTASKS, *TERMS)}
_NOTES = (
    "Test F1 of parts of the predicted quads. TASD: aspect, category and polarity. ASTE: aspect, opinion and polarity. "
    "AOPE: aspect and opinion. An implicit term is a value like any other.",
    "EA and IA: whole quads whose aspect is explicit or implicit. EO and IO: the same for the opinion.",
)


def subtasks_table(results: Results, layout: Layout | None = None) -> Table:
    runs = [
        (cell, results.logs[key])
        for cell, key in results.finished.select("cell", "key").iter_rows()
        if key in results.logs
    ]
    with ThreadPoolExecutor(8) as pool:  # a server's files come faster side by side
        summaries = list(pool.map(partial(summary_with, entry="test_counts"), (log for _, log in runs)))
    rows = []
    for (cell, _), summary in zip(runs, summaries, strict=True):
        counts = {name: Counts(*its) for name, its in json.loads(summary.get("test_counts", "{}")).items()}
        rows.append([cell, *(counts[name].f1 if counts.get(name, Counts()).gold else None for name in _FIGURES)])
    schema = {"cell": pl.Int64()} | dict.fromkeys(_FIGURES.values(), pl.Float64())
    means = pl.DataFrame(rows, schema=schema, orient="row").group_by("cell").mean()
    cells = results.cells.join(means, on="cell", how="left", maintain_order="left")
    columns = [mean("quad", "test_f1")] + [
        mean(name.upper().replace("_", " & "), figure) for name, figure in _FIGURES.items() if means[figure].count()
    ]
    notes = list(_NOTES)
    if not all("test_counts" in summary for summary in summaries):
        notes.append("Left out: runs that were logged before asqp 0.5 and whose logs have no sentences.")
    if layout:
        return pivot_table("Subtasks", results, cells, columns, notes, layout)
    unit = "Percent, mean over the finished seeds."
    return cell_table("Subtasks", results, cells, columns, ["test_f1", *_FIGURES.values()], notes, unit=unit)
