"""Saving a training and taking it up again. A checkpoint that is damaged or cannot be written costs time alone."""

import math
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from torch.utils._pytree import tree_map_only

from asqp.files import publishing
from asqp.model.memory import is_out_of_memory
from asqp.model.train import Trainer
from asqp.store.checksums import is_passing_trouble, is_whole_checkpoint
from asqp.store.store import END, Store
from asqp.tasks.task import Job, Spent, checkpoint_interval


class Checkpoints:
    """A checkpoint is whole when the call that saves it returns, except within `in_background`."""

    def __init__(self, store: Store, job: Job, trainer: Trainer, spent: Spent, note: Callable[[str], None]) -> None:
        self._store, self._job, self._key, self._trainer = store, job, job.training_key, trainer
        self._spent, self._note = spent, note
        #: When the last checkpoint was done with, and how many seconds it took in all.
        self._last, self._took = time.monotonic(), 0.0
        self._unwritten = False
        self._writer: ThreadPoolExecutor | None = None
        #: The write that is under way. It gives what went wrong, if anything.
        self._writing: Future[str | None] | None = None
        for partial in store.training_folder(self._key).glob(".*.partial"):  # left by a killed worker
            partial.unlink(missing_ok=True)

    @contextmanager
    def in_background(self) -> Iterator[None]:
        """A thread writes the files while the run goes on. Training must then call `before_change`."""
        with ThreadPoolExecutor(1) as self._writer:
            try:
                yield
            finally:
                self._writer = None
                self.wait()

    def step_of(self, share: float) -> int:
        return math.ceil(round(share * self._trainer.steps, 6))

    def resume(self, share: float) -> None:
        """Takes up the furthest whole checkpoint on the way to `share`, if there is one."""
        self.wait()
        store, key, started = self._store, self._key, time.monotonic()
        saved = [(self.step_of(at), store.checkpoint(key, at)) for at in store.checkpoints(key)]
        saved += [(step, store.step_checkpoint(key, step)) for step in store.step_checkpoints(key)]
        for step, path in sorted(saved, reverse=True):
            if not self._trainer.progress.step < step <= self.step_of(share):
                continue
            if (state := read_checkpoint(path)) is not None:
                self._trainer.restore(state)
                break
            path.unlink(missing_ok=True)
            self._note(f"{path.name} is damaged. What it held is trained again.")
        self._spent.save_seconds += time.monotonic() - started
        self._log("goes on from")

    def end_step(self) -> None:
        """Saves if it is time to: after any step, or with `checkpoint_minutes` at the end of an epoch."""
        if self._job.checkpoint_minutes is None:
            if self._is_due():
                self.save_step()
        elif self._trainer.progress.step % self._trainer.steps_per_epoch == 0:
            self.end_epoch()

    def end_epoch(self) -> None:
        if self._is_due():
            self.save_step()

    def pass_rung(self, share: float) -> None:
        """For a rung that the job does not stop at."""
        if self._job.checkpoint_minutes is not None or self._is_due():
            self.save_share(share)

    def save_step(self) -> None:
        step = self._trainer.progress.step
        self._save(self._store.step_checkpoint(self._key, step), replaces_below=step)

    def save_share(self, share: float) -> None:
        self._save(self._store.checkpoint(self._key, share), replaces_below=self.step_of(share) + 1)

    def before_change(self) -> None:
        """On a CPU the writer reads the training's own tensors, which spares a copy. So their next update waits."""
        if self._trainer.backbone.device.type == "cpu":
            self.wait()

    def wait(self) -> None:
        """Until the last checkpoint is on disk."""
        if writing := self._writing:
            self._writing, started = None, time.monotonic()
            self._report(writing.result())
            self._spent.save_seconds += time.monotonic() - started

    def _is_due(self) -> bool:
        if (minutes := self._job.checkpoint_minutes) == 0:
            return True
        if self._writing and not self._writing.done():
            return False
        return time.monotonic() - self._last >= checkpoint_interval(minutes, self._took)

    def _save(self, path: Path, replaces_below: int) -> None:
        """`replaces_below` is the step below which the checkpoints between rungs are then of no more use."""
        self.wait()
        if path.exists():
            self._store.drop_step_checkpoints(self._key, below=replaces_below)
            return
        state, started = self._trainer.state(), time.monotonic()
        self._log("reached")
        # The writer must not touch the GPU, where a graph may be being captured.
        state = tree_map_only(torch.Tensor, torch.Tensor.cpu, state)
        if self._writer:
            self._writing = self._writer.submit(self._write, state, path, replaces_below, started)
        else:
            self._report(self._write(state, path, replaces_below, started))
        self._spent.save_seconds += time.monotonic() - started

    def _write(self, state: dict[str, Any], path: Path, replaces_below: int, started: float) -> str | None:
        try:
            with publishing(path) as file:
                torch.save(state, file)
                size = file.tell()
        except (OSError, RuntimeError) as error:  # torch hides the system's error behind one of its own
            if not isinstance(cause := error if isinstance(error, OSError) else error.__context__, OSError):
                raise
            if path == self._store.checkpoint(self._key, END):  # they are of no more use, and the scores need the room
                self._store.drop_step_checkpoints(self._key)
            return f"{path.name} could not be written ({cause.strerror}). The run goes on without it."
        finally:
            self._last = time.monotonic()
            self._took = self._last - started
        self._store.drop_step_checkpoints(self._key, below=replaces_below)
        self._spent.saved_bytes += size
        self._spent.write_seconds += self._took
        return None

    def _report(self, failure: str | None) -> None:
        if failure and not self._unwritten:
            self._unwritten = True
            self._note(failure)

    def _log(self, event: str) -> None:
        trainer = self._trainer
        print(
            f"{event} step {trainer.progress.step} of {trainer.steps}, {trainer.steps_per_epoch} an epoch",
            file=sys.stderr,
        )


def read_checkpoint(path: Path) -> dict[str, Any] | None:
    """`None` if the file is damaged."""
    try:
        return dict(torch.load(path, map_location="cpu", weights_only=True)) if is_whole_checkpoint(path) else None
    except Exception as error:  # a damaged archive can raise almost anything
        if is_out_of_memory(error) or is_passing_trouble(error):
            raise
        return None
