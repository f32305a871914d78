"""Dropping checkpoints and weights as soon as no run needs them."""

from collections.abc import Container, Iterable
from statistics import fmean

from asqp.plan.grid import Cell
from asqp.plan.plan import Run
from asqp.scheduling.schedule import Schedule
from asqp.store.history import History, RecordedCell, by_seed, identity_of
from asqp.store.store import END, Store


class Retention:
    def __init__(
        self, schedule: Schedule, store: Store, history: History | None = None, in_use: Container[str] = ()
    ) -> None:
        """`history` is the sweep's at the start of this launch. `in_use` are the members that are training."""
        self._schedule, self._store, self._in_use = schedule, store, in_use
        self._history = history or History(name=schedule.plan.spec.name)
        self._applied: dict[str, object] = {}
        self._earlier = {run for run in schedule.plan.runs if schedule.status(run) == "finished"}
        self._recorded = {identity_of(cell.settings): cell for cell in self._history.cells if not cell.outdated}
        #: For each training whose weights an earlier launch kept, the cells that it is known to have kept them for.
        self._kept_for: dict[str, list[RecordedCell]] = {
            training: [] for training in store.trainings() if history and history.name in store.claims(training)
        }
        for cell in self._history.cells:
            for training in (training for run in cell.finished for training in run.models):
                self._kept_for.get(training, []).append(cell)

    def review(self, runs: Iterable[Run]) -> None:
        schedule, spec = self._schedule, self._schedule.plan.spec
        for training in {training for run in runs for training in run.trainings}:
            sharing = schedule.users[training]
            if training in self._in_use or any(run.training_key in schedule.busy for run in sharing):
                continue
            # A failed run is tried again by the next launch, so it keeps its place too.
            unfinished = [run for run in sharing if schedule.status(run) in ("pending", "failed")]
            # A model that only labels for a run is not at that run's rungs.
            reached = (schedule.records[run.key].scores if training in run.models else () for run in unfinished)
            needed = min((max(rungs, default=0.0) for rungs in reached), default=END)
            only_labels = not any(training in run.models for run in sharing)  # and so is ranked against nothing
            keep = (
                bool(unfinished)
                or spec.keep_weights == "all"
                or (
                    spec.keep_weights == "best"
                    and any(training in run.models and not self._replaced(run) for run in sharing)
                )
                or (training in self._kept_for and (spec.keep_weights == "none" or only_labels))
            )
            if self._applied.get(training) != (state := (needed, keep, len(unfinished))):
                self._applied[training] = state
                usable = [share for share in self._store.checkpoints(training) if share <= needed]
                self._store.drop_checkpoints(training, below=max(usable, default=0.0) if unfinished else END)
                # A run that had finished and has no weights may be halfway through training again for them.
                if not unfinished and (self._store.has_weights(training) or not self._earlier.issuperset(sharing)):
                    self._store.drop_step_checkpoints(training)
                self._store.keep_weights(training, spec.name, keep)

    def _replaced(self, run: Run) -> bool:
        """An earlier launch's weights give way only to weights that exist, and that are better over all launches."""
        if (leader := self._schedule.beaten_by(run.cell)) is None:
            return False
        own = self._recorded.get(identity_of(run.cell.settings.effective()))
        trainings = {*run.models, *(training for each in (own.runs if own else ()) for training in each.models)}
        holders = [cell for training in trainings for cell in self._kept_for.get(training, ())]
        if not (holders or run in self._earlier or self._kept_for.keys() & run.models):
            return True
        exists = any(all(map(self._store.has_weights, other.models)) for other in self._schedule.plan.runs_of[leader])
        return exists and all(self._is_better(leader, cell, run.cell if cell is own else None) for cell in holders)

    def _is_better(self, leader: Cell, recorded: RecordedCell, planned: Cell | None) -> bool:
        """On at least the seeds and the dev sentences of `recorded`. `planned` is that cell in this launch's plan."""
        settings, size = leader.settings.effective(), self._history.dev_sentences
        ours, theirs = self._scores(self._recorded.get(identity_of(settings)), leader), self._scores(recorded, planned)
        if recorded.outdated:  # its scores are of other dev or test sentences, so this launch's ranking stands
            return ours.keys() >= theirs.keys()
        comparable = settings["dataset"] == recorded.settings["dataset"] and size(settings) >= size(recorded.settings)
        return comparable and ours.keys() >= theirs.keys() and fmean(ours.values()) >= fmean(theirs.values())

    def _scores(self, recorded: RecordedCell | None, cell: Cell | None) -> dict[int, float]:
        """Dev F1 by seed, from earlier launches and from this one."""
        runs = self._schedule.plan.runs_of[cell] if cell else []
        finals = by_seed((run.seed, self._schedule.records[run.key].final) for run in runs)
        return (recorded.scores if recorded else {}) | finals
