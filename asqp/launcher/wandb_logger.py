"""What a sweep puts into W&B, and when.

Logs are written from the store once a run has ended. A lost or torn log is therefore written again by the
next launch, and no worker needs the user's key. An online log is opened sooner, for its curves.
"""

import json
import math
import re
import secrets
from collections import Counter, deque
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import asdict
from functools import partial
from typing import Any

from asqp.digests import digest
from asqp.hardware import Hardware
from asqp.launcher.provenance import provenance
from asqp.metrics.breakdown import breakdown
from asqp.plan.logged_plan import cell_fields, plan_fields
from asqp.plan.plan import Run
from asqp.plan.preparation import Preparation
from asqp.scheduling.schedule import Schedule
from asqp.scheduling.search.describe import described_studies
from asqp.scheduling.search.schedule import SearchSchedule
from asqp.store.checksums import DamagedFile
from asqp.store.store import END, NO_DEV, Store
from asqp.tasks.readings import Reading
from asqp.tracking.read import read_logs
from asqp.tracking.torn import later_sweep_logs
from asqp.tracking.write import WRITE_ERRORS, Writer

#: What an online log shows of a reading, beside its curves.
_GAUGES = ("updates_per_second", "gpu_bytes")
_LONGEST_ENTRY = 100_000
#: Of a method's curve, between two measurements.
_MOST_POINTS = 200
#: The names that a run's log has of its own. A method's curve of such a name gets the method's name before it.
_OWN_NAMES = re.compile(
    r"(_|(dev|test|adv|standard|eval)_).*|train_(sentences|examples|seconds|cut_off)|step|status|share|error|updates|gap"
    r"|orders|device|engine|threads|diagnosis|predictions|sentence_counts|transfer(\d+_.*)?|epoch_dev_f1|selected_epoch"
    r"|updates_per_second|gpu_bytes|peak_memory|trained_parameters|members|labelling|rejected_labels"
)
#: Of a measurement's entries, those that a log has in another form or not at all.
_NOT_IN_SUMMARY = (
    "scores",
    "loss",
    "logged",
    "dev_thresholds",
    "epoch_scores",
    "selection_seconds",
    "curve_seconds",
    "dev_counts",
)


def _standing(key: str, status: str, share: float | None, dev_f1: float | None) -> object:
    """What a log must say to stand for a run. A run that was computed again may have ended on another score."""
    return key, status, share, dev_f1 if status == "finished" and dev_f1 != NO_DEV else None


def _logged_rows(measured: Sequence[dict[str, Any]], method: str) -> list[dict[str, float]]:
    """What a method gave to `log`. A measurement has all values so far. Its new ones are spread over its steps."""
    rows, counts, before = [], Counter[str](), 0
    for found in measured:
        for name, values in found.get("logged", {}).items():
            shown, new = f"{method}/{name}" if _OWN_NAMES.fullmatch(name) else name, values[counts[name] :]
            new = new[:: -math.ceil(len(new) / _MOST_POINTS) or 1][::-1]
            steps = (before + (found["step"] - before) * n / len(new) for n in range(1, len(new) + 1))
            rows += [{"step": step, shown: value} for step, value in zip(steps, new, strict=True)]
            counts[name] = len(values)
        before = found["step"]
    return sorted(rows, key=lambda row: row["step"])


