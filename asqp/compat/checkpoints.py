"""The checkpoints of 0.4.0, which were taken of a `Trainer` and not of a method."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from asqp.compat.jobs import Job
from asqp.methods.generate import Generate
from asqp.methods.method import Method
from asqp.model.batching import step_at
from asqp.model.pretrained import read_state
from asqp.model.train import Trainer
from asqp.store.checksums import is_whole_checkpoint
from asqp.store.store import Store
from asqp.tasks import checkpoints
from asqp.tasks.task import Spent


class Checkpoints:
    def __init__(self, store: Store, job: Job, trainer: Trainer, spent: Spent, note: Callable[[str], None]) -> None:
        self._trainer, saved = trainer, _SavedTrainer(trainer, spent, note)
        self._checkpoints = checkpoints.Checkpoints(store, job.training_key, job.checkpoint_minutes, saved)

    def step_of(self, share: float) -> int:
        return step_at(share, self._trainer.steps)

    def resume(self, share: float) -> None:
        self._checkpoints.resume(self.step_of(share))

    def end_epoch(self) -> None:
        if self._checkpoints.is_due():
            self.save_step()

    def save_step(self) -> None:
        self._checkpoints.save_step()

    def save_share(self, share: float) -> None:
        self._checkpoints.save_share(share)


class _OfTrainer(Generate):
    def _of_template(self) -> dict[str, Any]:
        """A trainer does not know its template. As for any checkpoint of 0.4.0, an export finds that by itself."""
        return {}


class _SavedTrainer:
    def __init__(self, trainer: Trainer, spent: Spent, note: Callable[[str], None]) -> None:
        self._trainer, self.steps, self.spent, self.note = trainer, trainer.steps, spent, note
        self.method: Method = _OfTrainer.create(_trainer=trainer)
        self.record: dict[str, Any] = {}

    def step_of(self, share: float) -> int:
        return step_at(share, self.steps)

    @property
    def step(self) -> int:
        return self._trainer.progress.step

    @step.setter
    def step(self, step: int) -> None:
        """The trainer has already taken its step from the checkpoint."""


def read_checkpoint(path: Path) -> dict[str, Any] | None:
    """`None` if the file is damaged."""
    if not is_whole_checkpoint(path):
        return None
    with path.open("rb") as file:
        return read_state(file)
