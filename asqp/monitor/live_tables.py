"""The tables so far, with what is happening now. They come from W&B logs, where a run is pending until it ends."""

from dataclasses import replace

from asqp.monitor.standing import Standing, counted, run_standing, trial_standings
from asqp.monitor.status import Status
from asqp.plan.axes import shown, tabulated
from asqp.plan.conditions import LABEL
from asqp.report.table import Table


def with_status(table: Table, status: Status) -> Table:
    if "seeds" in table.header[: table.left]:
        return _with_runs(table, status)
    if table.header[:2] == ["study", "trials"]:
        trials = {study["label"]: counted(trial_standings([study])) for study in status["searches"]}
        return replace(table, rows=[[study, trials.get(study, old), *rest] for study, old, *rest in table.rows])
    return table


def _with_runs(table: Table, status: Status) -> Table:
    """The frame's columns before the runs' statuses are the settings that tell the cells apart."""
    column = table.header.index("seeds")
    names = [name for name in table.frame.columns[: table.frame.columns.index("finished")] if name != LABEL]
    cells = zip(tabulated([cell["settings"] for cell in status["cells"]]), status["cells"], strict=True)
    runs = {tuple(shown(settings.get(name)) for name in names): cell["runs"] for settings, cell in cells}
    rows = []
    for row, own in zip(table.rows, table.frame.iter_rows(named=True), strict=True):
        if (unlogged := own["pending"]) and (theirs := runs.get(tuple(shown(own[name]) for name in names))):
            ended = row[column].rpartition(", ")[0]  # the pending runs are named last
            left = [run for run in theirs if run["status"] in ("running", "pending")]
            # Of a seed's folds, one that is running stands for all.
            by_seed = {run["seed"]: run for run in sorted(left, key=lambda run: run["status"] == "running")}
            unended = [run_standing(run) for run in left if by_seed[run["seed"]] is run]
            row = [*row[:column], _seeds(ended, unended, unlogged), *row[column + 1 :]]
        rows.append(row)
    return replace(table, rows=rows)


def _seeds(ended: str, unended: list[Standing], unlogged: int) -> str:
    late = unlogged - len(unended)
    return ", ".join(filter(None, (ended, counted(unended), f"{late} not logged yet" * (late > 0))))
