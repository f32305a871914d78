"""Dropping checkpoints and weights as soon as no run needs them."""

from collections.abc import Iterable

from asqp.sweep.plan import Run
from asqp.sweep.schedule import Schedule
from asqp.sweep.store import END, Store


class Retention:
    def __init__(self, schedule: Schedule, store: Store) -> None:
        self._schedule, self._store = schedule, store
        self._applied: dict[str, object] = {}
        self._earlier = {run for run in schedule.plan.runs if schedule.status(run) == "finished"}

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
                or (spec.keep_weights == "best" and not all(map(self._replaced, sharing)))
            )
            if self._applied.get(training) != (state := (needed, keep, len(unfinished))):
                self._applied[training] = state
                usable = [share for share in self._store.checkpoints(training) if share <= needed]
                self._store.drop_checkpoints(training, below=max(usable, default=0.0) if unfinished else END)
                if not unfinished:
                    self._store.drop_step_checkpoints(training)
                self._store.keep_weights(training, spec.name, keep)

    def _replaced(self, run: Run) -> bool:
        """An earlier launch's weights give way only to weights that exist: under fewer seeds, another cell may lead."""
        if (leader := self._schedule.beaten_by(run.cell)) is None:
            return False
        theirs = (self._store.checkpoint(other.training_key, END) for other in self._schedule.plan.runs_of[leader])
        return run not in self._earlier or any(path.exists() for path in theirs)
