"""Running the jobs of 0.4.0 on a Ray that the program has started. Ray is imported only when there is work for it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Protocol, TypeVar

from asqp.compat.jobs import Job, Scoring
from asqp.executors.local_ray import local_session
from asqp.hardware import Allocation, Hardware, Node
from asqp.scheduling.placement import MOST_WAITING
from asqp.scheduling.queue import TaskQueue
from asqp.scheduling.stopping import StopRequest
from asqp.tasks.attempt import Outcome, run_task
from asqp.tasks.readings import Reading
from asqp.tasks.rewriting import RewritingTask
from asqp.tasks.task import Reporter, Spent, Task, TaskContext

Chore = TypeVar("Chore", Scoring, RewritingTask)


class Source(Protocol):
    """Hands out jobs, and hears how they go."""

    @property
    def idle(self) -> bool: ...

    def next_job(self) -> Job | None: ...

    def progressed(self, training_key: str, share: float | None) -> None: ...

    def ended(self, training_key: str, error: str | None) -> None: ...


class Watch(Protocol):
    """Hears more than a source does, and may stop all jobs."""

    def placed(self, training_key: str, node: str) -> None: ...

    def noted(self, training_key: str, text: str) -> None: ...

    def concluded(self, training_key: str, outcome: Outcome) -> None: ...

    def tick(self, nodes: Sequence[Node] | None) -> bool: ...


@contextmanager
def local_ray(hardware: Hardware, logs: Path) -> Iterator[Path]:
    """Starts Ray and gives a scratch folder."""
    with local_session(hardware, logs, dashboard=False) as session:
        yield session.scratch


def run_all(
    source: Source, place: TaskContext, share: Allocation, scratch: Path, watch: Watch | None = None, waiting: int = 0
) -> None:
    from asqp.executors.tune import run_trials

    run_trials(JobSource(source, watch, share, place), place, scratch, waiting or min(share.slots, MOST_WAITING))


def do_all(
    chores: Sequence[Chore], place: TaskContext, share: Allocation, stop: Callable[[], bool] = lambda: False
) -> Iterator[tuple[Chore, str | None]]:
    """Each chore with its error, if any. They are given once all have ended, or `stop` has said so."""
    from asqp.executors.tune import run_trials

    tasks = [chore.task() if isinstance(chore, Scoring) else chore for chore in chores]
    queue = _ChoreQueue(place.logs, stop)
    queue.add(_Placed.of(str(index), task, place, share) for index, task in enumerate(tasks))
    if tasks:
        with TemporaryDirectory(prefix="asqp-") as scratch:
            run_trials(queue, place, Path(scratch), min(share.slots, MOST_WAITING))
    yield from ((chores[int(key)], error) for key, error in queue.results.items())


def score_all(
    scorings: Sequence[Scoring], place: TaskContext, share: Allocation
) -> Iterator[tuple[Scoring, str | None]]:
    return do_all(scorings, place, share)


class JobSource:
    """This is a `TaskSource`. A job that names no resources takes `share`, and runs in `place` if that is given."""

    def __init__(self, source: Source, watch: Watch | None, share: Allocation, place: TaskContext | None) -> None:
        self._source, self._watch, self._share, self._place = source, watch, share, place

    @property
    def idle(self) -> bool:
        return self._source.idle

    def next_task(self) -> Task | None:
        if (job := self._source.next_job()) is None:
            return None
        share = Allocation(job.cpu or self._share.cpu, self._share.gpu if job.gpu is None else job.gpu, 1)
        if self._place and not job.cpu:
            return _Placed.of(job.training_key, job.task(), self._place, share)
        return sized(job.task(), share)

    def started(self, key: str, node: str) -> None:
        if self._watch:
            self._watch.placed(key, node)
        self._source.progressed(key, None)

    def progressed(self, key: str, share: float) -> None:
        self._source.progressed(key, share)

    def read(self, key: str, reading: Reading) -> None:
        pass

    def noted(self, key: str, text: str) -> None:
        if self._watch:
            self._watch.noted(key, text)

    def finished(self, key: str, outcome: Outcome) -> None:
        if self._watch:
            self._watch.concluded(key, outcome)
        self._source.ended(key, outcome.error)

    def tick(self, nodes: Sequence[Node] | None) -> bool:
        return bool(self._watch and self._watch.tick(nodes))


def sized(task: Task, share: Allocation) -> Task:
    return task.model_copy(update={"cpu": share.cpu, "gpu": share.gpu})


class _Placed(Task, frozen=True):
    """A task whose threads and device are those of its workplace, whatever it takes of the cluster."""

    task: Task
    place: TaskContext

    @classmethod
    def of(cls, key: str, task: Task, place: TaskContext, share: Allocation) -> Task:
        return sized(cls(key=key, task=task, place=place), share)

    def run(self, context: TaskContext, reporter: Reporter) -> Spent:
        return run_task(self.task, self.place, reporter)

    @property
    def log(self) -> str:
        return self.task.log


class _StopWhen(StopRequest):
    def __init__(self, is_on: Callable[[], bool]) -> None:
        super().__init__()
        self._is_on = is_on

    @property
    def is_on(self) -> bool:
        return self._is_on()


class _ChoreQueue(TaskQueue):
    def __init__(self, logs: Path, stop: Callable[[], bool]) -> None:
        super().__init__(logs, _StopWhen(stop), lambda activity, change: None, lambda text: None)
        #: The error, if any, of each task that has ended.
        self.results: dict[str, str | None] = {}

    def finished(self, key: str, outcome: Outcome) -> None:
        # The queue does not know the workplace's deadline, and would hand out a late task for ever.
        super().finished(key, Outcome() if outcome.kind == "late" else outcome)
        if key in self._ended:
            self.results[key] = outcome.error
