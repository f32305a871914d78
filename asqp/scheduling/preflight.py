"""The checks that come before anything trains: models, resources and disk."""

from collections.abc import Sequence

from asqp.config.settings import PROMPT, Settings, is_option
from asqp.errors import InputError
from asqp.hardware import Hardware, check_disk
from asqp.plan.plan import Plan
from asqp.registry import METHODS
from asqp.rewrite.perplexity import check_judge
from asqp.scheduling.disk import disk_peak
from asqp.scheduling.placement import Placement
from asqp.scheduling.schedule import Schedule
from asqp.scheduling.search.schedule import SearchSchedule
from asqp.scheduling.search.studies import reachable
from asqp.store.store import Store


def model_sizes(plan: Plan, others: Sequence[Settings] = ()) -> dict[str, int]:
    """The number of weights of each backbone and scorer. Raises `InputError` for one that is missing."""
    sizes, cells = {}, [*(cell.settings for cell in plan.runs_of), *others]
    for settings in cells:
        method = METHODS[settings.method]
        generative = method.generates_text or settings.scores_orders
        for setting, name in settings.models().items():
            model = plan.inputs.model(name, setting)
            with plan.inputs.blaming(setting, name):
                sizes[name] = model.parameters(generative and not is_option(setting))
                if method.tags_tokens and setting == "backbone":
                    model.check_encoder(settings.method)
                if settings.method == PROMPT and not model.is_decoder_only():
                    raise InputError(f"{name} is no chat model. Give a decoder-only one, or api:MODEL.")
    for name in {settings.fluency for settings in cells if settings.fluency}:
        with plan.inputs.blaming("fluency", name):
            check_judge(plan.inputs.model(name, "fluency"))
    return sizes


def chat_template_notes(plan: Plan, others: Sequence[Settings] = ()) -> list[str]:
    """Raises `InputError` for a chat model whose template is not at hand."""
    cells, notes = [*(cell.settings for cell in plan.runs_of), *others], []
    for setting, name in dict.fromkeys(pair for settings in cells for pair in settings.models().items()):
        model = plan.inputs.model(name, setting)
        with plan.inputs.blaming(setting, name):
            notes.append(model.complete_chat_template())
    return list(filter(None, dict.fromkeys(notes)))


def checked_placement(schedules: Sequence[Schedule], store: Store, hardware: Hardware) -> Placement:
    """`schedules` are the sweep's own, after that of its search if it has one."""
    placement = placement_for(schedules, hardware)
    check_room(schedules, store, placement)
    return placement


def placement_for(schedules: Sequence[Schedule], hardware: Hardware) -> Placement:
    plan, others = schedules[-1].plan, searched_settings(schedules[0])
    if isinstance(schedules[0], SearchSchedule):  # the threads are then the same before and after the search
        plan = schedules[0].sweep
    model_sizes(plan, others)
    return Placement(plan, hardware, others)


def searched_settings(schedule: Schedule) -> list[Settings]:
    if not isinstance(schedule, SearchSchedule):
        return []
    return [settings for study in schedule.studies for settings in reachable(schedule.sweep, study)]


def check_room(schedules: Sequence[Schedule], store: Store, placement: Placement) -> None:
    plan, hardware = schedules[-1].plan, placement.hardware
    memory = max((machine.memory for machine in hardware.machines), default=0)
    for settings in () if hardware.grows else (cell.settings for cell in plan.runs_of):
        for name in settings.models().values():
            if (
                not placement.allocation(settings).gpu
                and (size := 4 * plan.inputs.model(name).parameters(False)) > memory
            ):
                raise InputError(
                    f"{name} takes about {size / 1e9:.0f} GB without a GPU, and "
                    f"{'the largest node' if hardware.nodes else 'this machine'} has {memory / 1e9:.0f} GB of memory. "
                    "Use a machine with a GPU, or a smaller model."
                )
    if not store.is_remote:
        check_disk(store.files.folder, peak_disk(schedules, store, placement))


def peak_disk(schedules: Sequence[Schedule], store: Store, placement: Placement) -> float:
    slots = max(allocation.slots for allocation in placement.allocations)
    return max(disk_peak(schedule, store, slots) for schedule in schedules)
