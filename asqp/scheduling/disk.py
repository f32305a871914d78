"""How much disk a schedule's checkpoints and kept weights take at their peak."""

from statistics import fmean

from asqp.plan.costs import Costs
from asqp.plan.grid import Cell
from asqp.scheduling.schedule import Schedule
from asqp.store.store import Store

#: A checkpoint has the optimiser's two moments beside the weights.
_CHECKPOINT = 3
#: While brackets wait for their slowest runs, each of many workers leaves about so many later runs at a rung.
_PAUSED_PER_WORKER = 3


def disk_peak(schedule: Schedule, store: Store, slots: int) -> float:
    """In bytes, beyond what is there. Weights pile up as the sweep goes on, and checkpoints come and go."""
    costs, begun = Costs(schedule.plan.inputs), set(store.trainings())
    trainings: dict[str, float] = {}
    #: Of a cell's runs that have nothing on disk yet.
    weights: dict[Cell, list[float]] = {}
    for run in schedule.pending():
        for key in (key for key in run.trainings if key not in trainings):
            trainings[key] = size = costs.of(run.cell.settings).weights
            if not (key in begun and store.checkpoints(key)):
                weights.setdefault(run.cell, []).append(size)

    keep, kept, peak = schedule.plan.spec.keep_weights, 0.0, 0.0
    stratum_of = {cell: index for index, stratum in enumerate(schedule.strata) for cell in stratum}
    leaders: dict[int, float] = {}
    # A run that trains has its last epoch on disk, and now and then the next one beside it.
    running = 1.5 * sum(sorted(trainings.values(), reverse=True)[:slots])
    left = sum(map(sum, weights.values()))
    groups = [cells for group in schedule.brackets if (cells := [cell for cell in group if cell in weights])]
    for cells in sorted(groups, key=lambda cells: -max(costs.of(cell.settings).train for cell in cells)):
        sizes = [size for cell in cells for size in weights[cell]]
        # A protected cell trains straight through, unless it is a search's trial.
        pausing = [cell for cell in cells if not cell.protected or schedule.plan.runs_of[cell][0].dev_only]
        paused = [size for cell in pausing for size in weights[cell] if schedule.prune.rungs]
        if paused:
            others = (slots - 1) * (1 + _PAUSED_PER_WORKER * slots / (slots + len(sizes)))
            peak = max(peak, kept + _CHECKPOINT * min(sum(paused) + others * fmean(sizes), left + running / 3))
        left -= sum(sizes)
        if keep == "all":
            kept += sum(sizes)
        elif keep == "best":
            before = leaders.get(stratum := stratum_of[cells[0]], 0)
            leaders[stratum] = max(before, *(sum(weights[cell]) for cell in cells))
            kept += leaders[stratum] - before
    return max(peak, kept + _CHECKPOINT * running)
