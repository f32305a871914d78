"""What a launch works through: the sweep's search if it has one, then its cells."""

from contextlib import suppress
from typing import Any

from asqp.sweep.plan import Plan
from asqp.sweep.schedule import Schedule
from asqp.sweep.search.schedule import STUDIES, SearchSchedule
from asqp.sweep.store import END, Store


class Stages:
    def __init__(self, plan: Plan, store: Store, prune: bool, write: bool = True) -> None:
        """Without `write`, the store is only read."""
        self._store, self._prune, self._write = store, prune, write
        self.search = SearchSchedule(plan, plan.spec.search, store, self._save) if plan.spec.search else None
        self.cells = self._schedule(self.search.sweep_plan() if self.search else plan)

    @property
    def all(self) -> list[Schedule]:
        return [self.search, self.cells] if self.search else [self.cells]

    def end_search(self) -> None:
        if self.search:
            self.cells = self._schedule(self.search.sweep_plan())

    def reached(self) -> dict[str, float]:
        """For each pending training that has a checkpoint at a rung or at its end, the furthest."""
        begun = set(self._store.trainings())
        pending = {run.training_key for schedule in self.all for run in schedule.pending()} & begun
        return {key: min(END, saved[-1]) for key in pending if (saved := self._store.checkpoints(key))}

    def _schedule(self, plan: Plan) -> Schedule:
        return Schedule(plan, self._store.records(run.key for run in plan.runs), self._prune)

    def _save(self, key: str, study: dict[str, Any]) -> None:
        if self._write:
            with suppress(OSError):  # a full disk is for the jobs to report
                self._store.add_document(STUDIES, key, study)
