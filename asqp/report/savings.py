"""The table of what pruning saved."""

import polars as pl

from asqp.durations import duration
from asqp.report.data_warnings import warning_notes
from asqp.report.results import Results
from asqp.report.summaries import updates_done
from asqp.report.table import Table, heading, number

_UPDATES = ("updates_done", "updates_saved")


def pruning_table(results: Results) -> Table:
    """Runs that share a training count it once, as far as the furthest of them took it."""
    logs = results.each_run.logs | results.each_run.pruned
    ended = results.each_run.runs.filter(pl.col("status").is_in(["finished", "pruned"]))
    trainings = [logs[key].config.get("training_key", key) if key in logs else key for key in ended["key"]]
    ended = ended.with_columns(
        pl.col("share").fill_null(1.0),
        pl.col("train_seconds").fill_null(0),
        training=pl.Series(trainings, dtype=pl.String),
        done=pl.Series([updates_done(logs[key]) if key in logs else None for key in ended["key"]], dtype=pl.Float64),
    )
    ended = ended.with_columns(done=pl.coalesce(pl.col("done") / pl.col("updates"), "share"))  # as a share of them
    ended = ended.with_columns(pl.col("train_seconds").sum().over("training"))  # each row has only its part
    rest = (1 - pl.col("done")) * (pl.col("share") == pl.col("share").max().over("training"))
    once = pl.col("share").rank("ordinal", descending=True).over("training") == 1
    frame = (
        ended.with_columns(
            updates_done=pl.col("updates") * pl.col("done") * once,
            updates_saved=pl.col("updates") * rest * once,
            seconds_spent=pl.col("train_seconds") * once,
            seconds_saved=pl.col("train_seconds") / pl.col("done") * rest * once,
        )
        .group_by("share", maintain_order=True)
        .agg(
            pl.col("cell").n_unique().alias("cells"),
            pl.len().alias("run_count"),
            *(pl.when(pl.col(name).count() > 0).then(pl.col(name).sum().round(6)) for name in _UPDATES),
            pl.col("seconds_spent", "seconds_saved").sum(),
            pl.col("wandb_id").str.join(" ").alias("runs"),
        )
        .sort("share")
    )
    uncounted = ended.filter(pl.col("updates").is_null())
    figures = [*_UPDATES * (ended.is_empty() or len(uncounted) < len(ended)), "seconds_spent", "seconds_saved"]
    rows = [
        [f"pruned at {share:.0%}" if share < 1 else "finished", *(number(n and float(n), ".0f") for n in own)]
        for share, *own in frame.select("share", "cells", "run_count", *figures).iter_rows()
    ]
    total = frame.select(pl.col("^updates_.*$", "^seconds_.*$").sum()).row(0, named=True)
    seconds, pruned = total["seconds_saved"], (ended["status"] == "pruned").sum()
    time = f"about {duration(seconds)} of {duration(seconds + total['seconds_spent'])} of training"
    pace = "Time saved is estimated from each pruned run's own pace, and leaves out the decoding that it was spared."
    notes = ["No run was pruned."]
    if pruned and not uncounted.is_empty():
        time = time if seconds >= 1 else "less than a second of training"
        notes = [f"Pruning stopped {pruned} of {len(ended)} runs early, and saved {time}.", pace]
    elif saved := total["updates_saved"]:
        notes = [f"Pruning saved {saved / (saved + total['updates_done']):.0%} of the updates, and {time}.", pace]
    if 0 < len(uncounted) < len(ended):
        methods = ", ".join(dict.fromkeys(results.settings[cell]["method"] for cell in uncounted["cell"]))
        notes.append(f"Updates leave out the methods that count none: {methods}.")
    notes += warning_notes(results)
    header = ["outcome", "cells", "runs", *(name.replace("_", " ") for name in figures)]
    runs = {(r, 2): ids for r, ids in enumerate(frame["runs"])}
    return Table(f"Pruning: {heading(results, results.axes)}", header, rows, 1, notes, frame, runs=runs)
