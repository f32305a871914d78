"""`--dry-run`: the plan, and how much of it the work directory already has."""

from collections import Counter
from collections.abc import Callable
from typing import Any

from asqp.addresses import Workdir
from asqp.durations import duration
from asqp.errors import InputError, printable
from asqp.hardware import Hardware
from asqp.labelling.api import LabellingCost
from asqp.launcher.recording import with_launch
from asqp.model.locate import HubUnreachable
from asqp.plan.costs import Costs
from asqp.plan.labellers import Labellers
from asqp.plan.origins import origins_of
from asqp.plan.plan import Plan, Run, fitted
from asqp.plan.rewrites import Rewrites
from asqp.rewrite.api.fetch import Cost
from asqp.scheduling.forecast import Forecast
from asqp.scheduling.preflight import check_room, model_sizes, peak_disk, placement_for, searched_settings
from asqp.scheduling.restoration import lost_runs
from asqp.scheduling.schedule import Schedule
from asqp.scheduling.stages import Stages
from asqp.scheduling.throughput import Throughput
from asqp.store import open_store
from asqp.store.history import read_history
from asqp.store.store import END, Store

#: Why a run is left to do.
REASONS = {
    "new": "not begun",
    "untuned": "waiting for the search",
    "resumes": "going on from a checkpoint",
    "evaluation": "only scored, on weights that are kept",
    "shared": "only scored, on another run's training",
    "again": "trained again, for a checkpoint or weights that were not kept",
}


def preview(
    plan: Plan, workdir: Workdir, hardware: Hardware, prune: bool, note: Callable[[str], None]
) -> dict[str, Any]:
    """A plan may be meant for another machine, so what only this one lacks is a note and no error."""
    (store := open_store(workdir)).survey()
    stages = Stages(fitted(plan, workdir), store, prune, write=False)
    schedule, plan = stages.cells, stages.cells.plan
    for message in stages.notes():
        note(message)
    tally, reasons = schedule.tally(), _reasons(stages, store)
    return {
        "name": plan.spec.name,
        "profile": plan.file.profile,
        "cells": len(plan.runs_of),
        "runs": len(plan.runs),
        "to_run": len(schedule.pending()),
        "finished": tally["finished"],
        "pruned": tally["pruned"],
        "reasons": dict(Counter(reasons.values())),
        "restores": _restores(stages, store),
        "search": _search(stages),
        "estimate": _estimate(stages, store, hardware, note) if any(each.pending() for each in stages.all) else None,
        "teacher_requests": Rewrites(stages.widest_plan(), store.workdir).cost()._asdict(),
        "labeller_requests": Labellers(plan.inputs, store)
        .cost(r for each in stages.all for r in each.pending())
        ._asdict(),
        "seeds": list(plan.spec.seeds),
        "folds": plan.spec.folds,
        "strata": len(schedule.strata),
        "rungs": list(schedule.prune.rungs),
        "plan": [
            {
                "label": plan.labels[cell],
                "settings": cell.settings.effective(),
                "baseline": cell.baseline,
                "protected": cell.protected,
                "left_out": cell.left_out,
                "runs": [
                    run.position | {"key": run.key, "status": schedule.status(run), "reason": reasons.get(run)}
                    for run in runs
                ],
            }
            for cell, runs in plan.runs_of.items()
        ],
    }


def _reasons(stages: Stages, store: Store) -> dict[Run, str]:
    schedule: Schedule = stages.cells
    if stages.search and stages.search.pending():
        return dict.fromkeys(schedule.pending(), "untuned")
    reasons, begun, planned = {}, set(store.trainings()), set[str]()
    for run in schedule.pending():
        # Of an ensemble, the member that has most left to do.
        key = min(run.models, key=lambda key: (key in planned, key in begun and store.has_weights(key), key in begun))
        saved = store.checkpoints(key) if key in begun else []
        # Final weights cannot be scored at a rung.
        scored = set(schedule.rungs_of(run.cell)) <= schedule.records[run.key].scores.keys()
        if key in planned:
            reasons[run] = "shared"
        elif END in saved and scored:
            reasons[run] = "evaluation"
        elif key in begun and (set(saved) - {END} or store.step_checkpoints(key)):
            reasons[run] = "resumes"
        else:
            reasons[run] = "again" if key in begun or schedule.records[run.key].scores else "new"
        planned.update(run.trainings)
    return reasons


