"""`prune.by: updates`: where the rungs of cells of different length lie."""

from collections import defaultdict
from collections.abc import Iterable

from asqp.config.spec import Prune
from asqp.plan.grid import Cell
from asqp.plan.inputs import Inputs
from asqp.registry import METHODS


def own_rungs(cells: Iterable[Cell], prune: Prune, inputs: Inputs) -> dict[Cell, tuple[float, ...]]:
    """A rung is a share of the stratum's shortest training. This gives those updates as shares of each cell's own.

    Rewrites and model-labelled sentences are not counted, since they are unknown when a sweep is planned.
    """
    strata: dict[object, dict[Cell, int]] = defaultdict(dict)
    for cell in cells if prune.by == "updates" else ():
        settings, effective = cell.settings, cell.settings.effective()
        if "steps" in effective or {"epochs", "batch_size"} <= effective.keys():
            sentences = max(1, round(settings.fraction * len(inputs.dataset(settings.dataset).train)))
            planned = METHODS[settings.method].planned_updates(settings, sentences)
            strata[*map(effective.get, prune.within)][cell] = planned
    rungs: dict[Cell, tuple[float, ...]] = {}
    for updates in strata.values():
        least = min(updates.values())
        rungs |= {cell: tuple(float(f"{r * least / own:.12g}") for r in prune.rungs) for cell, own in updates.items()}
    return rungs
