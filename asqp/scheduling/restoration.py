"""Training the best run again when its weights are gone or damaged, so that it can be exported."""

from collections.abc import Container, Hashable
from dataclasses import replace

from asqp.config.spec import Prune
from asqp.plan.plan import Plan, Run, Segment
from asqp.scheduling.schedule import Schedule
from asqp.store.best import best_run
from asqp.store.checksums import is_whole_checkpoint
from asqp.store.history import History, RecordedCell
from asqp.store.store import END, Record, Store


def lost_runs(plan: Plan, history: History, store: Store) -> list[Run]:
    """For each dataset, the best run if the plan has it and the store lacks its weights.

    Under `--only` it is the best of that part, which `asqp export --where` can then take.
    """
    if plan.spec.keep_weights == "none":
        return []
    runs, datasets = {run.key: run for run in plan.runs}, dict.fromkeys(cell.settings.dataset for cell in plan.runs_of)
    chosen = {run.key for run in plan.runs if not run.cell.left_out}

    def is_chosen(cell: RecordedCell) -> bool:
        return not plan.file.only or any(run.key in chosen for run in cell.runs)

    found = (best_run(history, store, name, among=is_chosen) for name in datasets)
    best = [runs[each.run.key] for each in found if each and each.run.planned]
    return [run for run in best if not all(is_whole_checkpoint(store.checkpoint(key, END)) for key in run.models)]


class Restoration(Schedule):
    """Its runs have finished already. They keep their scores, their logs and their places in the ranking."""

    def __init__(self, sweep: Plan, runs: list[Run]) -> None:
        spec = replace(sweep.spec, prune=Prune(), keep_weights="all")
        plan, labels = Plan(replace(sweep.file, spec=spec), sweep.inputs, {}), {}
        for run in runs:
            cell = replace(run.cell, twin=None)
            plan.runs_of[cell], labels[cell] = [replace(run, cell=cell)], sweep.labels[run.cell]
        plan.labels.update(labels)
        super().__init__(plan, {run.key: Record() for run in runs})

    def take(self, lanes: Container[Hashable] | None = None) -> Segment | None:
        segment = super().take(lanes)
        return segment and replace(segment, repeat=True)
