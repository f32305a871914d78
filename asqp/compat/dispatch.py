"""The dispatcher of 0.4.0, which handed out jobs, and the gauge that it reported to."""

import socket
from collections.abc import Callable, Sequence
from pathlib import Path

from asqp.compat.jobs import Job
from asqp.compat.preparation import Preparation
from asqp.hardware import Node
from asqp.launcher.display import Display
from asqp.launcher.progress import ProgressReporter
from asqp.launcher.status_file import StatusFile
from asqp.launcher.wandb_logger import WandbLogger
from asqp.plan.plan import Segment
from asqp.scheduling import dispatch
from asqp.scheduling.forecast import Forecast
from asqp.scheduling.schedule import Schedule
from asqp.scheduling.stopping import StopRequest
from asqp.store.store import Store
from asqp.tasks.attempt import Outcome
from asqp.tasks.task import Task


class Gauge(ProgressReporter):
    def __init__(
        self, display: Display, board: StatusFile, forecast: Forecast | None, link: Callable[[], str | None]
    ) -> None:
        super().__init__(display, board, forecast, lambda: {"wandb": link()})
        self.board = board

    def read(self, schedule: Schedule) -> None:
        self.update(schedule)


class Dispatcher:
    def __init__(
        self,
        schedule: Schedule,
        preparation: Preparation,
        store: Store,
        logbook: WandbLogger,
        display: Display,
        logs: Path,
        gauge: Gauge | None = None,
        brake: StopRequest | None = None,
    ) -> None:
        gauge = gauge or Gauge(display, StatusFile(logs.parent, schedule), None, lambda: logbook.link)
        self._maker = _JobMaker(preparation)
        self._outcomes: dict[str, Outcome] = {}
        self._dispatcher = dispatch.Dispatcher(
            schedule, self._maker, store, gauge, logbook.log_runs, logs, gauge.forecast, brake or StopRequest()
        )

    @property
    def idle(self) -> bool:
        return self._dispatcher.idle

    def next_job(self) -> Job | None:
        if (task := self._dispatcher.next_task()) is None:
            return None
        return self._maker.jobs.pop(task.key).model_copy(update=task.model_dump(include={"cpu", "gpu", "engine"}))

    def placed(self, training_key: str, node: str) -> None:
        self._dispatcher.started(training_key, node)

    def progressed(self, training_key: str, share: float | None) -> None:
        """`share` is `None` when the job starts. A node that `placed` has named stays."""
        if share is None:
            self._dispatcher.started(training_key, socket.gethostname())
        else:
            self._dispatcher.progressed(training_key, share)

    def noted(self, training_key: str, text: str) -> None:
        self._dispatcher.noted(training_key, text)

    def concluded(self, training_key: str, outcome: Outcome) -> None:
        """Comes before `ended`, unless the worker dies."""
        self._outcomes[training_key] = outcome

    def ended(self, training_key: str, error: str | None) -> None:
        outcome = self._outcomes.pop(training_key, Outcome(kind="failed" if error else "done"))
        self._dispatcher.finished(training_key, outcome.model_copy(update={"error": error}))

    def tick(self, nodes: Sequence[Node] | None) -> bool:
        return self._dispatcher.tick(nodes)


class _JobMaker:
    """This is a `TaskMaker` that remembers the job behind each task."""

    def __init__(self, preparation: Preparation) -> None:
        self._preparation = preparation
        self.jobs: dict[str, Job] = {}

    def task(self, segment: Segment, slots: int) -> Task:
        job = self.jobs[segment.training_key] = self._preparation.job(segment)
        return job.task()

    def store_again(self, segment: Segment) -> None:
        self._preparation.store_again(segment)
