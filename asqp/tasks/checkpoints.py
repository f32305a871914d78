"""Saving a training and taking it up again. A checkpoint that is damaged or cannot be written costs time alone."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any, BinaryIO, Protocol

from asqp.methods.method import Method
from asqp.store.checksums import StoredFile, is_whole_checkpoint
from asqp.store.intervals import checkpoint_interval
from asqp.store.store import END, Store
from asqp.tasks.task import Spent


class Saved(Protocol):
    """What checkpoints are taken of."""

    method: Method
    #: How far it has got, and how far it has to go.
    step: int
    steps: int
    record: dict[str, Any]
    spent: Spent
    note: Callable[[str], None]

    def step_of(self, share: float) -> int: ...


class Checkpoints:
    """A checkpoint is whole when the call that saves it returns, except within `in_background`."""

    def __init__(self, store: Store, key: str, minutes: float | None, training: Saved) -> None:
        """`minutes` are the sweep's `checkpoint_minutes`."""
        self._store, self._key, self._minutes, self._training = store, key, minutes, training
        #: When the last checkpoint was done with, and how many seconds it took in all.
        self._last, self._took = time.monotonic(), 0.0
        self._unwritten = False
        self._writer: ThreadPoolExecutor | None = None
        #: The write that is under way. It gives what went wrong, if anything.
        self._writing: Future[str | None] | None = None
        #: Set while no write reads the method's tensors. A remote store has the bytes on a disk before it sends them.
        self._copied = threading.Event()
        for partial in store.partials(key):  # left by a killed worker
            partial.unlink(missing_ok=True)

    @contextmanager
    def in_background(self) -> Iterator[None]:
        """A thread writes the files while the run goes on."""
        with ThreadPoolExecutor(1) as self._writer:
            try:
                yield
            finally:
                self._writer = None
                self.wait()

    def resume(self, until: int) -> None:
        """Takes up the furthest whole checkpoint on the way to the step `until`, if there is one."""
        self.wait_for_tensors()
        store, key, training, started = self._store, self._key, self._training, time.monotonic()
        saved = [(training.step_of(at), store.checkpoint(key, at)) for at in store.checkpoints(key)]
        saved += [(step, store.step_checkpoint(key, step)) for step in store.step_checkpoints(key)]
        for step, file in sorted(saved, key=lambda pair: pair[0], reverse=True):
            if not training.step < step <= until:
                continue
            if (record := restore(training.method, file)) is not None:
                training.step, training.record = step, training.record | record
                break
            file.unlink(missing_ok=True)
            training.note(f"{file.name} is damaged. What it held is trained again.")
        training.spent.save_seconds += time.monotonic() - started
        self._log("goes on from")

    def is_due(self, ends_epoch: bool = True) -> bool:
        """By time alone after any step, or with `checkpoint_minutes` at the end of an epoch."""
        if self._is_uploading:
            return False
        if self._minutes is not None and (not ends_epoch or self._minutes == 0):
            return ends_epoch
        if self._writing and not self._writing.done():
            return False
        return time.monotonic() - self._last >= checkpoint_interval(self._minutes, self._took)

    def keeps_rung(self) -> bool:
        """For a rung that the task does not stop at."""
        return not self._is_uploading and (self._minutes is not None or self.is_due())

    def save_step(self) -> None:
        step = self._training.step
        self._save(self._store.step_checkpoint(self._key, step), replaces_below=step)

    def save_share(self, share: float) -> None:
        self._save(self._store.checkpoint(self._key, share), replaces_below=self._training.step_of(share) + 1)

    def wait(self) -> None:
        """Until the last checkpoint is on disk."""
        if writing := self._writing:
            self._writing, started = None, time.monotonic()
            self._report(writing.result())
            self._training.spent.save_seconds += time.monotonic() - started

    def wait_for_tensors(self) -> None:
        """Until the method may change. An upload goes on meanwhile."""
        if self._is_uploading:
            started = time.monotonic()
            self._copied.wait()
            self._training.spent.save_seconds += time.monotonic() - started
        else:
            self.wait()

    def wait_at(self, is_last: bool) -> None:
        """Before scores are stored. A run must not count as finished, or as paused at a rung, without its weights."""
        self.wait() if is_last else self.wait_for_tensors()

    def later(self, upload: Callable[[], object]) -> Future[object]:
        """A remote store's writer does this in turn with the checkpoints. For any other it is done at once."""
        if self._writer and self._store.is_remote:
            return self._writer.submit(upload)
        (done := Future[object]()).set_result(upload())
        return done

    @property
    def _is_uploading(self) -> bool:
        return self._store.is_remote and self._writing is not None and not self._writing.done()

    def _save(self, file: StoredFile, replaces_below: int) -> None:
        """`replaces_below` is the step below which the checkpoints between rungs are then of no more use."""
        self.wait()
        if file.exists():
            self._drop_steps(replaces_below)
            return
        training, started = self._training, time.monotonic()
        write = training.method.take_checkpoint(training.record)
        self._log("reached")
        self._copied.clear()
        if self._writer:
            self._writing = self._writer.submit(self._write, write, file, replaces_below, started)
        else:
            self._report(self._write(write, file, replaces_below, started))
        training.spent.save_seconds += time.monotonic() - started

    def _write(
        self, write: Callable[[BinaryIO], None], file: StoredFile, replaces_below: int, started: float
    ) -> str | None:
        try:
            with self._store.writing(file) as stream:
                write(stream)
                size = stream.tell()
                self._copied.set()
        except (OSError, RuntimeError) as error:  # torch hides the system's error behind one of its own
            if not isinstance(cause := error if isinstance(error, OSError) else error.__context__, OSError):
                raise
            if file == self._store.checkpoint(self._key, END):  # they are of no more use, and the scores need the room
                self._drop_steps(float("inf"))
            return f"{file.name} could not be written ({cause.strerror}). The run goes on without it."
        finally:
            self._copied.set()
            self._last = time.monotonic()
            self._took = self._last - started
        self._drop_steps(replaces_below)
        self._training.spent.saved_bytes += size
        self._training.spent.write_seconds += self._took
        return None

    def _drop_steps(self, below: float) -> None:
        with suppress(OSError):  # the next checkpoint deletes what is left, or the launcher does
            self._store.drop_step_checkpoints(self._key, below)

    def _report(self, failure: str | None) -> None:
        if failure and not self._unwritten:
            self._unwritten = True
            self._training.note(failure)

    def _log(self, event: str) -> None:
        print(f"{event} step {self._training.step} of {self._training.steps}", file=sys.stderr)


def restore(method: Method, file: StoredFile) -> dict[str, Any] | None:
    """Loads a checkpoint into the method and gives its record, or `None` if the file is damaged."""
    if not is_whole_checkpoint(file):
        return None
    with file.open("rb") as stream:
        return method.restore_checkpoint(stream)
