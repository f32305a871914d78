"""What each run takes, and how many tasks of each size may wait for Ray to place them."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import cache

from asqp.config.settings import Settings, is_option
from asqp.config.spec import Resources, Spec
from asqp.errors import InputError
from asqp.hardware import Allocation, Hardware, slots
from asqp.model.stages import Text
from asqp.plan.plan import Plan
from asqp.registry import METHODS

#: Enough to start many workers at once and to show an autoscaler the demand.
MOST_WAITING = 16


class Placement:
    """Raises `InputError` for resources that the hardware lacks."""

    def __init__(self, plan: Plan, hardware: Hardware, others: Iterable[Settings] = ()) -> None:
        """`others` are what a search may train besides the plan's cells."""
        self._plan, self.hardware = plan, hardware
        self._allocations: dict[Resources, Allocation] = {}
        self.allocation = cache(self._allocation)
        sizes: dict[Resources, int] = {}
        for settings in (*(cell.settings for cell in plan.runs_of), *others):
            asked = plan.spec.resources.of(settings.effective())
            sizes[asked] = max(sizes.get(asked, 0), self._size(settings))
        for asked, size in sizes.items():
            self._add(asked, size)

    @property
    def allocations(self) -> list[Allocation]:
        return list(dict.fromkeys(self._allocations.values()))

    @property
    def uses_gpus(self) -> bool:
        return any(allocation.gpu for allocation in self._allocations.values())

    def _allocation(self, settings: Settings) -> Allocation:
        if (asked := self._plan.spec.resources.of(settings.effective())) not in self._allocations:
            self._add(asked, self._size(settings))
        return self._allocations[asked]

    def _add(self, asked: Resources, size: int) -> None:
        spec = self._plan.spec
        runs = sum(len(run.members) or 1 for run in self._plan.runs) * (spec.search.parallel if spec.search else 1)
        self._allocations[asked] = allocation_for(spec, self.hardware, runs, size, asked)

    def _size(self, settings: Settings) -> int:
        """The weights that a run trains or scores with."""
        models = (self._plan.inputs.model(value) for name, value in settings.models().items() if not is_option(name))
        copies = len(METHODS[settings.method].estimated_stages(settings, Text()))
        return copies * max((model.parameters(generative=False) for model in models), default=0)


class Admission:
    """Ray places the tasks. This keeps its queue short, so that priorities hold, and keeps small tasks from taking
    each share of a GPU as it comes free while a large one waits for a whole GPU."""

    def __init__(self, hardware: Hardware) -> None:
        #: The nodes that are up.
        self.machines: Sequence[Hardware] = hardware.machines
        self._grows = hardware.grows
        self._waiting: dict[str, Allocation] = {}
        self._running: dict[str, Allocation] = {}

    def open(
        self, allocations: Iterable[Allocation], urgency: Callable[[Allocation], tuple[float, ...]] = lambda _: ()
    ) -> set[Allocation]:
        """The sizes of which another task may be handed out. A large task does not shut out more urgent small ones."""
        allocations = list(allocations)
        waiting, running = Counter(self._waiting.values()), Counter(self._running.values())
        short = [allocation for allocation in waiting if running[allocation] < self._slots(allocation)]
        return {
            allocation
            for allocation in allocations
            if waiting[allocation]
            < (MOST_WAITING if self._grows else max(1, min(self._slots(allocation), MOST_WAITING)))
            and not any(_outsizes(other, allocation) for other in short)
            and not any(
                _outsizes(allocation, other)
                and urgency(other) < urgency(allocation)
                and running[other] < self._slots(other)
                for other in allocations
            )
        }

    def homeless(self) -> Allocation | None:
        """The size of a waiting task that no node could take."""
        return next((allocation for allocation in set(self._waiting.values()) if not self._slots(allocation)), None)

    def handed_out(self, key: str, allocation: Allocation) -> None:
        self._waiting[key] = allocation

    def started(self, key: str) -> None:
        if key in self._waiting:
            self._running[key] = self._waiting.pop(key)

    def ended(self, key: str) -> None:
        self._waiting.pop(key, None)
        self._running.pop(key, None)

    def _slots(self, allocation: Allocation) -> int:
        return slots(self.machines, allocation.cpu, allocation.gpu)


def _outsizes(one: Allocation, other: Allocation) -> bool:
    return bool(one.gpu) == bool(other.gpu) and (one.gpu, one.cpu) > (other.gpu, other.cpu)


def allocation_for(
    spec: Spec, hardware: Hardware, runs: int, parameters: int, asked: Resources | None = None
) -> Allocation:
    """The sweep's `resources`, completed to suit the hardware. Ray would wait for ever on a request too large.

    `runs` counts all of the plan, not what is left, and the threads suit one node, however many there are. So a
    resumed sweep uses the same threads. `asked` is for a cell with resources of its own.
    """
    asked = asked or spec.resources
    place = spec.places.get("resources", "resources")
    if hardware.grows and not hardware.gpus and asked.gpu is None:
        raise InputError(
            f"{place}: the cluster has no GPU yet, so say what a run is to ask for: --set resources.gpu=1, or 0."
        )
    gpu = min(1, hardware.gpus) if asked.gpu is None else asked.gpu
    machines = [machine for machine in hardware.machines if machine.gpus or not gpu]
    most = max((machine.cpus for machine in machines), default=0)
    if most < (asked.cpu or 1):
        if hardware.grows:
            return Allocation(asked.cpu or 1, gpu, 1)
        raise InputError(f"{place}: {_lack(hardware, gpu, asked.cpu or 1, most)}")
    cpu = asked.cpu or min(_threads(machine, gpu, runs, parameters) for machine in machines)
    return Allocation(cpu, gpu, slots(machines, cpu, gpu))


def _threads(machine: Hardware, gpu: float, runs: int, parameters: int) -> int:
    """Rounded down where GPUs would otherwise stand idle, and up where memory would otherwise run out."""
    if gpu:
        return max(1, min(4, machine.cpus // (machine.gpus * math.floor(1 / gpu))))
    # Weights, gradients and two moments in fp32, and room for torch and activations.
    return math.ceil(machine.cpus / max(1, min(runs, int(0.8 * machine.memory / (16 * parameters + 1.5e9)))))


def _lack(hardware: Hardware, gpu: float, cpu: int, most: int) -> str:
    later = " If the cluster adds nodes on demand, add --autoscaling." if hardware.nodes else ""
    if gpu and not most:
        where = "the cluster" if hardware.nodes else "this machine"
        return (
            f"each run asks for {gpu} GPU, and {where} has none. "
            f"Use a machine with an NVIDIA GPU, the one kind that asqp can use, or --set resources.gpu=0.{later}"
        )
    if not most:
        return f"no node of the cluster offers a CPU. Start a worker node.{later}"
    where = "the largest node that could take it" if hardware.nodes else "this machine"
    return f"each run asks for {cpu} CPUs, and {where} has {most}. Ask for fewer: --set resources.cpu={most}.{later}"
