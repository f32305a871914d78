"""Dropping checkpoints and weights as soon as no run needs them."""

from collections.abc import Iterable

from asqp.sweep.plan import Run
from asqp.sweep.schedule import Schedule
from asqp.sweep.store import END, Store


class Retention:
    def __init__(self, schedule: Schedule, store: Store) -> None:
        self._schedule, self._store = schedule, store
        self._applied: dict[str, object] = {}

    def review(self, runs: Iterable[Run]) -> None:
        schedule, spec = self._schedule, self._schedule.plan.spec
        for training in {run.training_key for run in runs} - schedule.busy:
            sharing = schedule.sharing[training]
            # A failed run is tried again by the next launch, so it keeps its place too.
            unfinished = [run for run in sharing if schedule.status(run) in ("pending", "failed")]
            needed = min((max(schedule.records[run.key].scores, default=0.0) for run in unfinished), default=END)
            keep = (
                bool(unfinished)
                or spec.keep_weights == "all"
                or (spec.keep_weights == "best" and any(schedule.may_be_best(run.cell) for run in sharing))
            )
            if self._applied.get(training) != (state := (needed, keep, len(unfinished))):
                self._applied[training] = state
                self._store.drop_checkpoints(training, below=needed)
                self._store.keep_weights(training, spec.name, keep)
