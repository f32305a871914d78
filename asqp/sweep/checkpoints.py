"""Saving a training and taking it up again. A checkpoint that is damaged or cannot be written costs time alone."""

import errno
import math
import sys
import time
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from asqp.files import publishing
from asqp.model.memory import is_out_of_memory
from asqp.model.train import Trainer
from asqp.sweep.job import Job, Spent
from asqp.sweep.store import END, Store


class Checkpoints:
    def __init__(self, store: Store, job: Job, trainer: Trainer, spent: Spent, note: Callable[[str], None]) -> None:
        self._store, self._job, self._key, self._trainer = store, job, job.training_key, trainer
        self._spent, self._note = spent, note
        self._last = time.monotonic()
        self._unwritten = False
        for partial in store.training_folder(self._key).glob(".*.partial"):  # left by a killed worker
            partial.unlink(missing_ok=True)

    def step_of(self, share: float) -> int:
        return math.ceil(round(share * self._trainer.steps, 6))

    def resume(self, share: float) -> None:
        """Takes up the furthest whole checkpoint on the way to `share`, if there is one."""
        store, key = self._store, self._key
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
        self._log("goes on from")

    def end_epoch(self) -> None:
        if time.monotonic() - self._last >= 60 * self._job.checkpoint_minutes:
            self.save_step()

    def save_step(self) -> None:
        step = self._trainer.progress.step
        if self._write(self._store.step_checkpoint(self._key, step)):
            self._store.drop_step_checkpoints(self._key, below=step)

    def save_share(self, share: float) -> None:
        if (path := self._store.checkpoint(self._key, share)).exists() or self._write(path):
            self._store.drop_step_checkpoints(self._key, below=self.step_of(share) + 1)
        elif share == END:  # they are of no more use, and the scores need the room
            self._store.drop_step_checkpoints(self._key)

    def _write(self, path: Path) -> bool:
        self._log("reached")
        started = time.monotonic()
        try:
            with publishing(path) as file:
                torch.save(self._trainer.state(), file)
                size = file.tell()
        except (OSError, RuntimeError) as error:  # torch hides the system's error behind one of its own
            if not isinstance(cause := error if isinstance(error, OSError) else error.__context__, OSError):
                raise
            if not self._unwritten:
                self._note(f"{path.name} could not be written ({cause.strerror}). The run goes on without it.")
            self._unwritten = True
            return False
        finally:
            self._last = time.monotonic()
        self._spent.saved_bytes += size
        self._spent.save_seconds += self._last - started
        return True

    def _log(self, event: str) -> None:
        trainer = self._trainer
        print(
            f"{event} step {trainer.progress.step} of {trainer.steps}, {trainer.steps_per_epoch} an epoch",
            file=sys.stderr,
        )


def read_checkpoint(path: Path) -> dict[str, Any] | None:
    """`None` if the file is damaged. torch does not check the checksums that it writes."""
    try:
        with zipfile.ZipFile(path) as archive:
            return None if archive.testzip() else dict(torch.load(path, map_location="cpu", weights_only=True))
    except Exception as error:  # a damaged archive can raise almost anything
        # The file system's own trouble may pass. A damaged archive causes a seek to before its start.
        if is_out_of_memory(error) or (isinstance(error, OSError) and error.errno not in (None, errno.EINVAL)):
            raise
        return None
