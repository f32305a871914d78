"""The workers of a launch. Ray is started or joined when there first is work for them."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from asqp.executors.cluster import check_nodes, joined_session, probe_nodes
from asqp.executors.local_ray import Session, local_session
from asqp.hardware import Allocation, Hardware
from asqp.launcher.display import Display
from asqp.launcher.status_file import StatusFile
from asqp.plan.plan import Run
from asqp.plan.preparation import Preparation
from asqp.scheduling.dispatch import Dispatcher
from asqp.scheduling.gpus import check_gpus
from asqp.scheduling.placement import MOST_WAITING, Placement
from asqp.scheduling.preflight import searched_settings
from asqp.scheduling.schedule import Schedule
from asqp.scheduling.stopping import StopRequest
from asqp.store.store import Store
from asqp.tasks.task import TaskContext, Writing


class RayExecutor:
    """`asqp.executors.tune` and `asqp.executors.chores` are imported late: Ray reads its settings at its import."""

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
        self._store, self._hardware, self._address = store, hardware, address
        self._brake, self._display, self._board = brake, display, board
        self._place = TaskContext(workdir=store.workdir, logs=logs, threads=1, gpu=False, deadline=brake.deadline)
        self._stack = ExitStack()
        self._session: Session | None = None

    def join(self, schedules: Sequence[Schedule], placement: Placement | None = None) -> None:
        """Raises `InputError` for a node that lacks something. With a `placement`, the GPUs are tried too."""
        self._connect()
        plan = schedules[-1].plan
        cells = [*(cell.settings for cell in plan.runs_of), *searched_settings(schedules[0])]
        names = {name for cell in cells for name in (cell.backbone, cell.scorer, cell.fluency) if name}
        folders = [path for name in sorted(names) if (path := Path(plan.inputs.model(name).source)).is_absolute()]
        for note in check_nodes(self._place, folders, placement is None or placement.uses_gpus):
            self._display.note(note)
        if placement and placement.uses_gpus:
            self._show("trying the GPUs", "gpus")
            for note in check_gpus(probe_nodes(), schedules, placement, self._store):
                self._display.note(note)

    def rewrite(self, writings: Sequence[Writing]) -> None:
        """What fails here is left to the launcher, which then has the error to show."""
        from asqp.executors.chores import do_all

        share = Allocation(1, 0, max(1, self._hardware.cpus))
        for done, _ in enumerate(do_all(writings, self._place, share, lambda: self._brake.is_on), 1):
            self._show(f"rewriting on the cluster: {done}/{len(writings)} sets", 4 * done // len(writings))
        self._store.refresh()

    def score(self, runs: Sequence[Run], preparation: Preparation, placement: Placement) -> None:
        self._connect()
        from asqp.executors.chores import do_all

        for share in placement.shares:
            theirs = [run for run in runs if placement.share(run.cell.settings) == share]
            scorings, place = preparation.scorings(theirs, share.slots), self._place_for(share)
            done, total = 0, sum(len(scoring.rows) for scoring in scorings)
            if total:
                self._show(f"scoring orders: 0/{total} sentences", 0)
            for scoring, error in do_all(scorings, place, share, lambda: self._brake.is_on):
                if error:  # the runs that need these scores try again themselves
                    log = place.logs / "orders.log"
                    self._display.note(f"Scoring orders with {scoring.scorer} failed: {error}\n  See {log}")
                done += len(scoring.rows)
                self._show(f"scoring orders: {done}/{total} sentences", 4 * done // total)

    def train(self, dispatcher: Dispatcher, placement: Placement) -> None:
        scratch, shares = self._connect().scratch, placement.shares
        from asqp.executors.tune import run_all

        with self._brake.deferring():
            run_all(dispatcher, self._place_for(shares[0]), shares[0], scratch, dispatcher, MOST_WAITING * len(shares))

    def close(self) -> None:
        self._stack.close()

    def _connect(self) -> Session:
        if self._session is None:
            self._show("joining the cluster" if self._address else "starting Ray", "ray")
            with self._brake.deferring():
                if self._address:
                    session = self._stack.enter_context(joined_session(self._address, self._place.logs))
                    marker = self._stack.enter_context(self._store.marked())
                    self._place = self._place.model_copy(update={"marker": marker, "logical_gpus": True})
                else:
                    session = self._stack.enter_context(local_session(self._hardware, self._place.logs))
            self._board.links |= {"ray": session.dashboard, "ray_token_file": session.token_file}
            self._session = session
        return self._session

    def _place_for(self, share: Allocation) -> TaskContext:
        return self._place.model_copy(update={"threads": share.cpu, "gpu": bool(share.gpu)})

    def _show(self, line: str, change: object) -> None:
        self._display.show(line, change)
        self._board.announce(line)
