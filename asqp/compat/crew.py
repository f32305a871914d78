"""The crew of 0.4.0, which had a method for each kind of work, on a `RayExecutor`."""

from collections.abc import Callable, Sequence
from pathlib import Path

from asqp.compat.dispatch import Dispatcher
from asqp.compat.executors import JobSource, sized
from asqp.compat.preparation import Preparation
from asqp.executors.ray_executor import RayExecutor
from asqp.hardware import Allocation, Hardware
from asqp.launcher.display import Display
from asqp.launcher.status_file import StatusFile
from asqp.plan.plan import Run
from asqp.scheduling.placement import MOST_WAITING, Placement
from asqp.scheduling.preflight import searched_settings
from asqp.scheduling.queue import TaskQueue
from asqp.scheduling.schedule import Schedule
from asqp.scheduling.stopping import StopRequest
from asqp.store.store import Store
from asqp.tasks.rewriting import RewritingTask
from asqp.tasks.task import Task, TaskContext


class Crew:
    def __init__(
        self,
        store: Store,
        logs: Path,
        hardware: Hardware,
        address: str | None,
        brake: StopRequest,
        display: Display,
        board: StatusFile,
    ) -> None:
        self._store, self._logs, self._hardware = store, logs, hardware
        self._stop, self._display, self._status = brake, display, board
        context = TaskContext(workdir=store.workdir, logs=logs, threads=1, gpu=False, deadline=brake.deadline)
        self._executor = RayExecutor(context, hardware, address, brake, self._show)

    def join(self, schedules: Sequence[Schedule]) -> None:
        """Raises `InputError` for a node that lacks something."""
        plan = schedules[-1].plan
        cells = [*(cell.settings for cell in plan.runs_of), *searched_settings(schedules[0])]
        names = {name for cell in cells for name in (*cell.models().values(), cell.fluency) if name}
        folders = [path for name in sorted(names) if (path := Path(plan.inputs.model(name).source)).is_absolute()]
        for note in self._executor.check_nodes(folders, uses_gpus=True):
            self._display.note(note)

    def rewrite(self, writings: Sequence[RewritingTask]) -> None:
        """What fails here is left to the launcher, which then has the error to show."""
        self._run(writings, Allocation(1, 0, max(1, self._hardware.cpus)), lambda _: None)

    def score(self, runs: Sequence[Run], preparation: Preparation, placement: Placement) -> None:
        for share in placement.allocations:
            theirs = [run for run in runs if placement.allocation(run.cell.settings) == share]
            self._run([each.task() for each in preparation.scorings(theirs, share.slots)], share, self._display.note)

    def train(self, dispatcher: Dispatcher, placement: Placement) -> None:
        shares, status, executor = placement.allocations, self._status, self._executor
        # The executor has its links only once Ray is up, so both keep them in one dictionary.
        status.links = executor.links = status.links | executor.links
        executor.run(JobSource(dispatcher, dispatcher, shares[0], None), MOST_WAITING * len(shares))

    def close(self) -> None:
        self._executor.close()

    def _run(self, tasks: Sequence[Task], share: Allocation, note: Callable[[str], None]) -> None:
        if tasks:
            queue = TaskQueue(self._logs, self._stop, self._show, note)
            queue.add(sized(task, share) for task in tasks)
            self._executor.run(queue, min(share.slots, MOST_WAITING))
            self._store.refresh()

    def _show(self, line: str | None, change: object = None) -> None:
        if line:
            self._display.show(line, change or line)
            self._status.announce(line)
