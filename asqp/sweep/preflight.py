"""The checks that come before anything trains: models, resources and disk."""

from asqp.sweep.grid import Cell
from asqp.sweep.hardware import Hardware, Share, check_disk, share_for
from asqp.sweep.plan import Plan
from asqp.sweep.pruning import strata
from asqp.sweep.schedule import Schedule
from asqp.sweep.store import Store


def model_sizes(plan: Plan) -> dict[str, int]:
    """The number of weights of each backbone and scorer. Raises `InputError` for one that is missing."""
    sizes = {}
    for cell in plan.runs_of:
        for setting in ("backbone", "scorer"):
            if (name := getattr(cell.settings, setting)) and name not in sizes:
                model = plan.inputs.model(name, setting)
                with plan.inputs.blaming(setting, name):
                    sizes[name] = model.parameters()
    return sizes


def preflight(schedule: Schedule, store: Store, hardware: Hardware) -> Share:
    sizes = model_sizes(schedule.plan)
    share = share_for(schedule.plan.spec, hardware, len(schedule.plan.runs), max(sizes.values()))
    check_disk(store.workdir, disk_needed(schedule, store, sizes, share.slots))
    return share


def disk_needed(schedule: Schedule, store: Store, sizes: dict[str, int], slots: int) -> float:
    """About how many more bytes the sweep holds at its peak: one bracket paused, and the weights it keeps."""
    spec = schedule.plan.spec
    weights: dict[Cell, float] = {}  # of a cell's runs that have nothing on disk yet
    largest = 0.0
    for run in schedule.pending():
        settings = run.cell.settings
        size = 4 * sizes[settings.backbone] * min(1, settings.lora / 256 or 1)
        largest = max(largest, size)
        if not store.checkpoints(run.training_key):
            weights[run.cell] = weights.get(run.cell, 0) + size

    paused = 0.0
    if spec.prune.rungs:  # with the optimiser's two moments
        waiting = [sum(weights.get(cell, 0) for cell in group if not cell.protected) for group in schedule.brackets]
        paused = 3 * max(waiting)
    kept = {
        "none": 0.0,
        "all": sum(weights.values()),
        "best": sum(max(map(weights.__getitem__, stratum)) for stratum in strata(weights, spec.prune.within)),
    }
    running = largest * (1 + 3 * len(spec.prune.rungs)) * min(slots, len(weights))
    return paused + kept[spec.keep_weights] + running
