"""Adding a launch to its sweep's history."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

from pydantic import ValidationError

from asqp.config.plugins import plugins_of
from asqp.config.settings import Settings
from asqp.errors import InputError
from asqp.plan.keys import keys_for, without_test_on
from asqp.plan.plan import Plan
from asqp.scheduling.schedule import Schedule
from asqp.store.history import History, RecordedCell, RecordedRun, identity_of
from asqp.store.store import UNTUNED


def with_launch(
    earlier: History | None, schedules: Sequence[Schedule], datasets: dict[str, Any], launched: float
) -> History:
    """The last of `schedules` is the sweep's own, and the others add unfinished trainings."""
    schedule = schedules[-1]
    earlier = earlier or History(name=schedule.plan.spec.name)
    left = {
        training
        for each in schedules
        for run in each.plan.runs
        for training in run.trainings
        if each.status(run) in ("pending", "failed") and not run.training_key.startswith(UNTUNED)
    }
    searching = any(run.key.startswith(UNTUNED) for run in schedule.plan.runs)
    return History(
        name=earlier.name,
        launched=launched,
        cells=_merged([] if searching else _cells_of(schedule), earlier.cells, schedule.plan),
        datasets=earlier.datasets | datasets,
        unfinished=sorted(left),
        searching=searching,
    )


def _cells_of(schedule: Schedule) -> Iterable[RecordedCell]:
    for cell, runs in schedule.plan.runs_of.items():
        recorded = [
            RecordedRun(
                seed=run.seed,
                fold=run.fold,
                key=run.key,
                training_key=run.training_key,
                members=list(run.members) * cell.settings.is_vote,
                labellers=list(run.members) * cell.settings.teaches_itself,
                status=schedule.status(run),
                dev_f1=schedule.records[run.key].final,
            )
            for run in runs
        ]
        own: dict[str, Any] = _origins(cell.settings, schedule.plan) | {"name": cell.label and cell.label.name}
        yield RecordedCell(settings=cell.settings.effective(), runs=recorded, **own)


def _origins(settings: Settings, plan: Plan) -> dict[str, Any]:
    """Where the cell's backbone and plugins are now."""
    model = plan.inputs.model(settings.backbone) if "backbone" in settings.models() else None
    return {
        "backbone": model and {"source": model.source, "identity": model.identity},
        "plugins": {
            setting: {"name": plugin.name, "identity": plugin.identity}
            for setting, plugin in plugins_of(settings).items()
        },
    }


def _merged(cells: Iterable[RecordedCell], earlier: Iterable[RecordedCell], plan: Plan) -> list[RecordedCell]:
    """An earlier cell keeps its finished runs, and joins the cell that has its inputs, under whichever names."""
    current, outdated = {identity_of(cell.settings): cell for cell in cells}, []
    planned = {without_test_on(run.key): cell for cell in current.values() for run in cell.runs}
    datasets = {cell.settings.dataset for cell in plan.runs_of}
    for cell in earlier:
        if not (runs := [run.model_copy(update={"planned": False}) for run in cell.finished]):
            continue
        cell = cell.model_copy(update={"runs": runs, "concluded": cell.is_through})
        same = next(filter(None, (planned.get(without_test_on(run.key)) for run in runs)), None)
        if same is None:
            if cell.settings["dataset"] in datasets:  # another dataset is not read for this
                cell = _checked(cell, plan)
            if cell.outdated:
                outdated.append(cell)
                continue
            same = current.setdefault(identity_of(cell.settings), cell)
        if same is not cell:
            known = {run.tag for run in same.runs}
            same.runs += [run for run in runs if run.tag not in known]
            same.concluded |= cell.concluded
    return [*current.values(), *outdated]


def _checked(cell: RecordedCell, plan: Plan) -> RecordedCell:
    """Marked as outdated if its inputs give other keys today, and otherwise with the places where those are now."""
    run = cell.runs[0]
    with suppress(InputError, ValidationError):  # its backbone, its teacher's file or its plugin is gone
        settings = Settings(**cell.settings)
        keys = keys_for(settings, (run.seed,), plan.inputs, run.fold) if run.fold in plan.inputs.folds else []
        if [(training, without_test_on(key)) for training, key in keys] == [
            (run.training_key, without_test_on(run.key))
        ]:
            return cell.model_copy(update={"outdated": False, **_origins(settings, plan)})
    return cell.model_copy(update={"outdated": True})
