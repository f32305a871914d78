"""The checks that come before anything trains: models, resources and disk."""

from asqp.errors import InputError
from asqp.rewrite.perplexity import check_judge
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
    for name in {cell.settings.fluency for cell in plan.runs_of} - {None}:
        with plan.inputs.blaming("fluency", name):
            check_judge(plan.inputs.model(str(name), "fluency"))
    return sizes


def preflight(schedule: Schedule, store: Store, hardware: Hardware) -> Share:
    sizes = model_sizes(schedule.plan)
    share = share_for(schedule.plan.spec, hardware, len(schedule.plan.runs), max(sizes.values()))
    largest = max(sizes, key=sizes.__getitem__)
    if not share.gpu and 4 * sizes[largest] > hardware.memory:
        raise InputError(
            f"{largest} takes about {4 * sizes[largest] / 1e9:.0f} GB without a GPU, and this machine has "
            f"{hardware.memory / 1e9:.0f} GB of memory. Use a machine with a GPU, or a smaller model."
        )
    check_disk(store.workdir, disk_needed(schedule, store, sizes, share.slots))
    return share


def disk_needed(schedule: Schedule, store: Store, sizes: dict[str, int], slots: int) -> float:
    """About how many more bytes the sweep holds at its peak: one bracket paused, and the weights it keeps."""
    spec = schedule.plan.spec
    weights: dict[Cell, float] = {}  # of a cell's runs that have nothing on disk yet
    largest = 0.0
    for run in schedule.pending():
        settings = run.cell.settings
        adapters = (
            schedule.plan.inputs.model(settings.backbone).adapter_parameters(settings.lora) if settings.lora else 0
        )
        size = 4 * (adapters or sizes[settings.backbone])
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
