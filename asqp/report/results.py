"""A sweep's results, rebuilt from its W&B logs: one row per run, and one per cell."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import polars as pl

from asqp.config.naming import setting_names
from asqp.config.settings import DEFAULTS
from asqp.errors import InputError, quoted, suggestion
from asqp.plan.axes import cell_name, described, free_axes, needed_axes, tabulated
from asqp.plan.baselines import Choice, choose_baselines
from asqp.plan.conditions import LABEL
from asqp.report.folds import pooled_log
from asqp.report.pairing import Design, design_of, searched_settings
from asqp.report.shared_work import counted_once
from asqp.report.statistics import Score, difference, holm, resample
from asqp.report.summaries import logged_predictions as logged_predictions
from asqp.report.summaries import summary_with
from asqp.tracking.read import UNREADABLE, Log

SCORES = ("dev_f1", "test_precision", "test_recall", "test_f1", "adv_f1")
#: The scores whose differences are tested.
TESTED = ("test_f1", "adv_f1", "gap")
_FIGURES: dict[str, Any] = (
    dict.fromkeys(SCORES, pl.Float64)
    | {"train_examples": pl.Int64, "train_seconds": pl.Float64, "eval_seconds": pl.Float64}
    | dict.fromkeys(("test_f1_published", "standard_f1", "gap", "adv_coverage", "share"), pl.Float64)
    | dict.fromkeys(("updates", "train_sentences", "test_sentences", "test_unparsed"), pl.Int64)
    | dict.fromkeys(("dev_cut_off", "test_cut_off", "adv_cut_off"), pl.Int64)
    | {"error": pl.String, "train_cut_off": pl.Int64}
)
DIFFERENCE: dict[str, Any] = {"difference": pl.Float64, "paired_seeds": pl.Int64} | dict.fromkeys(
    ("low", "high", "p", "p_holm"), pl.Float64
)
#: Programs that read the `results.csv` of release 0.4 do not expect these settings.
_LATER = ("unlabelled", "labeller", "label_confidence", "label_shots", "label_samples", "ensemble", "ensemble_share")
STATUSES = ("finished", "pruned", "failed", "pending")
#: A cell's position, one of its runs as the sweep logged it, and the log that stands for that run.
_Shown = tuple[int, dict[str, Any], Log | None]


@dataclass
class Results:
    #: What the sweep logged: its plan, decisions, statistics and provenance.
    sweep: dict[str, Any]
    #: One row per run, or per seed's folds. `cell` is a position in `sweep["cells"]`. Shared work is counted once.
    runs: pl.DataFrame
    #: The logs of the finished runs, by key.
    logs: dict[str, Log] = field(default_factory=dict)
    #: The logs of the pruned runs, by key.
    pruned: dict[str, Log] = field(default_factory=dict)
    #: The whole sweep, if these are some of its cells. Differences and their correction are always the whole's.
    whole: "Results | None" = None
    #: Under cross-validation, the same with a row and a log for each fold.
    unpooled: "Results | None" = None
    #: The logs of the search's trials.
    trials: Sequence[Log] = ()

    def only(self, cells: Iterable[int]) -> "Results":
        runs = counted_once(self.runs.filter(pl.col("cell").is_in(cells := list(cells))), self.logs | self.pruned)
        return replace(self, runs=runs, whole=self.whole or self, unpooled=self.unpooled and self.unpooled.only(cells))

    @property
    def each_run(self) -> "Results":
        return self.unpooled or self

    @property
    def frame(self) -> pl.DataFrame:
        """The rows of `results.csv`. It has `select`, `fold`, `ensemble` and the like only where they are used."""
        runs, logs = self.each_run.runs, self.each_run.logs
        runs = runs.drop(
            name for name in _LATER if runs[name].is_null().all() or (name == "ensemble" and runs[name].max() == 1)
        )
        if all(cell.get("select") in (None, DEFAULTS["select"]) for cell in self.settings):
            runs = runs.drop("select")
        else:
            epochs = [logs[key].summary.get("selected_epoch") if key in logs else None for key in runs["key"]]
            runs = runs.with_columns(selected_epoch=pl.Series(epochs, dtype=pl.Int64))
        return self.with_labels(runs).drop("cell")

    @cached_property
    def labels(self) -> dict[int, str]:
        """What the key `labels` calls the cells that it names."""
        return {index: cell["name"] for index, cell in enumerate(self.sweep["cells"]) if "name" in cell}

    def with_labels(self, frame: pl.DataFrame) -> pl.DataFrame:
        names = pl.Series(LABEL, list(map(self.labels.get, frame["cell"])), pl.String)
        return frame.with_columns(names) if self.labels else frame

    @cached_property
    def selectable(self) -> list[dict[str, Any]]:
        """As `settings`, with the labels, for conditions on the command line."""
        return [cell | {LABEL: self.labels.get(index)} for index, cell in enumerate(self.settings)]

    def name(self, cell: Mapping[str, Any], names: Sequence[str]) -> str:
        """A row's label, with those of `names` that tell it from its namesakes. Without one, all of `names`."""
        if (label := self.labels.get(cell["cell"])) is None:
            return cell_name(cell, names)
        own = described(cell, [name for name in names if name in self._axes_of_label.get(label, ())])
        return ", ".join(filter(None, [label, own]))

    @cached_property
    def _axes_of_label(self) -> dict[str, list[str]]:
        cells: dict[str, list[dict[str, Any]]] = {}
        for index in self.labels.keys() & set(self.runs["cell"]):
            cells.setdefault(self.labels[index], []).append(self.settings[index])
        return {label: needed_axes(its, self.axes) for label, its in cells.items()}

    @cached_property
    def settings(self) -> list[dict[str, Any]]:
        """Of every cell of the sweep, by its position."""
        return tabulated([cell["settings"] for cell in self.sweep["cells"]])

    @cached_property
    def chosen(self) -> list[dict[str, Any]]:
        """The settings of the cells that these results hold."""
        return [self.settings[cell] for cell in self.runs["cell"].unique(maintain_order=True)]

    @property
    def has_text(self) -> bool:
        """Whether sentences may be shown. Runs that an earlier launch logged may hold them all the same."""
        return bool(self.sweep.get("log_text", True))

    @cached_property
    def design(self) -> Design:
        return self.whole.design if self.whole else design_of(self.sweep)

    @cached_property
    def axes(self) -> list[str]:
        """The settings that tell the cells apart, without those that only follow others."""
        stated = {*self.sweep.get("axes", ()), *self.design.included}
        return free_axes(self.chosen, stated, searched_settings(self.sweep))

    @cached_property
    def summaries(self) -> dict[str, dict[str, Any]]:
        """Each finished run's summary with all of its `breakdown`, by its key."""
        if self.whole:
            return self.whole.summaries
        with ThreadPoolExecutor(8) as pool:  # a server's files come faster side by side
            return dict(
                zip(
                    self.logs, pool.map(partial(summary_with, entry="sentence_counts"), self.logs.values()), strict=True
                )
            )

    @cached_property
    def diagnoses(self) -> dict[str, dict[str, Any] | None]:
        """What the attack did to each finished run, by its key."""
        attacked = {name: summary for name, summary in self.summaries.items() if "adv_f1" in summary}
        return {name: json.loads(summary.get("diagnosis", "null")) for name, summary in attacked.items()}

    @cached_property
    def scores(self) -> dict[str, dict[int, dict[int, Score]]]:
        """For each of `TESTED`, each cell's finished scores by seed."""
        return self.whole.scores if self.whole else self.scores_on(None)

    def scores_on(self, test_set: str | None) -> dict[str, dict[int, dict[int, Score]]]:
        """Scores with one name of `test_set` are resampled alike. By default it is each run's dataset."""
        found: dict[str, dict[int, dict[int, Score]]] = {name: {} for name in TESTED}
        for run in self.finished.select("cell", "seed", "key", "dataset", *TESTED).iter_rows(named=True):
            summary = self.summaries.get(run["key"], {})
            counts, folds = json.loads(summary.get("sentence_counts", "[[]]")), summary.get("folds", ())
            resampled = resample(counts, test_set or run["dataset"]) if counts[0] else {}
            ratio = self._test_over_train(run["dataset"]) if folds else 0.0
            for name in TESTED:
                if run[name] is not None:
                    score = Score(run[name], resampled.get(name), len(counts[0]), [fold[name] for fold in folds], ratio)
                    found[name].setdefault(run["cell"], {})[run["seed"]] = score
        return found

    def _test_over_train(self, dataset: str) -> float:
        splits = [split for split in self.sweep["data"] if split["dataset"] == dataset]
        test, train = (sum(each["sentences"] for each in splits if each["split"] == name) for name in ("test", "train"))
        return float(test / train)

    @cached_property
    def differences(self) -> pl.DataFrame:
        """For each cell with a baseline and each of `TESTED`: the paired difference, and its test."""
        if self.whole:
            return self.whole.differences.filter(pl.col("cell").is_in(self.runs["cell"].implode()))
        rows = []
        for name, scores in self.scores.items():
            pairs = [pair for pair in self.baselines.items() if scores.keys() >= set(pair)]
            tests = [(pair, found) for pair in pairs if (found := difference([(scores[pair[0]], scores[pair[1]])]))]
            for (pair, d), adjusted in zip(tests, holm([found.p for _, found in tests]), strict=True):
                rows.append((*pair, name, d.mean, d.seeds, d.low, d.high, d.p, adjusted))
        schema: dict[str, Any] = {"cell": pl.Int64, "baseline": pl.Int64, "score": pl.String} | DIFFERENCE
        return pl.DataFrame(rows, schema=schema, orient="row")

    @property
    def finished(self) -> pl.DataFrame:
        return self.runs.filter(pl.col("status") == "finished")

    @cached_property
    def cells(self) -> pl.DataFrame:
        """Means and deviations over each cell's finished seeds, and its difference in test F1 from its baseline."""
        averaged = (*SCORES, "test_f1_published", "standard_f1", "gap")
        means = self.finished.group_by("cell").agg(
            pl.col(*averaged, "updates").mean(),
            pl.col(*averaged).std().name.suffix("_std"),
            pl.col("adv_coverage").min(),
            pl.col("wandb_id").str.join(" ").alias("runs"),
        )
        differences = self.differences.filter(pl.col("score") == "test_f1").drop("score")
        return (
            self.runs.group_by("cell")
            .agg(
                pl.col(setting_names(self.settings)).first(),
                *((pl.col("status") == status).sum().alias(status) for status in STATUSES),
                pl.col("share").filter(pl.col("status") == "pruned").max().alias("pruned_at"),
                pl.col("dev_f1").filter(pl.col("status") == "pruned").mean().alias("pruned_dev_f1"),
            )
            .join(means, on="cell", how="left")
            .join(differences.rename({"difference": "vs_baseline"}), on="cell", how="left")
            .with_columns(
                drop_rate=pl.when(pl.col("standard_f1") > 0).then(100 * pl.col("gap") / pl.col("standard_f1")),
                complete=pl.col("finished") == pl.sum_horizontal(STATUSES),
            )
            .sort("cell")
        )

    @cached_property
    def baselines(self) -> dict[int, int]:
        """Each other cell's baseline: the most alike of those with its dataset, fraction and any backbone."""
        return {cell: choice.baseline for cell, choice in self.baseline_choices.items()}

    @cached_property
    def baseline_choices(self) -> dict[int, Choice]:
        return self.whole.baseline_choices if self.whole else choose_baselines(self.sweep["cells"])


