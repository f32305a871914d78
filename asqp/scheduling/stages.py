"""What a launch works through: the sweep's search if it has one, then its cells."""

from contextlib import suppress
from dataclasses import replace
from itertools import product
from typing import Any

from asqp.config.settings import ABOUT
from asqp.plan.plan import Plan
from asqp.scheduling.schedule import Schedule
from asqp.scheduling.search.schedule import STUDIES, SearchSchedule
from asqp.scheduling.search.studies import trial_cell, trial_runs
from asqp.store.store import END, Store

_BEAR_ON_REWRITES = {name for name, about in ABOUT.items() if about.stage == "data"}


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

    def notes(self) -> list[str]:
        idle = self.search.idle_ranges() if self.search else []
        place = self.cells.plan.spec.places.get("search")
        return [f"{place}: {name} has no effect on any cell, so it is not searched." for name in idle]

    def widest_plan(self) -> Plan:
        """The sweep, with runs that between them need every rewrite that its trials may."""
        plan, search = replace(self.cells.plan, runs_of=dict(self.cells.plan.runs_of)), self.search
        if not (search and search.pending()):
            return plan
        for study in search.studies:
            ranges = {name: allowed for name, allowed in study.ranges.items() if name in _BEAR_ON_REWRITES}
            for values in product(*(allowed.values for allowed in ranges.values())):
                cell = trial_cell(plan, study, dict(zip(ranges, values, strict=True)))
                plan.runs_of[cell] = trial_runs(plan, cell, search.search)
        return plan

    def reached(self) -> dict[str, float]:
        """For each pending training that has checkpoints, the share of it that need not be done again."""
        begun, reached = set(self._store.trainings()), {}
        for schedule in self.all:
            for run in schedule.pending():
                for key in begun.intersection(run.trainings):
                    if saved := self._store.checkpoints(key):
                        # Final weights cannot be scored at a rung.
                        lacking = set(schedule.rungs_of(run.cell)) - schedule.records[run.key].scores.keys()
                        is_behind = saved[-1] == END and key in run.models
                        reached[key] = saved[-1] - (max(lacking, default=0) if is_behind else 0)
        return reached

    def _schedule(self, plan: Plan) -> Schedule:
        records = self._store.records(run.key for run in plan.runs)
        for run in plan.runs if self._store.damaged and self._prune else ():
            # Without that score its cell would leave the ranking, so the run is pending until it has it again.
            if self._store.damaged_rungs(run.key).intersection(plan.rungs_of(run.cell)):
                records[run.key].final = None
        return Schedule(plan, records, self._prune)

    def _save(self, key: str, study: dict[str, Any]) -> None:
        if self._write:
            with suppress(OSError):  # a full disk is for the tasks to report
                self._store.add_document(STUDIES, key, study)
