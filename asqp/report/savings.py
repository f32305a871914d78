"""The table of what pruning saved."""

import polars as pl

from asqp.durations import duration
from asqp.report.data_warnings import warning_notes
from asqp.report.results import Results
from asqp.report.table import Table, heading, number


def pruning_table(results: Results) -> Table:
    """Runs that share a training count it once, as far as the furthest of them took it."""
    logs = results.logs | results.pruned
    ended = results.runs.filter(pl.col("status").is_in(["finished", "pruned"]))
    trainings = [logs[key].config.get("training_key", key) if key in logs else key for key in ended["key"]]
    ended = ended.with_columns(
        pl.col("share").fill_null(1.0),
        pl.col("updates", "train_seconds").fill_null(0),
        training=pl.Series(trainings, dtype=pl.String),
    )
    ended = ended.with_columns(pl.col("train_seconds").sum().over("training"))  # each row has only its part
    rest = (1 - pl.col("share")) * (pl.col("share") == pl.col("share").max().over("training"))
    once = pl.col("share").rank("ordinal", descending=True).over("training") == 1
    frame = (
        ended.with_columns(
            updates_done=pl.col("updates") * pl.col("share") * once,
            updates_saved=pl.col("updates") * rest * once,
            seconds_spent=pl.col("train_seconds") * once,
            seconds_saved=pl.col("train_seconds") / pl.col("share") * rest * once,
        )
        .group_by("share", maintain_order=True)
        .agg(
            pl.col("cell").n_unique().alias("cells"),
            pl.len().alias("run_count"),
            pl.col("updates_done", "updates_saved", "seconds_spent", "seconds_saved").sum(),
            pl.col("wandb_id").str.join(" ").alias("runs"),
        )
        .sort("share")
    )
    rows = [
        [f"pruned at {share:.0%}" if share < 1 else "finished", *(number(float(n), ".0f") for n in figures)]
        for share, *figures, _ in frame.iter_rows()
    ]
    notes = ["No run was pruned."]
    total = frame.select(pl.col("^updates_.*$", "^seconds_.*$").sum()).row(0, named=True)
    if saved := total["updates_saved"]:
        seconds = total["seconds_saved"]
        notes = [
            f"Pruning saved {saved / (saved + total['updates_done']):.0%} of the updates, and about "
            f"{duration(seconds)} of {duration(seconds + total['seconds_spent'])} of training.",
            "Time saved is estimated from each pruned run's own pace, and leaves out the decoding that it was spared.",
        ]
    notes += warning_notes(results)
    header = ["outcome", "cells", "runs", "updates done", "updates saved", "seconds spent", "seconds saved"]
    runs = {(r, 2): ids for r, ids in enumerate(frame["runs"])}
    return Table(f"Pruning: {heading(results, results.axes)}", header, rows, 1, notes, frame, runs=runs)
