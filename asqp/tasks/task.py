"""What all kinds of work have in common. Scheduling and executors know nothing else of them."""

import time
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from pydantic import BaseModel

from asqp.addresses import Workdir
from asqp.config.plugins import Plugin
from asqp.hardware import has_gpu_driver
from asqp.store import open_store
from asqp.store.store import Store
from asqp.tasks.readings import Reading


class TaskContext(BaseModel, frozen=True):
    """Where a task runs, and with what."""

    workdir: Workdir
    #: The folder for what the libraries print.
    logs: Path
    threads: int
    gpu: bool
    #: When to save and stop, in seconds since 1970.
    deadline: float | None = None
    #: A file of the store that shows a node that it sees the launcher's work directory.
    marker: Path | None = None
    #: Whether a node whose GPUs exist for Ray alone trains on its CPU.
    logical_gpus: bool = False
    #: The launcher's folders of models that a node takes from the store, each with its identity.
    stored_models: tuple[tuple[str, str], ...] = ()

    @property
    def store(self) -> Store:
        return open_store(self.workdir)

    def source(self, model: str) -> str:
        """What loads a model on this node, given the launcher's name or folder for it."""
        if (identity := dict(self.stored_models).get(model)) is None:
            return model
        if (folder := self.store.model(identity)) is None:
            raise RuntimeError(f"{self.workdir} lacks the model {model}. The next launch puts it there.")
        return str(folder)

    @property
    def is_late(self) -> bool:
        return self.deadline is not None and time.time() >= self.deadline

    def device(self) -> str:
        """`cpu` or `cuda`. Only a task with a GPU imports torch for this."""
        if not (self.gpu and (has_gpu_driver() or not self.logical_gpus)):
            return "cpu"
        import torch

        if not torch.cuda.is_available():
            raise RuntimeError(
                f"the run has a GPU, and torch {torch.__version__} cannot use it. "
                "Install a CUDA build of torch that suits the driver, or --set resources.gpu=0."
            )
        return "cuda"


@dataclass(frozen=True)
class Reporter:
    """How a task that is under way reaches the launcher."""

    #: Is told the share of the task's training that is done.
    progress: Callable[[float], None] = lambda _: None
    #: Is told what the user should know.
    note: Callable[[str], None] = lambda _: None
    #: Is told how the training stands, about once a second.
    reading: Callable[[Reading], None] = lambda _: None


class Spent(BaseModel):
    """What a task did, and in how many seconds."""

    #: The share of the training's updates.
    trained: float = 0
    train_seconds: float = 0
    #: The key of a run and the share of training, for each evaluation.
    evaluated: list[tuple[str, float]] = []
    decode_seconds: float = 0
    saved_bytes: int = 0
    #: How long the task waited for checkpoints to be written or read, and how long the writing took in all.
    save_seconds: float = 0
    write_seconds: float = 0
    #: Why the task ran on another engine than it was asked to.
    engine_note: str | None = None


class Task(BaseModel, frozen=True):
    """Plain values and keys into the store, which can be sent to any node. The result goes into the store too."""

    #: Equal keys mean equal work. Two tasks with one key never run at once.
    key: str
    #: These are run first. If one fails, this task still runs, and makes what it lacks or says why it cannot.
    needs: tuple["Task", ...] = ()
    #: The trainings whose results it reads. They run side by side before it, and if one fails, so does this task.
    members: tuple["Task", ...] = ()
    #: The cores and the share of a GPU that it takes. `None` leaves that to the cell that it is for.
    cpu: int | None = None
    gpu: float | None = None
    engine: str = "auto"
    #: Loaded before it runs.
    plugins: tuple[Plugin, ...] = ()

    #: What the progress line says while tasks of this kind run.
    activity: ClassVar[str] = "working"

    @abstractmethod
    def run(self, context: TaskContext, reporter: Reporter) -> Spent | None:
        """Raises `OutOfTime`, with its work saved, if it stops for the context's deadline."""

    @property
    def log(self) -> str:
        """The file for what it prints."""
        return f"{self.key}.log"

    @property
    def sentences(self) -> int:
        """Its size in the progress line."""
        return 1


class OutOfTime(Exception):
    """The time budget is used up, and the task's work is saved."""

    def __init__(self, spent: Spent) -> None:
        self.spent = spent
