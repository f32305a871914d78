"""A sweep's results, rebuilt from its W&B logs: one row per run, and one per cell."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import polars as pl

from asqp.errors import InputError, quoted, suggestion
from asqp.metrics.diagnosis import diagnose
from asqp.settings import DEFAULTS
from asqp.tracking.read import Log

SCORES = ("dev_f1", "test_precision", "test_recall", "test_f1", "adv_f1")
_FIGURES: dict[str, Any] = (
    dict.fromkeys(SCORES, pl.Float64)
    | {"train_examples": pl.Int64, "train_seconds": pl.Float64, "eval_seconds": pl.Float64}
    | dict.fromkeys(("test_f1_published", "standard_f1", "gap", "adv_coverage", "share"), pl.Float64)
    | dict.fromkeys(("updates", "train_sentences", "test_sentences", "test_unparsed"), pl.Int64)
    | dict.fromkeys(("dev_cut_off", "test_cut_off", "adv_cut_off"), pl.Int64)
    | {"error": pl.String, "train_cut_off": pl.Int64}
)
STATUSES = ("finished", "pruned", "failed", "pending")


@dataclass
class Results:
    #: What the sweep logged: its plan, decisions, statistics and provenance.
    sweep: dict[str, Any]
    #: One row per run. `cell` is a position in `sweep["cells"]`.
    runs: pl.DataFrame
    #: The logs of the finished runs, by key.
    logs: dict[str, Log] = field(default_factory=dict)

    @cached_property
    def diagnoses(self) -> dict[str, dict[str, Any] | None]:
        """What the attack did to each finished run, by its key."""
        return {key: _diagnosis(log) for key, log in self.logs.items() if "adv_f1" in log.summary}

    @property
    def settings(self) -> list[dict[str, Any]]:
        return [cell["settings"] for cell in self.sweep["cells"]]

    @cached_property
    def cells(self) -> pl.DataFrame:
        """Means and deviations over each cell's finished seeds, and its difference from its baseline."""
        done = self.runs.filter(pl.col("status") == "finished")
        averaged = (*SCORES, "test_f1_published", "standard_f1", "gap")
        means = done.group_by("cell").agg(
            pl.col(*averaged, "updates").mean(),
            pl.col(*averaged).std().name.suffix("_std"),
            pl.col("adv_coverage").min(),
        )
        pairs = pl.DataFrame(self._baselines(), schema={"cell": pl.Int64, "baseline": pl.Int64}, orient="row")
        theirs = done.select(pl.col("cell").alias("baseline"), "seed", pl.col("test_f1").alias("theirs"))
        differences = (
            done.join(pairs, on="cell")
            .join(theirs, on=["baseline", "seed"])
            .group_by("cell")
            .agg((pl.col("test_f1") - pl.col("theirs")).mean().alias("vs_baseline"))
        )
        return (
            self.runs.group_by("cell")
            .agg(
                pl.col(*DEFAULTS).first(),
                *((pl.col("status") == status).sum().alias(status) for status in STATUSES),
                pl.col("share").filter(pl.col("status") == "pruned").max().alias("pruned_at"),
            )
            .join(means, on="cell", how="left")
            .join(differences, on="cell", how="left")
            .with_columns(
                drop_rate=pl.when(pl.col("standard_f1") > 0).then(100 * pl.col("gap") / pl.col("standard_f1"))
            )
            .sort("cell")
        )

    def _baselines(self) -> list[tuple[int, int]]:
        """(cell, its baseline): the one with its dataset, fraction and backbone, and of several the most alike."""
        settings = self.settings
        marked = [index for index, cell in enumerate(self.sweep["cells"]) if cell["baseline"]]
        pairs = []
        for index, own in enumerate(settings):
            peers = [n for n in marked if all(settings[n][k] == own[k] for k in ("dataset", "fraction", "backbone"))]
            if peers and index not in peers:
                pairs.append((index, max((len(own.items() & settings[n].items()), n) for n in peers)[1]))
        return pairs


def sweep_names(logs: Sequence[Log]) -> list[str]:
    """The latest first."""
    return list(dict.fromkeys(log.config["sweep"] for log in reversed(logs) if log.kind == "sweep"))


def results_of(logs: Sequence[Log], name: str) -> Results:
    """The sweep as it was last launched. A run is found by its key, whichever sweep logged it."""
    if name not in (names := sweep_names(logs)):
        raise InputError(
            f"--sweep: no sweep {quoted(name)} is logged. Use {', '.join(names)}.{suggestion(name, names)}"
        )
    head = [log for log in logs if log.kind == "sweep" and log.config["sweep"] == name][-1]
    sweep = head.sweep()
    attempts: dict[str, list[Log]] = {}
    for log in logs:
        if log.kind == "run":
            attempts.setdefault(log.config["key"], []).append(log)

    rows, finished = [], {}
    for index, cell in enumerate(sweep["cells"]):
        rung = next((decision["rung"] for decision in cell["decisions"] if not decision["kept"]), None)
        for run in cell["runs"]:
            shown = _attempt(attempts.get(run["key"], []), run["status"], rung, head)
            summary = shown.summary if shown else {"status": "pending"}
            if shown and summary["status"] == "finished":
                finished[run["key"]] = shown
            rows.append(
                {name: cell["settings"].get(name) for name in DEFAULTS}
                | {"seed": run["seed"], "status": summary["status"]}
                | {name: summary.get(name) for name in _FIGURES}
                | {"key": run["key"], "wandb_id": shown and shown.id, "profile": sweep["profile"], "cell": index}
            )
    return Results(sweep, pl.DataFrame(rows, schema_overrides=_FIGURES, infer_schema_length=None), finished)


def _diagnosis(log: Log) -> dict[str, Any] | None:
    """A log of asqp 0.1 has none in its summary, but has the predictions that it is made from."""
    if "diagnosis" in log.summary:
        return dict(json.loads(log.summary["diagnosis"]))
    try:
        rows = log.predictions()
    except (KeyError, OSError, ValueError):  # copied without its table
        return None
    for row in rows:
        row["counts"] = row["hits"], row["predicted_quads"], row["gold_quads"]
        row |= {name: json.loads(row[name]) for name in ("gold", "predicted") if name in row}
    return diagnose(rows)


def _attempt(attempts: list[Log], status: str, rung: float | None, head: Log) -> Log | None:
    """The log that stands for a run, given the status that the sweep's own log has for it."""

    def current(log: Log) -> bool:
        if log.summary["status"] == status:
            return status != "pruned" or log.summary["share"] == rung
        # The launcher is still at work, or was killed before it could log the sweep again.
        return status == "pending" and log.time > head.time and log.config["sweep"] == head.config["sweep"]

    finished = [log for log in attempts if log.summary["status"] == "finished"]
    return next(reversed(finished or [log for log in attempts if current(log)]), None)