def sweep_names(logs: Sequence[Log]) -> list[str]:
    """The latest first."""
    return list(dict.fromkeys(log.config["sweep"] for log in reversed(logs) if log.kind == "sweep"))


def results_of(logs: Sequence[Log], name: str, note: Callable[[str], None] = lambda _: None) -> Results:
    """The sweep as it was last launched. A run is found by its key, whichever sweep logged it."""
    if name not in (names := sweep_names(logs)):
        raise InputError(
            f"--sweep: no sweep {quoted(name)} is logged. Use {', '.join(names)}.{suggestion(name, names)}"
        )
    head, sweep = _last_plan([log for log in logs if log.kind == "sweep" and log.config["sweep"] == name], note)
    attempts: dict[str, list[Log]] = {}
    trials = {log.config["key"]: log for log in logs if log.kind == "trial" and log.config["sweep"] == name}
    for log in logs:
        if log.kind == "run":
            attempts.setdefault(log.config["key"], []).append(log)

    shown: list[_Shown] = []
    for index, cell in enumerate(sweep["cells"]):
        rung = next((decision["rung"] for decision in cell["decisions"] if not decision["kept"]), None)
        rung = cell.get("pruned_at", rung)
        shown += [
            (index, run, _attempt(attempts.get(run["key"], []), run["status"], rung, head)) for run in cell["runs"]
        ]
    if lost := sum(not log and run["status"] != "pending" for _, run, log in shown):
        note(
            f"Runs that have ended and have no whole log here, shown as pending: {lost}. Launch the sweep again to "
            "write their logs, or upload offline ones with `wandb sync`."
        )
    results = _results(sweep, shown)
    if count := sweep.get("folds"):  # a seed's folds stand together
        seeds = (shown[first : first + count] for first in range(0, len(shown), count))
        pooled = [(*folds[0][:2], pooled_log([log for *_, log in folds])) for folds in seeds]
        results = replace(_results(sweep, pooled), unpooled=results)
    return replace(results, trials=list(trials.values()) if sweep.get("searches") else ())


