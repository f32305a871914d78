"""What the dashboard takes from the W&B logs because a status lacks it. Each log is read once."""

import threading
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from asqp.errors import InputError
from asqp.tracking.read import UNREADABLE, Log, read_logs


class Timing(NamedTuple):
    #: Of training and of scoring, without the pauses at rungs.
    seconds: float
    #: When the run was logged, in seconds since 1970.
    ended: float


#: By a run's key and its status.
Timings = dict[tuple[str, str], Timing]


class LogIndex:
    def __init__(self, workdir: Path) -> None:
        self._workdir = workdir
        self._sizes: dict[Path, int] = {}
        self._timings: Timings = {}
        self._sweeps: dict[str, Log] = {}
        self._lock = threading.Lock()

    def timings(self) -> Timings:
        with self._lock:
            self._read_new()
            return dict(self._timings)

    def pruning_rule(self, sweep: str) -> dict[str, Any] | None:
        """The key `prune` of the sweep's last log. The status files of asqp 0.3 and 0.4 do not have it."""
        with self._lock, suppress(*UNREADABLE):
            self._read_new()
            return self._sweeps[sweep].sweep().get("prune") if sweep in self._sweeps else None
        return None

    def _read_new(self) -> None:
        for path in self._workdir.glob("wandb/*run-*/*.wandb"):
            with suppress(OSError, InputError):
                if self._sizes.get(path) != (size := path.stat().st_size):
                    self._sizes[path] = size
                    for log in read_logs(path.parent)[0]:
                        self._add(log)

    def _add(self, log: Log) -> None:
        if log.kind == "sweep":
            name = log.config["sweep"]
            self._sweeps[name] = max(self._sweeps.get(name, log), log, key=lambda log: log.time)
        elif "train_seconds" in log.summary:
            key = log.config["key"], log.summary["status"]
            timing = Timing(log.summary["train_seconds"] + log.summary.get("eval_seconds", 0), log.time)
            self._timings[key] = max(self._timings.get(key, timing), timing, key=lambda timing: timing.ended)