class WandbLogger:
    def __init__(
        self,
        schedule: Schedule,
        preparation: Preparation,
        store: Store,
        hardware: Hardware,
        note: Callable[[str], None],
        search: SearchSchedule | None = None,
        warnings: Sequence[dict[str, Any]] = (),
    ) -> None:
        """`warnings` are those of `found_warnings`."""
        self._warnings, self._launch = warnings, secrets.token_hex(6)
        self.follow(schedule, preparation)
        self._store, self._hardware, self._search, self._note = store, hardware, search, note
        self._writer = Writer(store.files.folder, self._plan.spec.wandb, note, store.files.add_wandb_log)
        self._thread = ThreadPoolExecutor(1)  # Tune goes on while a log is written
        #: What could not be written, and why.
        self._unwritten: list[tuple[Callable[[], None], str]] = []
        self._writes: deque[Future[None]] = deque()
        #: The latest reading of each run that the thread has yet to log.
        self._readings: dict[Run, Reading] = {}

        logs, torn = read_logs(store.files.folder / "wandb")
        # A failure is this launch's own, so an earlier one's log does not stand for it.
        self._logged = {
            _standing(log.config["key"], log.summary["status"], log.summary.get("share"), log.summary.get("dev_f1"))
            for log in logs
            if log.kind in ("run", "trial") and log.summary["status"] != "failed"
        }
        # The newest log of a sweep must be this launch's, since a report takes that for the latest.
        last = next((log for log in reversed(logs) if log.kind == "sweep"), None)
        is_own = last and last.config["sweep"] == self._plan.spec.name and not later_sweep_logs(torn, last)
        self._last_state = last.config["state"] if last and is_own else None

    @property
    def link(self) -> str | None:
        """The project's page, once a log has gone online."""
        return self._writer.link

    def follow(self, schedule: Schedule, preparation: Preparation) -> None:
        """A search ends with a new plan for the sweep."""
        self._schedule, self._plan, self._preparation = schedule, schedule.plan, preparation

    def log_runs(self, runs: Iterable[Run]) -> None:
        """Logs those that have ended and have no log yet."""
        for run in runs:
            schedule = self._schedule_of(run)
            status = schedule.status(run)
            share = {"finished": END, "pruned": schedule.verdicts[run.cell].reach}.get(status)
            standing = _standing(run.key, status, share, schedule.records[run.key].final)
            if status != "pending" and standing not in self._logged:
                self._logged.add(standing)
                error, label = schedule.records[run.key].error, schedule.plan.labels[run.cell]
                self._submit(partial(self._write_run, run, label, status, share, error))

    def log_live(self, run: Run, reading: Reading) -> None:
        """An online log is opened at its run's first reading. If the thread is behind, it skips to the latest."""
        if self._writer.is_online:
            is_queued, self._readings[run] = run in self._readings, reading
            if not is_queued:
                label = self._schedule_of(run).plan.labels[run.cell]
                self._queue(partial(self._write_live, run, label))

    def _schedule_of(self, run: Run) -> Schedule:
        return self._search if run.dev_only and self._search else self._schedule

    def log_sweep(self) -> None:
        """Logs the plan and how it stands, unless the last such log says the same."""
        content = self._sweep_content()
        if (state := digest(content)) != self._last_state:
            self._last_state = state
            config = {"sweep": self._plan.spec.name, "profile": self._plan.file.profile, "state": state}
            config["launch"] = self._launch
            content["provenance"] = provenance(self._hardware)
            self._submit(partial(self._writer.write_sweep, config, self._schedule.tally(), content))

    def close(self) -> None:
        """Waits for the logs. One that could not be written is tried once more, then left to the next launch."""
        try:
            self._thread.shutdown()
        finally:
            self._thread.shutdown(wait=False, cancel_futures=True)
        again, self._unwritten = self._unwritten, []
        for write, _ in again:
            self._write(write)
        self._writer.close()
        if self._unwritten:
            self._note(
                f"W&B logs that could not be written: {len(self._unwritten)} ({self._unwritten[-1][1]}). "
                "Their results are stored, and the next launch writes them."
            )
        for future in self._writes:
            future.result()

    def _submit(self, write: Callable[[], None]) -> None:
        self._queue(partial(self._write, write))

    def _queue(self, work: Callable[[], None]) -> None:
        while self._writes and self._writes[0].done() and not self._writes[0].exception():
            self._writes.popleft()
        self._writes.append(self._thread.submit(work))

    def _write(self, write: Callable[[], None]) -> None:
        try:
            self._store.check_lock()
            write()
        except DamagedFile as error:
            self._note(str(error))
        except WRITE_ERRORS as error:
            self._unwritten.append((write, getattr(error, "strerror", None) or type(error).__name__))

    def _write_live(self, run: Run, label: str) -> None:
        reading = self._readings.pop(run, None)
        with suppress(*WRITE_ERRORS):  # the run's whole log is written at its end in any case
            if reading and self._writer.is_online:
                self._store.check_lock()
                rows: list[dict[str, float]] = [{"step": step, "loss": loss} for step, loss in reading.losses]
                rows += [{"step": step, "epoch_dev_f1": score} for step, score in reading.dev_f1]
                gauges = {name: value for name in _GAUGES if (value := getattr(reading, name)) is not None}
                rows.append({"step": reading.step} | gauges)
                self._writer.write_live(**self._heading(run, label), history=sorted(rows, key=lambda row: row["step"]))

    def _heading(self, run: Run, label: str) -> dict[str, Any]:
        name, keys = self._plan.spec.name, {"key": run.key, "training_key": run.training_key}
        config = (
            run.cell.settings.effective() | run.position | keys | {"sweep": name, "profile": self._plan.file.profile}
        )
        kind = "trial" if run.dev_only else "run"
        return {"name": f"{label} {run.tag}", "group": f"{name}: {label}", "config": config, "kind": kind}

    def _write_run(self, run: Run, label: str, status: str, share: float | None, error: str | None) -> None:
        measured = [found for at, found in self._store.measurements(run.key).items() if at <= (share or END)]
        last = measured[-1] if measured else {}
        history = {step: {"step": step, "loss": loss} for step, loss in last.get("loss", ())}
        dev_curve = [(found["step"], found["scores"]["dev_f1"]) for found in measured if "dev_f1" in found["scores"]]
        for name, curve in (("dev_f1", dev_curve), ("epoch_dev_f1", last.get("epoch_scores", ()))):
            for step, score in curve:
                history.setdefault(step, {"step": step})[name] = score
        logged = _logged_rows(measured, run.cell.settings.method)
        summary: dict[str, Any] = {"status": status, "share": share, "error": error}
        if last and status != "failed":
            summary |= last["scores"] | {name: last[name] for name in last if name not in _NOT_IN_SUMMARY}
            times = [(found["step"], found["eval_seconds"] + found.get("selection_seconds", 0)) for found in measured]
            times[-1] = times[-1][0], times[-1][1] + last.get("curve_seconds", 0)
            summary["eval_seconds"] = sum(seconds for _, seconds in times)
            summary["peak_memory"] = max(found.get("peak_memory", 0) for found in measured) or None
            summary |= {"dev_curve": json.dumps(dev_curve), "eval_curve": json.dumps(times)}
            summary["labelling"] = (labels := self._preparation.labellers.figures(run)) and json.dumps(labels)
        spec = self._plan.spec
        predictions = self._store.predictions(run.key) if share == END else []
        summary |= breakdown(predictions, examples=spec.log_text)
        if len(summary.get("sentence_counts", "")) > _LONGEST_ENTRY:  # the table of predictions has them too
            del summary["sentence_counts"]
        self._writer.write_run(
            **self._heading(run, label),
            history=[*(history[step] for step in sorted(history)), *logged],
            summary={name: value for name, value in summary.items() if value is not None},
            predictions=[self._table_row(row) for row in predictions],
        )

    def _table_row(self, row: dict[str, Any]) -> dict[str, Any]:
        """The quads go with the sentences under `log_text: false`, since their terms are pieces of them."""
        text = {
            "sentence": row["sentence"],
            "source": row["source"],
            "gold": json.dumps(row["gold"], ensure_ascii=False),
            "predicted": json.dumps(row["predicted"], ensure_ascii=False),
        }
        return (
            {"split": row["split"], "index": row["index"], "probe": row["probe"]}
            | (text if self._plan.spec.log_text else {})
            | dict(zip(("hits", "predicted_quads", "gold_quads"), row["counts"], strict=True))
            | {"cut_off": row["cut_off"]}
            | ({"confidence": json.dumps(row["confidence"])} if "confidence" in row else {})
        )

    def _all_warnings(self) -> list[dict[str, Any]]:
        text = "`rules` are for English, and rewrote sentences that are not. Those rewrites mix two languages."
        mixed = dict.fromkeys(row["dataset"] for row in self._preparation.rewrite_statistics if "not_english" in row)
        warning = {"backbone": None, "kind": "not_english", "message": text, "plain": text}
        return [*self._warnings, *(warning | {"dataset": dataset} for dataset in mixed)]

    def _sweep_content(self) -> dict[str, Any]:
        schedule, plan = self._schedule, self._plan
        cells = [
            {
                "settings": cell.settings.effective(),
                "baseline": cell.baseline,
                "protected": cell.protected,
                "runs": [run.position | {"key": run.key, "status": schedule.status(run)} for run in runs],
                "decisions": [decision._asdict() for decision in schedule.verdicts[cell].decisions],
            }
            # Under `prune.by: updates`, a rung is another share of each cell's training.
            | ({"pruned_at": schedule.verdicts[cell].reach} if schedule.verdicts[cell].pruned else {})
            | ({"untuned": cell.untuned.effective()} if cell.untuned else {})
            | cell_fields(cell)
            for cell, runs in plan.runs_of.items()
        ]
        searches = {"searches": described_studies(self._search)} if self._search else {}
        return (
            searches
            | plan_fields(plan)
            | {
                # Tables go into papers, so they quote no sentence.
                "warnings": [warning | {"message": warning["plain"]} for warning in self._all_warnings()],
                "name": plan.spec.name,
                "profile": plan.file.profile,
                "axes": list(plan.spec.axes),
                "log_text": plan.spec.log_text,
                "stand_ins": plan.stand_ins,
                "prune": asdict(schedule.prune),
                "cells": cells,
                "entropies": self._preparation.entropies(),
                "data": self._preparation.data_statistics(),
                "rewrites": self._preparation.rewrite_statistics,
            }
        )
