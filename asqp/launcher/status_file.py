"""`status.json`: how a launch stands, for `asqp status` and `asqp dashboard`. docs/monitoring.md gives the format."""

import json
import os
import socket
import threading
import time
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import psutil

from asqp.files import publish
from asqp.plan.logged_plan import cell_fields
from asqp.plan.plan import Run
from asqp.scheduling.schedule import Schedule
from asqp.scheduling.search.describe import described_studies
from asqp.scheduling.search.schedule import SearchSchedule
from asqp.store.store import NO_DEV
from asqp.store.sweeps import HEARTBEAT_SECONDS, STATUS_FILE, STATUS_FORMAT
from asqp.tasks.readings import Reading


@dataclass
class RunningTask:
    """A task that has started."""

    #: The share of its training that is done.
    share: float
    node: str | None = None
    #: The latest of each of its models that is training, which are several for an ensemble.
    readings: dict[str, Reading] = field(default_factory=dict)


class StatusFile:
    def __init__(self, folder: Path, schedule: Schedule, search: SearchSchedule | None = None) -> None:
        self._path, self.schedule, self.search = folder / STATUS_FILE, schedule, search
        self.state, self.activity = "running", "preparing"
        #: By training key.
        self.running: dict[str, RunningTask] = {}
        self.seconds_left: float | None = None
        self.deadline: float | None = None
        self.nodes: list[dict[str, Any]] = []
        self.links: dict[str, str | None] = {}
        self._notes: deque[dict[str, Any]] = deque(maxlen=50)
        self._started, self._written = time.time(), 0.0
        #: When this launch first saw each training under way.
        self._began: dict[str, float] = {}

    @contextmanager
    def beating(self) -> Iterator[None]:
        done = threading.Event()

        def beat() -> None:
            while not done.wait(HEARTBEAT_SECONDS):
                with suppress(OSError):
                    os.utime(self._path)

        self.write()
        threading.Thread(target=beat, daemon=True).start()
        try:
            yield
        finally:
            done.set()

    def note(self, text: str) -> None:
        self._notes.append({"time": time.time(), "text": text})

    def announce(self, activity: str) -> None:
        self.activity = activity
        if time.monotonic() - self._written > 1:
            self.write()

    def end(self, state: str, activity: str = "") -> None:
        self.state, self.activity, self.seconds_left = state, activity, None
        self.running, self.nodes, self.links = {}, [], {"wandb": self.links.get("wandb")}
        self.write()

    def write(self) -> None:
        with suppress(OSError):  # a full disk is for the tasks to report
            publish(self._path, json.dumps(self._content()))
        self._written = time.monotonic()

    def _content(self) -> dict[str, Any]:
        schedule, plan = self.schedule, self.schedule.plan
        self._began = dict.fromkeys(self.running, time.time()) | self._began
        stratum_of = {cell: index for index, stratum in enumerate(schedule.strata) for cell in stratum}
        cells = [
            {
                "label": plan.labels[cell],
                "settings": cell.settings.effective(),
                "baseline": cell.baseline,
                "protected": cell.protected,
                "stratum": stratum_of[cell],
                "runs": [self._run(schedule, run) for run in runs],
                "decisions": [decision._asdict() for decision in schedule.verdicts[cell].decisions],
            }
            | cell_fields(cell)
            for cell, runs in plan.runs_of.items()
        ]
        jobs = Counter(task.node for task in self.running.values())
        return {
            "format": STATUS_FORMAT,
            "name": plan.spec.name,
            "profile": plan.file.profile,
            "state": self.state,
            "activity": self.activity,
            "started": self._started,
            "launcher": {"host": socket.gethostname(), "pid": os.getpid(), "since": psutil.Process().create_time()},
            "seconds_left": self.seconds_left,
            "deadline": self.deadline,
            "axes": list(plan.spec.axes),
            "within": list(plan.spec.prune.within),
            "prune": asdict(schedule.prune),
            "cells": cells,
            "searches": self._searches(),
            "nodes": [node | {"jobs": jobs[node["name"]]} for node in self.nodes],
            "links": self.links,
            "notes": list(self._notes),
        }

    def _searches(self) -> list[dict[str, Any]]:
        if (search := self.search) is None:
            return []
        described = described_studies(search)
        wave_of = {trial: index for index, wave in enumerate(search.brackets) for trial in wave}
        for study, entry in zip(search.studies, described, strict=True):
            entry["keep"], first = search.prune.keep, min(map(wave_of.__getitem__, study.trials), default=0)
            for trial, row in zip(study.trials, entry["trials"], strict=True):
                row["label"], row["wave"] = search.plan.labels[trial], wave_of[trial] - first
                row["runs"] = [self._run(search, run) for run in search.plan.runs_of[trial]]
        return described

    def _run(self, schedule: Schedule, run: Run) -> dict[str, Any]:
        record, status = schedule.records[run.key], schedule.status(run)
        curve = [*record.scores.items(), *([(1.0, record.final)] if record.final not in (None, NO_DEV) else [])]
        row: dict[str, Any] = run.position | {
            "key": run.key,
            "training_key": run.training_key,
            "status": status,
            "dev_f1": curve,
        }
        if status == "pending" and run.training_key in self._began:
            row["started"] = self._began[run.training_key]
        if status == "pending" and (task := self.running.get(run.training_key)):
            live = {"live": next(iter(task.readings.values()))._asdict()} if task.readings else {}
            return row | {"status": "running", "share": task.share, "node": task.node} | live
        return row | ({"error": record.error} if status == "failed" else {})
