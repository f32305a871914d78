"""`--dry-run`: the plan, and how much of it the work directory already has."""

from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

from asqp.errors import InputError, printable
from asqp.model.locate import HubUnreachable
from asqp.rewrite.api.fetch import Cost
from asqp.sweep.hardware import Hardware
from asqp.sweep.plan import Plan, fitted
from asqp.sweep.preflight import model_sizes, preflight
from asqp.sweep.pruning import strata
from asqp.sweep.rewrites import Rewrites
from asqp.sweep.schedule import Schedule
from asqp.sweep.store import Store


def preview(plan: Plan, workdir: Path, hardware: Hardware, prune: bool, note: Callable[[str], None]) -> dict[str, Any]:
    """A plan may be meant for another machine, so what only this one lacks is a note and no error."""
    store, plan = Store(workdir), fitted(plan, workdir)
    schedule = Schedule(plan, store.records(run.key for run in plan.runs), prune)
    tally = schedule.tally()
    if tally["pending"]:
        try:
            model_sizes(plan)
        except HubUnreachable as error:
            note(f"This would not run here: {error} If it is decoder-only, its defaults are missing from this plan.")
        else:
            try:
                preflight(schedule, store, hardware)
            except InputError as error:
                note(f"This would not run here: {error}")
    return {
        "name": plan.spec.name,
        "profile": plan.file.profile,
        "cells": len(plan.runs_of),
        "runs": len(plan.runs),
        "to_run": tally["pending"],
        "finished": tally["finished"],
        "pruned": tally["pruned"],
        "teacher_requests": Rewrites(plan, store.workdir).cost()._asdict(),
        "seeds": list(plan.spec.seeds),
        "strata": len(strata(plan.runs_of, plan.spec.prune.within)),
        "rungs": list(schedule.prune.rungs),
        "plan": [
            {
                "label": plan.labels[cell],
                "settings": cell.settings.effective(),
                "baseline": cell.baseline,
                "protected": cell.protected,
                "runs": [{"seed": run.seed, "key": run.key, "status": schedule.status(run)} for run in runs],
            }
            for cell, runs in plan.runs_of.items()
        ],
    }


def preview_text(described: dict[str, Any]) -> str:
    lines, width = [], max(len(cell["label"]) for cell in described["plan"])
    for cell in described["plan"]:
        statuses = Counter(run["status"] for run in cell["runs"])
        mark = " (baseline)" if cell["baseline"] else " (never pruned)" if cell["protected"] else ""
        lines.append(f"{cell['label']:{width}}  {', '.join(f'{n} {status}' for status, n in statuses.items())}{mark}")
    rungs = " and ".join(f"{rung:.0%}" for rung in described["rungs"])
    lines += [
        "",
        "{name}, profile {profile}: {cells} cells, {runs} runs, {to_run} to run.".format(**described),
        f"Seeds: {', '.join(map(str, described['seeds']))}. "
        + (f"Pruning after {rungs} of training; strata: {described['strata']}." if rungs else "No pruning."),
    ]
    if (cost := Cost(**described["teacher_requests"])).requests:
        lines.append(f"Rewrites: {cost}.")
    return "\n".join(map(printable, lines))