def _restores(stages: Stages, store: Store) -> list[str]:
    """The best runs whose weights are gone. While runs are left, it is not known which are the best."""
    if any(schedule.pending() for schedule in stages.all):
        return []
    plan = stages.cells.plan
    datasets = origins_of(plan, set(), [])["datasets"]
    runs = lost_runs(plan, with_launch(read_history(store, plan.spec.name), stages.all, datasets, 0), store)
    return [f"{plan.labels[run.cell]} {run.tag}" for run in runs]


def _search(stages: Stages) -> dict[str, int] | None:
    if (search := stages.search) is None:
        return None
    unproposed = sum(map(search.unproposed, search.studies))
    return {
        "studies": len(search.studies),
        "trials": len(search.plan.runs_of) + unproposed,
        "to_run": len({run.cell for run in search.pending()}) + unproposed,
    }


def _estimate(stages: Stages, store: Store, hardware: Hardware, note: Callable[[str], None]) -> dict[str, Any] | None:
    plan = stages.cells.plan
    try:
        model_sizes(plan, searched_settings(stages.all[0]))
    except HubUnreachable as error:
        note(f"This would not run here: {error} If it is decoder-only, its defaults are missing from this plan.")
        return None
    placement = None
    try:
        placement = placement_for(stages.all, hardware)
        check_room(stages.all, store, placement)
    except InputError as error:
        note(f"This would not run here: {error}")
    if placement is None:
        return None
    throughput, local = Throughput(store), not hardware.nodes
    forecast = Forecast(Costs(plan.inputs, plan.spec.engine), placement, throughput, probe=local)
    basis = "jobs" if all(map(throughput.is_measured, placement.allocations)) else "reference"
    if basis == "reference" and local and not any(each.gpu for each in placement.allocations):
        basis = "processor"
    return {
        "hours": forecast.seconds_left(stages.all, stages.reached(), launch=True) / 3600,
        "disk_bytes": round(peak_disk(stages.all, store, placement)),
        "basis": basis,
        "at_a_time": [{"runs": each.slots, "cpu": each.cpu, "gpu": each.gpu} for each in placement.allocations],
    }


_BASES = {
    "jobs": "at the speed of earlier runs in this work directory",
    "processor": "at this processor's speed in a matrix product",
    "reference": "a guess, since nothing has trained on this hardware: launch with --time-budget 10m to measure it",
}


def preview_text(described: dict[str, Any]) -> str:
    lines, width = [], max(len(cell["label"]) for cell in described["plan"])
    for cell in described["plan"]:
        statuses = Counter(
            run["status"] + f" ({run['reason']})" * (run.get("reason") not in (None, "new", "untuned"))
            for run in cell["runs"]
        )
        mark = " (baseline)" if cell["baseline"] else " (never pruned)" if cell["protected"] else ""
        mark += " (left out by --only)" * cell.get("left_out", False)
        lines.append(f"{cell['label']:{width}}  {', '.join(f'{n} {status}' for status, n in statuses.items())}{mark}")
    rungs = " and ".join(f"{rung:.0%}" for rung in described["rungs"])
    lines += [
        "",
        "{name}, profile {profile}: {cells} cells, {runs} runs, {to_run} to run.".format(**described),
        f"Seeds: {', '.join(map(str, described['seeds']))}. "
        + f"Folds: {described.get('folds')}. " * bool(described.get("folds"))
        + (f"Pruning after {rungs} of training; strata: {described['strata']}." if rungs else "No pruning."),
    ]
    if described["finished"] or described["pruned"]:
        lines.append("Reused: {finished} finished, {pruned} pruned.".format(**described))
    if search := described.get("search"):
        lines.append("Search: {studies} studies, {trials} trials, {to_run} to run.".format(**search))
    if reasons := described.get("reasons"):
        lines.append(f"Left: {'; '.join(f'{count} {REASONS[reason]}' for reason, count in reasons.items())}.")
    if restores := described.get("restores"):
        lines.append(f"Trained again, as the best run whose weights are gone: {'; '.join(restores)}.")
    if estimate := described.get("estimate"):
        lines.append(f"Time: about {duration(3600 * estimate['hours'])}, {_BASES[estimate['basis']]}.")
        lines.append(f"Disk: about {estimate['disk_bytes'] / 1e9:.1f} GB more at the peak.")
    if (cost := Cost(**described["teacher_requests"])).requests:
        lines.append(f"Rewrites: {cost}.")
    if (labelling := described.get("labeller_requests")) and labelling["requests"]:
        lines.append(f"Labels: {LabellingCost(**labelling)}.")
    return "\n".join(map(printable, lines))
