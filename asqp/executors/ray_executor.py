"""Running tasks on Ray, which is started or joined when there first is work for it."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path

from asqp.executors.cluster import check_nodes, joined_session, probe_nodes
from asqp.executors.executor import Executor, TaskSource
from asqp.executors.local_ray import Session, local_session
from asqp.scheduling.gpus import Probe


class RayExecutor(Executor):
    def run(self, source: TaskSource, waiting: int) -> None:
        scratch = self._session.scratch
        from asqp.executors.tune import run_trials  # only now, since Ray reads its settings when it is imported

        with self._stop.deferring():
            run_trials(source, self._context, scratch, waiting)

    def check_nodes(self, folders: Sequence[Path], uses_gpus: bool) -> list[str]:
        return check_nodes(self._context, folders, uses_gpus) if self._address and self._session else []

    def probe_gpus(self) -> Mapping[str, Probe]:
        return probe_nodes() if self._address and self._session else super().probe_gpus()

    def close(self) -> None:
        self._stack.close()

    @cached_property
    def _stack(self) -> ExitStack:
        return ExitStack()

    @cached_property
    def _session(self) -> Session:
        self._show("joining the cluster" if self._address else "starting Ray")
        with self._stop.deferring():
            if self._address:
                session = self._stack.enter_context(joined_session(self._address, self._context.logs))
                marker = self._stack.enter_context(self._context.store.marked())
                self._context = self._context.model_copy(update={"marker": Path(marker.name), "logical_gpus": True})
            else:
                session = self._stack.enter_context(local_session(self._hardware, self._context.logs))
        self.links |= {"ray": session.dashboard, "ray_token_file": session.token_file}
        return session
