"""The store: what sweeps have computed, by content key. docs/workdir.md gives the format."""

import json
import os
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from asqp import __version__
from asqp.data.quads import Example
from asqp.digests import digest
from asqp.errors import InputError
from asqp.files import publish
from asqp.targets.orders import OrderScores

FORMAT = 1
#: The share of training that a finished run has behind it.
END = 1.0


@dataclass
class Record:
    """What is known of a run, as far as scheduling needs it."""

    #: Dev F1 by rung.
    scores: dict[float, float] = field(default_factory=dict)
    #: Dev F1 at the end, once the run has finished.
    final: float | None = None
    error: str | None = None


def example_key(example: Example) -> str:
    return digest(example.to_json())


def _names(folder: Path, start: str = "", end: str = "") -> list[str]:
    """Several times as quick as `Path.glob`, which a plan of many runs would wait for."""
    try:
        return [name for name in os.listdir(folder) if name.startswith(start) and name.endswith(end)]  # noqa: PTH208
    except (FileNotFoundError, NotADirectoryError):
        return []


class Store:
    def __init__(self, workdir: Path) -> None:
        self.workdir = workdir.expanduser().resolve()
        self._root = self.workdir / "store"
        marker = self._root / "format.json"
        if marker.is_file() and (found := self._read(marker).get("format")) != FORMAT:
            raise InputError(
                f"{marker}: the store has format {found}, and this asqp reads {FORMAT}. "
                "Upgrade asqp, or give another --workdir."
            )

    def begun_by_first_release(self) -> bool:
        marker = self._root / "format.json"
        return marker.is_file() and "begun_by" not in self._read(marker)

    def sweep_folder(self, name: str) -> Path:
        return self.workdir / "sweeps" / name

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Creates the store, and keeps other launchers out of it."""
        try:
            self._root.mkdir(parents=True, exist_ok=True)
            lock = FileLock(self._root / "lock").acquire(blocking=False)
        except Timeout:
            raise InputError(
                f"{self.workdir}: another sweep is running here. Wait for it, or give another --workdir."
            ) from None
        except OSError as error:
            raise InputError(f"{self.workdir}: cannot be written ({error.strerror}). Give another --workdir.") from None
        with lock:
            if not (self._root / "format.json").exists():
                self._write(self._root / "format.json", {"format": FORMAT, "begun_by": __version__})
            for leftover in (*self.partials(), *self._root.glob("launches/*")):  # of a killed process
                leftover.unlink(missing_ok=True)
            yield

    def partials(self) -> list[Path]:
        return [*self._root.glob("*/.*.partial"), *self._root.glob("*/*/.*.partial")]

    @contextmanager
    def marked(self) -> Iterator[Path]:
        """A file with a name of its own. A node that sees it shares this store, and not a copy."""
        publish(marker := self._root / "launches" / uuid.uuid4().hex, "")
        try:
            yield marker
        finally:
            marker.unlink(missing_ok=True)

    def refresh(self, *runs: str) -> None:
        """Opening a folder makes an NFS client forget that a name was missing from it."""
        folders = [self._root / name for name in ("", "data", "orders", "rewrites", "trainings", "rungs", "runs")]
        for folder in (*folders, *(self._root / "runs" / run for run in runs), *map(self._rungs, runs)):
            with suppress(OSError):
                os.close(os.open(folder, os.O_RDONLY))

    # Sentences and rewrites

    def add_rows(self, rows: Sequence[Mapping[str, Any]]) -> str:
        key = digest(rows)
        if not (path := self._root / "data" / f"{key}.jsonl").exists():
            publish(path, "".join(json.dumps(row) + "\n" for row in rows))
        return key

    def rows(self, key: str) -> list[dict[str, Any]]:
        with (self._root / "data" / f"{key}.jsonl").open() as file:
            return [json.loads(line) for line in file]

    def document(self, kind: str, key: str) -> dict[str, Any] | None:
        """One of `rewrites`, `studies` or `throughput`, if it is there."""
        return self._read(path) if (path := self._root / kind / f"{key}.json").exists() else None

    def add_document(self, kind: str, key: str, value: Mapping[str, Any]) -> None:
        self._write(self._root / kind / f"{key}.json", value)

    # Order scores

    def add_order_scores(self, scorer: str, scores: Mapping[str, OrderScores]) -> None:
        self._write(self._root / "orders" / scorer / f"{digest(sorted(scores))}.json", scores)

    def has_order_scores(self, scorer: str) -> bool:
        return bool(_names(self._root / "orders" / scorer, end=".json"))

    def order_scores(self, scorer: str) -> dict[str, OrderScores]:
        """By `example_key`."""
        shards = map(self._read, sorted((self._root / "orders" / scorer).glob("*.json")))
        return {key: OrderScores(*scores) for shard in shards for key, scores in shard.items()}

    # Checkpoints

    def training_folder(self, training: str) -> Path:
        return self._root / "trainings" / training

    def trainings(self) -> list[str]:
        return _names(self._root / "trainings")

    def checkpoint(self, training: str, share: float) -> Path:
        return self.training_folder(training) / f"at-{share}.pt"

    def checkpoints(self, training: str) -> list[float]:
        """The shares of training that are saved: rungs, and the end."""
        return sorted(float(name[3:-3]) for name in _names(self.training_folder(training), "at-", ".pt"))

    def step_checkpoint(self, training: str, step: int) -> Path:
        return self.training_folder(training) / f"step-{step}.pt"

    def step_checkpoints(self, training: str) -> list[int]:
        """The steps that are saved between rungs."""
        return sorted(int(name[5:-3]) for name in _names(self.training_folder(training), "step-", ".pt"))

    def drop_step_checkpoints(self, training: str, below: float = float("inf")) -> None:
        for step in self.step_checkpoints(training):
            if step < below:
                self.step_checkpoint(training, step).unlink(missing_ok=True)

    def drop_checkpoints(self, training: str, below: float) -> None:
        for share in self.checkpoints(training):
            if share < below:
                self.checkpoint(training, share).unlink(missing_ok=True)

    def keep_weights(self, training: str, sweep: str, keep: bool) -> None:
        """Final weights stay for as long as any sweep keeps them."""
        weights = self.checkpoint(training, END)
        if not weights.exists():
            return
        claim = weights.with_name(f"kept-by-{sweep}")
        if keep:
            claim.touch()
            return
        claim.unlink(missing_ok=True)
        if not any(weights.parent.glob("kept-by-*")):
            weights.unlink()

    # Results

    def add_measurement(self, run: str, share: float, measurement: Mapping[str, Any]) -> None:
        """The one at `END` marks the run as finished, so its predictions must be stored first."""
        folder = self._root / "runs" / run if share == END else self._rungs(run)
        self._write(folder / f"at-{share}.json", measurement)

    def measurements(self, run: str) -> dict[float, dict[str, Any]]:
        return dict(sorted((float(path.stem.removeprefix("at-")), self._read(path)) for path in self._measured(run)))

    def entries(self, run: str) -> int:
        """How many measurements the run has."""
        return len(self._measured(run))

    def add_predictions(self, run: str, rows: Sequence[Mapping[str, Any]]) -> None:
        self._write(self._root / "runs" / run / "predictions.json", {"rows": rows})

    def predictions(self, run: str) -> list[dict[str, Any]]:
        return list(self._read(self._root / "runs" / run / "predictions.json")["rows"])

    def records(self, runs: Iterable[str]) -> dict[str, Record]:
        return {run: self.record(run) for run in runs}

    def record(self, run: str) -> Record:
        scores = {share: found["scores"]["dev_f1"] for share, found in self.measurements(run).items()}
        final = scores.pop(END, None)
        return Record(scores, final)

    def _measured(self, run: str) -> list[Path]:
        folders = self._rungs(run), self._root / "runs" / run
        return [folder / name for folder in folders for name in _names(folder, "at-", ".json")]

    def _rungs(self, run: str) -> Path:
        """Rungs are scored on dev alone, so runs that differ in the attack or the test data share them."""
        return self._root / "rungs" / run.partition("-")[0]

    @staticmethod
    def _write(path: Path, value: object) -> None:
        publish(path, json.dumps(value))

    @staticmethod
    def _read(path: Path) -> dict[str, Any]:
        try:
            return dict(json.loads(path.read_bytes()))
        except (ValueError, TypeError):
            raise InputError(f"{path}: the file is damaged. Delete it, and the sweep computes it again.") from None
