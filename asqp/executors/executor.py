"""What runs tasks, and what it gets them from."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import ClassVar, Protocol

from asqp.hardware import Hardware, Node
from asqp.scheduling.gpus import Probe, probe_gpus
from asqp.scheduling.stopping import StopRequest
from asqp.tasks.attempt import Outcome
from asqp.tasks.readings import Reading
from asqp.tasks.task import Task, TaskContext


class TaskSource(Protocol):
    """Hands out tasks whose needs have ended, and hears by their keys how they go."""

    @property
    def idle(self) -> bool:
        """Whether no task is out. If it then has no next task either, its work is done."""
        ...

    def next_task(self) -> Task | None: ...

    def started(self, key: str, node: str) -> None: ...

    def progressed(self, key: str, share: float) -> None: ...

    def read(self, key: str, reading: Reading) -> None: ...

    def noted(self, key: str, text: str) -> None: ...

    def finished(self, key: str, outcome: Outcome) -> None: ...

    def tick(self, nodes: Sequence[Node] | None) -> bool:
        """Is called often, and now and then with the nodes that are up. Returns whether to stop all tasks at once."""
        ...


class Executor(ABC):
    #: Whether tasks run in the launcher's own process, where a debugger needs standard output.
    is_in_process: ClassVar[bool] = False

    def __init__(
        self,
        context: TaskContext,
        hardware: Hardware,
        address: str | None,
        stop: StopRequest,
        show: Callable[[str], None],
    ) -> None:
        """`address` is that of a cluster to join, and `show` is told what the user is waiting for."""
        self._context, self._hardware, self._address, self._stop, self._show = context, hardware, address, stop, show
        #: For the status file, such as the address of Ray's dashboard.
        self.links: dict[str, str | None] = {}

    @abstractmethod
    def run(self, source: TaskSource, waiting: int) -> None:
        """Runs tasks until the source has no more. At most `waiting` of them are taken before they can start."""

    def check_nodes(self, folders: Sequence[Path], uses_gpus: bool) -> list[str]:
        """Raises `InputError` for another machine that lacks these models or anything else. Gives notes."""
        return []

    def probe_gpus(self) -> Mapping[str, Probe]:
        """By what a message calls each machine."""
        return {"this machine": probe_gpus()}

    def close(self) -> None:  # noqa: B027 (not every executor holds something)
        pass


def context_for(task: Task, context: TaskContext) -> TaskContext:
    """With the task's own resources, if it names any."""
    return context if task.cpu is None else context.model_copy(update={"threads": task.cpu, "gpu": bool(task.gpu)})
