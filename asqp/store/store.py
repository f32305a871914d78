"""The store: what sweeps have computed, by content key. docs/workdir.md gives the format."""

import errno
import json
import os
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from asqp import __version__
from asqp.addresses import refuse_address
from asqp.data.quads import Example
from asqp.digests import digest
from asqp.errors import InputError
from asqp.files import publish
from asqp.metrics.f1 import total
from asqp.store.checksums import DamagedFile, read_checked, write_checked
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
    """Each file is checked when it is read. A damaged one counts as absent, so that a launch makes it again."""

    def __init__(self, workdir: Path) -> None:
        refuse_address(workdir, "--workdir")
        self.workdir = workdir.expanduser().resolve()
        self._root = self.workdir / "store"
        #: The files that were found damaged.
        self.damaged: set[Path] = set()
        self._is_locked = False
        marker = self._root / "format.json"
        if (found := self._marker().get("format")) != FORMAT:
            raise InputError(
                f"{marker}: the store has format {found}, and this asqp reads {FORMAT}. "
                "Upgrade asqp, or give another --workdir."
            )

    def begun_by_first_release(self) -> bool:
        return "begun_by" not in self._marker()

    def begun_with_sampled_models(self) -> bool:
        """Releases before 0.5 knew a model's folder by a sample of its bytes."""
        return self._marker().get("begun_by", "0.1.").startswith(("0.1.", "0.2.", "0.3.", "0.4."))

    def _marker(self) -> dict[str, Any]:
        """What `format.json` holds, or will hold once the store is created."""
        if not (path := self._root / "format.json").is_file():
            return {"format": FORMAT, "begun_by": __version__}
        try:
            return read_checked(path)
        except DamagedFile:
            raise InputError(
                f"{path}: the file is damaged. Delete it if asqp 0.5 or later began this work directory, and "
                f'otherwise write {{"format": {FORMAT}}} into it.'
            ) from None

    def sweep_folder(self, name: str) -> Path:
        return self.workdir / "sweeps" / name

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Creates the store, and keeps other launchers out of it."""
        try:
            self._root.mkdir(parents=True, exist_ok=True)
            lock: AbstractContextManager[object] = nullcontext()
            if os.environ.get("ASQP_NO_LOCK") != "1":
                lock = FileLock(self._root / "lock", fallback_to_soft=False).acquire(blocking=False)
        except Timeout:
            raise InputError(
                f"{self.workdir}: another sweep is running here. Wait for it, or give another --workdir."
            ) from None
        except OSError as error:
            # A lock that is a mere file would outlast a launcher that was killed on another node.
            if error.errno in (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP):
                raise InputError(
                    f"{self.workdir}: this file system has no flock, which keeps a second launcher out. Give a "
                    "--workdir on another, or have it mounted with locks (Lustre: -o flock). If you see to it that "
                    "only one launcher runs here at a time, set ASQP_NO_LOCK=1."
                ) from None
            raise InputError(f"{self.workdir}: cannot be written ({error.strerror}). Give another --workdir.") from None
        with lock:
            if not (self._root / "format.json").exists():
                publish(self._root / "format.json", json.dumps(self._marker()))
            for leftover in (*self.partials(), *self._root.glob("launches/*")):  # of a killed process
                leftover.unlink(missing_ok=True)
            self._is_locked = True
            try:
                yield
            finally:
                self._is_locked = False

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
        if (path := self._root / "data" / f"{key}.jsonl").exists():
            with suppress(DamagedFile):
                self.rows(key)
                return key
            self.damaged.add(path)
        publish(path, "".join(json.dumps(row) + "\n" for row in rows))
        return key

    def rows(self, key: str) -> list[dict[str, Any]]:
        """Raises `DamagedFile`. The launcher mends that with `add_rows`."""
        path = self._root / "data" / f"{key}.jsonl"
        with suppress(FileNotFoundError, ValueError), path.open("rb") as file:
            if digest(rows := [json.loads(line) for line in file]) == key:
                return rows
        raise DamagedFile(path)

    def document(self, kind: str, key: str) -> dict[str, Any] | None:
        """One of `rewrites`, `studies`, `sweeps`, `models` or `throughput`, if it is there and whole."""
        return self._read(path) if (path := self._root / kind / f"{key}.json").exists() else None

    def add_document(self, kind: str, key: str, value: Mapping[str, Any]) -> None:
        write_checked(self._root / kind / f"{key}.json", value)

    def documents(self, kind: str) -> list[str]:
        return [name.removesuffix(".json") for name in _names(self._root / kind, end=".json")]

    # Order scores

    def add_order_scores(self, scorer: str, scores: Mapping[str, OrderScores]) -> None:
        publish(self._root / "orders" / scorer / f"{digest(scores)}.json", json.dumps(scores))

    def has_order_scores(self, scorer: str) -> bool:
        return bool(_names(self._root / "orders" / scorer, end=".json"))

    def order_scores(self, scorer: str) -> dict[str, OrderScores]:
        """By `example_key`. A file is named for its content, or by releases before 0.5 for its sentences."""
        found: dict[str, OrderScores] = {}
        for path in sorted((self._root / "orders" / scorer).glob("*.json")):
            if (shard := self._read(path)) and path.stem in (digest(shard), digest(sorted(shard))):
                found |= {key: OrderScores(*scores) for key, scores in shard.items()}
            else:
                self.damaged.add(path)
        return found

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

    def has_weights(self, training: str) -> bool:
        return self.checkpoint(training, END).exists()

    def claims(self, training: str) -> dict[str, Path]:
        """The sweeps that keep the final weights, each with the file that says so."""
        folder = self.training_folder(training)
        return {name.removeprefix("kept-by-"): folder / name for name in _names(folder, "kept-by-")}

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
        if not self.claims(training):
            weights.unlink()

    # Results

    def add_measurement(self, run: str, share: float, measurement: Mapping[str, Any]) -> None:
        """The one at `END` marks the run as finished, so its predictions must be stored first."""
        folder = self._root / "runs" / run if share == END else self._rungs(run)
        write_checked(folder / f"at-{share}.json", measurement)

    def measurements(self, run: str) -> dict[float, dict[str, Any]]:
        """By the share of training. The one at `END` counts only with its predictions."""
        found = {}
        for path in self._measured(run):
            share, measurement = _share(path), self._read(path)
            if measurement and "scores" in measurement and (share < END or self._is_backed(run, path, measurement)):
                found[share] = measurement
            elif share < END:
                self.damaged.add(path)
        return dict(sorted(found.items()))

    def damaged_rungs(self, run: str) -> set[float]:
        """Of those that `measurements` has looked at."""
        return {_share(path) for path in self._measured(run) if path in self.damaged} - {END}

    def entries(self, run: str) -> int:
        """How many measurements the run has."""
        return len(self._measured(run))

    def add_predictions(self, run: str, rows: Sequence[Mapping[str, Any]]) -> None:
        write_checked(self._predictions(run), {"rows": rows})

    def predictions(self, run: str) -> list[dict[str, Any]]:
        """Raises `DamagedFile`, and from then on the run counts as unfinished."""
        path, end = self._predictions(run), self._read(self._root / "runs" / run / f"at-{END}.json") or {}
        with suppress(DamagedFile, KeyError, TypeError):
            if _give(rows := read_checked(path)["rows"], end.get("scores", {})):
                return list(rows)
        with suppress(OSError):
            os.utime(path)  # see `_is_backed`
        raise DamagedFile(path)

    def add_repeat(self, run: str, measurement: Mapping[str, Any]) -> None:
        """The scores of weights that were trained again after the run had finished. Its own scores stay."""
        write_checked(self._root / "runs" / run / "repeat.json", measurement)

    def repeat(self, run: str) -> dict[str, Any] | None:
        return self._read(path) if (path := self._root / "runs" / run / "repeat.json").exists() else None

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

    def _predictions(self, run: str) -> Path:
        return self._root / "runs" / run / "predictions.json"

    def _is_backed(self, run: str, end: Path, measurement: Mapping[str, Any]) -> bool:
        """Predictions are written before their scores, and are large. So only those changed since are read here."""
        path = self._predictions(run)
        with suppress(FileNotFoundError):
            if path.stat().st_mtime_ns <= end.stat().st_mtime_ns:
                return True
        with suppress(DamagedFile, KeyError, TypeError):
            if _give(read_checked(path)["rows"] if path.exists() else [], measurement["scores"]):
                if self._is_locked:  # a copy of the store has mixed up the times, and one check of that will do
                    with suppress(OSError):
                        os.utime(end)
                return True
        self.damaged.add(path)
        return False

    def _read(self, path: Path) -> dict[str, Any] | None:
        try:
            return read_checked(path)
        except DamagedFile:
            self.damaged.add(path)
            return None


def _share(measurement: Path) -> float:
    return float(measurement.stem.removeprefix("at-"))


def _give(predictions: Sequence[Mapping[str, Any]], scores: Mapping[str, float]) -> bool:
    """Whether the predictions give the scores. This also checks the files that have no checksum."""
    for split in (name.removesuffix("_sentences") for name in scores if name.endswith("_sentences")):
        counts = [row["counts"] for row in predictions if row["split"] == split]
        if len(counts) != scores[f"{split}_sentences"] or abs(total(counts).f1 - scores[f"{split}_f1"]) > 1e-6:
            return False
    return True
