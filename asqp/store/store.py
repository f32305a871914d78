"""The store's interface: what sweeps have computed, by content key. docs/workdir.md gives the format."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO, ClassVar

from asqp.addresses import Workdir
from asqp.data.quads import Example
from asqp.digests import digest
from asqp.errors import InputError
from asqp.metrics.f1 import total
from asqp.model.locate import Located
from asqp.store.answers import Answers
from asqp.store.checksums import DamagedFile, StoredFile, read_checked, with_checksum
from asqp.store.sweep_files import SweepFiles
from asqp.targets.orders import OrderScores
from asqp.version import __version__

FORMAT = 1
#: The share of training that a finished run has behind it.
END = 1.0
#: What scheduling takes for the dev F1 of another system whose predictions do not cover dev.
NO_DEV = -1.0
#: What follows a sweep's name where its search claims weights.
CLAIM = "@search"
#: What the keys of a sweep's runs start with while its search goes on.
UNTUNED = "untuned"
TAKEN = "another sweep is running here. Wait for it, or give another --workdir."


@dataclass
class Record:
    """What is known of a run, as far as scheduling needs it."""

    #: Dev F1 by rung.
    scores: dict[float, float] = field(default_factory=dict)
    #: Dev F1 at the end, once the run has finished.
    final: float | None = None
    error: str | None = None
    #: The packed counts of each dev sentence, by rung. A rung that a release before 0.5 scored has none.
    counts: dict[float, str] = field(default_factory=dict)


def example_key(example: Example) -> str:
    return digest(example.to_json())


def rows_text(rows: Sequence[Mapping[str, Any]]) -> str:
    return "".join(json.dumps(row) + "\n" for row in rows)


def checked_rows(file: StoredFile, key: str) -> list[dict[str, Any]]:
    with suppress(FileNotFoundError, ValueError), file.open("rb") as lines:
        if digest(rows := [json.loads(line) for line in lines]) == key:
            return rows
    raise DamagedFile(file)


class Store(ABC):
    """Each file is checked when it is read. A damaged one counts as absent, so that a launch makes it again.

    An implementation says where the files are, by the abstract methods. `tests/test_store.py` is the contract.
    """

    #: Whether it is on no disk of the nodes. Writes are then uploads, and models' folders travel through it.
    is_remote: ClassVar[bool] = False

    def __init__(self, workdir: Workdir, files: SweepFiles) -> None:
        self.workdir, self.files = workdir, files
        #: If this is set before the store is locked, it is told from any thread when another launcher has taken over.
        self.on_lost: Callable[[str], None] = lambda _: None
        #: The files that were found damaged.
        self.damaged: set[StoredFile] = set()
        self._is_locked = False
        if (found := self._marker().get("format")) != FORMAT:
            raise InputError(
                f"{self._file('format.json')}: the store has format {found}, and this asqp reads {FORMAT}. "
                "Upgrade asqp, or give another --workdir."
            )

    @abstractmethod
    def _file(self, *parts: str) -> StoredFile: ...

    @abstractmethod
    def _list(self, *parts: str) -> list[str]:
        """The names in a folder, or none if it is missing."""

    @abstractmethod
    def _lock(self) -> AbstractContextManager[object]:
        """Raises `InputError` if another launcher has the store."""

    @abstractmethod
    def writing(self, file: StoredFile) -> AbstractContextManager[BinaryIO]:
        """A stream whose content appears as the file only once it is complete."""

    @abstractmethod
    def partials(self, training: str | None = None) -> list[StoredFile]:
        """What writes that were killed have left, in the whole store or for one training."""

    @abstractmethod
    def answers(self, kind: str, model: str) -> Answers:
        """A model's `replies` or `perplexities`."""

    @abstractmethod
    def marked(self) -> AbstractContextManager[StoredFile]:
        """A file with a name of its own. A node whose store `shows` it shares this store, and not a copy."""

    @abstractmethod
    def shows(self, marker: StoredFile) -> bool: ...

    @abstractmethod
    def try_writing(self) -> None:
        """Raises `OSError` if this process may not write to the store."""

    @abstractmethod
    def refresh(self, *runs: str) -> None:
        """Makes what other nodes have written visible, of these runs too."""

    def survey(self) -> None:  # noqa: B027 (a folder needs none)
        """Says that all runs are about to be looked at. What other nodes write may then be unseen until `refresh`."""

    def add_model(self, model: Located) -> None:  # noqa: B027
        """Keeps a model's folder for the nodes, if the store is remote."""

    def model(self, identity: str) -> Path | None:
        """This machine's copy of a folder that was kept."""
        return None

    def exists(self) -> bool:
        return self._file("format.json").exists()

    def begun_by_first_release(self) -> bool:
        return "begun_by" not in self._marker()

    def begun_with_sampled_models(self) -> bool:
        """Releases before 0.5 knew a model's folder by a sample of its bytes."""
        return self._marker().get("begun_by", "0.1.").startswith(("0.1.", "0.2.", "0.3.", "0.4."))

    def _marker(self) -> dict[str, Any]:
        """What `format.json` holds, or will hold once the store is created."""
        try:
            return read_checked(path := self._file("format.json"))
        except (DamagedFile, NotADirectoryError):
            if not path.exists():
                return {"format": FORMAT, "begun_by": __version__}
            raise InputError(
                f"{path}: the file is damaged. Delete it if asqp 0.5 or later began this work directory, and "
                f'otherwise write {{"format": {FORMAT}}} into it.'
            ) from None

    def sweep_folder(self, name: str) -> Path:
        return self.files.folder / "sweeps" / name

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Creates the store, and keeps other launchers out of it."""
        with self._lock():
            if not self.exists():
                self._write(self._file("format.json"), json.dumps(self._marker()))
            for leftover in (*self.partials(), *self._files("launches")):  # of a killed process
                leftover.unlink(missing_ok=True)
            self._is_locked = True
            try:
                yield
            finally:
                self._is_locked = False

    def check_lock(self) -> None:  # noqa: B027 (a folder's lock cannot be lost)
        """Raises `OSError` if this launcher has lost its lock. It is for what is published outside the store."""

    # Sentences and rewrites

    def add_rows(self, rows: Sequence[Mapping[str, Any]]) -> str:
        key = digest(rows)
        if (file := self._file("data", f"{key}.jsonl")).exists():
            with suppress(DamagedFile):
                checked_rows(file, key)
                return key
            self.damaged.add(file)
        self._write(file, rows_text(rows))
        return key

    def rows(self, key: str) -> list[dict[str, Any]]:
        """Raises `DamagedFile`. The launcher mends that with `add_rows`."""
        return checked_rows(self._file("data", f"{key}.jsonl"), key)

    def document(self, kind: str, key: str) -> dict[str, Any] | None:
        """One of the kinds that docs/workdir.md lists, such as `rewrites` or `answers`, if it is there and whole."""
        return self._read(file) if (file := self._file(kind, f"{key}.json")).exists() else None

    def add_document(self, kind: str, key: str, value: Mapping[str, Any]) -> None:
        self._write(self._file(kind, f"{key}.json"), with_checksum(value))

    def documents(self, kind: str) -> list[str]:
        return [file.name.removesuffix(".json") for file in self._files(kind, end=".json")]

    # Order scores

    def add_order_scores(self, scorer: str, scores: Mapping[str, OrderScores]) -> None:
        self._write(self._file("orders", scorer, f"{digest(scores)}.json"), json.dumps(scores))

    def has_order_scores(self, scorer: str) -> bool:
        return bool(self._files("orders", scorer, end=".json"))

    def order_scores(self, scorer: str) -> dict[str, OrderScores]:
        """By `example_key`. A file is named for its content, or by releases before 0.5 for its sentences."""
        found: dict[str, OrderScores] = {}
        for file in self._files("orders", scorer, end=".json"):
            if (shard := self._read(file)) and file.name.removesuffix(".json") in (
                digest(shard),
                digest(sorted(shard)),
            ):
                found |= {key: OrderScores(*scores) for key, scores in shard.items()}
            else:
                self.damaged.add(file)
        return found

    # Checkpoints

    def trainings(self) -> list[str]:
        return self._list("trainings")

    def checkpoint_files(self, training: str) -> list[StoredFile]:
        return self._files("trainings", training, end=".pt")

    def checkpoint(self, training: str, share: float) -> StoredFile:
        return self._file("trainings", training, f"at-{share}.pt")

    def checkpoints(self, training: str) -> list[float]:
        """The shares of training that are saved: rungs, and the end."""
        return sorted(float(file.name[3:-3]) for file in self._files("trainings", training, start="at-", end=".pt"))

    def step_checkpoint(self, training: str, step: int) -> StoredFile:
        return self._file("trainings", training, f"step-{step}.pt")

    def step_checkpoints(self, training: str) -> list[int]:
        """The steps that are saved between rungs."""
        return sorted(int(file.name[5:-3]) for file in self._files("trainings", training, start="step-", end=".pt"))

    def best_checkpoint(self, training: str, step: int) -> StoredFile:
        """The weights of the best epoch so far, under `select: best-dev`."""
        return self._file("trainings", training, f"best-{step}.pt")

    def drop_step_checkpoints(self, training: str, below: float = float("inf")) -> None:
        """Without `below` the training is over, and so the best epoch's goes too."""
        for file in self._files("trainings", training, start="best-", end=".pt") if below == float("inf") else ():
            file.unlink(missing_ok=True)
        for step in self.step_checkpoints(training):
            if step < below:
                self.step_checkpoint(training, step).unlink(missing_ok=True)

    def drop_checkpoints(self, training: str, below: float) -> None:
        for share in self.checkpoints(training):
            if share < below:
                self.checkpoint(training, share).unlink(missing_ok=True)

    def has_weights(self, training: str) -> bool:
        return self.checkpoint(training, END).exists()

    def claims(self, training: str) -> dict[str, StoredFile]:
        """The sweeps that keep the final weights, each with the file that says so."""
        files = self._files("trainings", training, start="kept-by-")
        return {file.name.removeprefix("kept-by-"): file for file in files}

    def keep_weights(self, training: str, sweep: str, keep: bool) -> None:
        """Final weights stay for as long as any sweep keeps them."""
        if not self.has_weights(training):
            return
        claim = self._file("trainings", training, f"kept-by-{sweep}")
        if keep:
            if not claim.exists():
                claim.touch()
            return
        claim.unlink(missing_ok=True)
        if not self.claims(training):
            self.checkpoint(training, END).unlink()

    # Results

    def add_measurement(self, run: str, share: float, measurement: Mapping[str, Any]) -> None:
        """The one at `END` marks the run as finished, so its predictions must be stored first."""
        self._write(
            self._file(*self._result_folders(run)[share == END], f"at-{share}.json"), with_checksum(measurement)
        )

    def measurements(self, run: str) -> dict[float, dict[str, Any]]:
        """By the share of training. The one at `END` counts only with its predictions."""
        found = {}
        for file in self._measured(run):
            share, measurement = _share(file), self._read(file)
            if measurement and "scores" in measurement and (share < END or self._is_backed(run, file, measurement)):
                found[share] = measurement
            elif share < END:
                self.damaged.add(file)
        return dict(sorted(found.items()))

    def damaged_rungs(self, run: str) -> set[float]:
        """Of those that `measurements` has looked at."""
        return {_share(file) for file in self._measured(run) if file in self.damaged} - {END}

    def entries(self, run: str) -> int:
        """How many measurements the run has."""
        return len(self._measured(run))

    def add_predictions(self, run: str, rows: Sequence[Mapping[str, Any]]) -> None:
        self._write(self._predictions(run), with_checksum({"rows": rows}))

    def predictions(self, run: str) -> list[dict[str, Any]]:
        """Raises `DamagedFile`, and from then on the run counts as unfinished."""
        file, end = self._predictions(run), self._read(self._file("runs", run, f"at-{END}.json")) or {}
        with suppress(DamagedFile, KeyError, TypeError):
            if _give(rows := read_checked(file)["rows"], end.get("scores", {})):
                return list(rows)
        with suppress(OSError):
            if file.exists():
                file.touch()  # see `_is_backed`
        raise DamagedFile(file)

    def add_repeat(self, run: str, measurement: Mapping[str, Any]) -> None:
        """The scores of weights that were trained again after the run had finished. Its own scores stay."""
        self._write(self._file("runs", run, "repeat.json"), with_checksum(measurement))

    def repeat(self, run: str) -> dict[str, Any] | None:
        return self._read(file) if (file := self._file("runs", run, "repeat.json")).exists() else None

    def records(self, runs: Iterable[str]) -> dict[str, Record]:
        return {run: self.record(run) for run in runs}

    def record(self, run: str) -> Record:
        measured = self.measurements(run)
        scores = {share: found["scores"].get("dev_f1", NO_DEV) for share, found in measured.items()}
        counts = {share: found["dev_counts"] for share, found in measured.items() if "dev_counts" in found}
        final = scores.pop(END, None)
        return Record(scores, final, counts=counts)

    def _measured(self, run: str) -> list[StoredFile]:
        return [file for folder in self._result_folders(run) for file in self._files(*folder, start="at-", end=".json")]

    def _result_folders(self, run: str) -> tuple[tuple[str, str], tuple[str, str]]:
        """Of its rungs and of its end. Rungs are scored on dev alone, so runs that differ in the rest share them."""
        return ("rungs", run.partition("-")[0]), ("runs", run)

    def _predictions(self, run: str) -> StoredFile:
        return self._file("runs", run, "predictions.json")

    def _is_backed(self, run: str, end: StoredFile, measurement: Mapping[str, Any]) -> bool:
        """Predictions are written before their scores, and are large. So only those changed since are read here."""
        file = self._predictions(run)
        with suppress(FileNotFoundError):
            if file.stat().st_mtime_ns <= end.stat().st_mtime_ns:
                return True
        with suppress(DamagedFile, KeyError, TypeError):
            if _give(read_checked(file)["rows"] if file.exists() else [], measurement["scores"]):
                if self._is_locked:  # a copy of the store has mixed up the times, and one check of that will do
                    with suppress(OSError):
                        end.touch()
                return True
        self.damaged.add(file)
        return False

    def _files(self, *folder: str, start: str = "", end: str = "") -> list[StoredFile]:
        names = sorted(name for name in self._list(*folder) if name.startswith(start) and name.endswith(end))
        return [self._file(*folder, name) for name in names]

    def _read(self, file: StoredFile) -> dict[str, Any] | None:
        try:
            return read_checked(file)
        except DamagedFile:
            self.damaged.add(file)
            return None

    def _write(self, file: StoredFile, text: str) -> None:
        with self.writing(file) as stream:
            stream.write(text.encode())


def _share(measurement: StoredFile) -> float:
    return float(measurement.name.removeprefix("at-").removesuffix(".json"))


def _give(predictions: Sequence[Mapping[str, Any]], scores: Mapping[str, float]) -> bool:
    """Whether the predictions give the scores. This also checks the files that have no checksum."""
    for split in (name.removesuffix("_sentences") for name in scores if name.endswith("_sentences")):
        counts = [row["counts"] for row in predictions if row["split"] == split]
        if len(counts) != scores[f"{split}_sentences"] or abs(total(counts).f1 - scores[f"{split}_f1"]) > 1e-6:
            return False
    return True