def _results(sweep: dict[str, Any], shown: Sequence[_Shown]) -> Results:
    settings = tabulated([cell["settings"] for cell in sweep["cells"]])
    columns, rows = setting_names(settings), []
    by_status: dict[str, dict[str, Log]] = {status: {} for status in STATUSES}
    for index, run, log in shown:
        summary = log.summary if log else {"status": "pending"}
        if log:
            by_status[summary["status"]][run["key"]] = log
        rows.append(
            {name: settings[index].get(name) for name in columns}
            | {name: run[name] for name in ("seed", "fold") if name in run}
            | {"status": summary["status"]}
            | {name: summary.get(name) for name in _FIGURES}
            | {"key": run["key"], "wandb_id": log and log.id, "profile": sweep["profile"], "cell": index}
            | {"engine": summary.get("engine")}
        )
    texts = dict.fromkeys(("wandb_id", "engine"), pl.String)
    runs = pl.DataFrame(rows, schema_overrides=_FIGURES | texts, infer_schema_length=None)
    finished, pruned = by_status["finished"], by_status["pruned"]
    return Results(sweep, counted_once(runs, finished | pruned), finished, pruned)


def _last_plan(heads: Sequence[Log], note: Callable[[str], None]) -> tuple[Log, dict[str, Any]]:
    for head in reversed(heads):
        try:
            return head, head.sweep()
        except UNREADABLE:
            note(f"The sweep's log {head.id} lacks its plan, and is not counted.")
    raise InputError(f"--sweep: no log of {quoted(heads[0].config['sweep'])} has its plan. Launch the sweep again.")


def _attempt(attempts: list[Log], status: str, rung: float | None, head: Log) -> Log | None:
    """The log that stands for a run, given the status that the sweep's own log has for it."""

    def current(log: Log) -> bool:
        if log.summary["status"] == status:
            return status != "pruned" or log.summary["share"] == rung
        # The launcher is still at work, or was killed before it could log the sweep again.
        return status == "pending" and log.time > head.time and log.config["sweep"] == head.config["sweep"]

    finished = [log for log in attempts if log.summary["status"] == "finished"]
    return next(reversed(finished or [log for log in attempts if current(log)]), None)
