"""The table of what each cell and the whole sweep cost, as a paper's checklist asks."""

import json
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import polars as pl

from asqp.config.settings import SELF
from asqp.durations import duration
from asqp.report.results import Results
from asqp.report.summaries import updates_done
from asqp.report.table import Column, Row, Table, cell_table
from asqp.tracking.read import Log

_SUMS = ("updates", "train_seconds", "eval_seconds")
_PEAKS = ("trained_parameters", "peak_memory")
_SCHEMA: dict[str, Any] = (
    {"cell": pl.Int64, "training": pl.String, "device": pl.String}
    | dict.fromkeys(_SUMS, pl.Float64)
    | dict.fromkeys(_PEAKS, pl.Int64)
)


def _column(name: str, figure: str, show: Callable[[Any], str]) -> Column:
    return Column(name, lambda row: "" if row.get(figure) is None else show(row[figure]), (figure,), of_unfinished=True)


_COLUMNS = [
    _column("runs", "run_count", "{:,}".format),
    _column("updates", "updates", "{:,.0f}".format),
    _column("training", "train_seconds", duration),
    _column("decoding", "eval_seconds", duration),
    _column("device", "device", str),
    _column("trained parameters", "trained_parameters", lambda n: f"{n / 1e6:,.1f} M" if n >= 1e5 else f"{n:,}"),
    _column("peak memory", "peak_memory", lambda size: f"{size / 1e9:.1f} GB"),
]
_TOTALS = [
    pl.len().alias("run_count"),
    *(pl.when(pl.col(name).count() > 0).then(pl.col(name).sum()) for name in _SUMS),
    pl.col("device").drop_nulls().unique(maintain_order=True).str.join(", "),
    pl.col(_PEAKS).max(),
]


def compute_table(results: Results) -> Table:
    each, rows = results.each_run, []
    logs = each.logs | each.pruned
    for run in each.runs.select("cell", "key", "train_seconds", "eval_seconds").iter_rows(named=True):
        if log := logs.get(run["key"]):  # its seconds there are its part of those that it shares
            rows.append(_cost(log) | run)
    done = pl.col("updates")
    runs = pl.DataFrame(rows, schema=_SCHEMA).with_columns(
        (done * done.max().over("training") / done.sum().over("training")).fill_nan(0)
    )
    costs = runs.group_by("cell").agg(_TOTALS).with_columns(done.round().cast(pl.Int64))
    cells = results.cells.drop("updates").join(costs, on="cell", how="left", maintain_order="left")
    notes = [
        "Work that runs share is divided among them. Times are those of single runs, which may have run side by side.",
        "Parameters and memory are those of one run. Memory is the GPU's, or on a CPU the worker's.",
        "Left out: scoring orders, writing rewrites, and attempts that failed.",
    ]
    figures = [column.figures[0] for column in _COLUMNS]
    table = cell_table("Compute", results, cells, _COLUMNS, figures, notes, unit="Sums over each cell's runs.")
    trials = _trials(() if results.whole else results.trials, set(runs["training"]))
    repeated = _repeated_members([logs[key] for key in each.runs["key"] if key in logs])
    table.notes += ["A row counts all of its members, and the total counts a shared one once."] * bool(repeated)
    for name, part in (("search", trials), ("total", pl.concat([runs, trials]))):
        if not part.is_empty():
            row = part.select(_TOTALS).row(0, named=True)
            for figure in ("updates", "train_seconds") if name == "total" else ():
                row[figure] = row[figure] and row[figure] - sum(member.get(figure, 0) for member in repeated)
            table.rows.append([name, *[""] * (table.left - 1), *(column.show(row) for column in _COLUMNS)])
    return table


def _cost(log: Log) -> Row:
    own = {name: log.summary.get(name) for name in ("device", *_SUMS, *_PEAKS)}
    updates = updates_done(log)
    if updates is not None and (members := _members(log)):
        updates = updates * (log.config.get("labeller") == SELF) + sum(member["updates"] for member in members)
    return own | {"updates": updates, "training": _training(log)}


def _training(log: Log) -> str:
    return str(log.config.get("training_key", log.config["key"]))


def _members(log: Log) -> list[Row]:
    return list(json.loads(log.summary.get("members", "[]")))


def _repeated_members(logs: Sequence[Log]) -> list[Row]:
    """The members that an earlier ensemble has too, or that are runs of their own."""
    by_training = {_training(log): log for log in logs}
    seen, repeated = set(by_training), []
    for member in (member for log in by_training.values() for member in _members(log)):
        repeated += [member] * (member["key"] in seen)
        seen.add(member["key"])
    return repeated


def _trials(logs: Iterable[Log], counted: set[str]) -> pl.DataFrame:
    """A winner's training is counted with its cell."""
    costs = map(_cost, logs)
    rows = [cost | ({"updates": None, "train_seconds": None} if cost["training"] in counted else {}) for cost in costs]
    return pl.DataFrame(rows, schema=_SCHEMA)
