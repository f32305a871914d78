"""What each run takes, and how many jobs of each size may wait for Ray to place them."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import cache

from asqp.config.settings import Settings
from asqp.config.spec import Resources
from asqp.hardware import Allocation, Hardware, allocation_for, slots
from asqp.plan.plan import Plan

#: Enough to start many workers at once and to show an autoscaler the demand.
MOST_WAITING = 16


class Placement:
    """Raises `InputError` for resources that the hardware lacks."""

    def __init__(self, plan: Plan, hardware: Hardware, others: Iterable[Settings] = ()) -> None:
        """`others` are what a search may train besides the plan's cells."""
        self._plan, self.hardware = plan, hardware
        self._shares: dict[Resources, Allocation] = {}
        self.share = cache(self._share)
        sizes: dict[Resources, int] = {}
        for settings in (*(cell.settings for cell in plan.runs_of), *others):
            asked = plan.spec.resources.of(settings.effective())
            sizes[asked] = max(sizes.get(asked, 0), self._size(settings))
        for asked, size in sizes.items():
            self._add(asked, size)

    @property
    def shares(self) -> list[Allocation]:
        return list(dict.fromkeys(self._shares.values()))

    @property
    def uses_gpus(self) -> bool:
        return any(share.gpu for share in self._shares.values())

    def _share(self, settings: Settings) -> Allocation:
        if (asked := self._plan.spec.resources.of(settings.effective())) not in self._shares:
            self._add(asked, self._size(settings))
        return self._shares[asked]

    def _add(self, asked: Resources, size: int) -> None:
        spec = self._plan.spec
        runs = len(self._plan.runs) * (spec.search.parallel if spec.search else 1)
        self._shares[asked] = allocation_for(spec, self.hardware, runs, size, asked)

    def _size(self, settings: Settings) -> int:
        names = filter(None, (settings.backbone, settings.scorer))
        return max(self._plan.inputs.model(name).parameters() for name in names)


class Admission:
    """Ray places the jobs. This keeps its queue short, so that priorities hold, and keeps small jobs from taking
    each share of a GPU as it comes free while a large one waits for a whole GPU."""

    def __init__(self, hardware: Hardware) -> None:
        #: The nodes that are up.
        self.machines: Sequence[Hardware] = hardware.machines
        self._grows = hardware.grows
        self._waiting: dict[str, Allocation] = {}
        self._running: dict[str, Allocation] = {}

    def open(
        self, shares: Iterable[Allocation], urgency: Callable[[Allocation], tuple[float, ...]] = lambda _: ()
    ) -> set[Allocation]:
        """The sizes of which another job may be handed out. A large job does not shut out more urgent small ones."""
        shares = list(shares)
        waiting, running = Counter(self._waiting.values()), Counter(self._running.values())
        short = [share for share in waiting if running[share] < self._slots(share)]
        return {
            share
            for share in shares
            if waiting[share] < (MOST_WAITING if self._grows else max(1, min(self._slots(share), MOST_WAITING)))
            and not any(_outsizes(other, share) for other in short)
            and not any(
                _outsizes(share, other) and urgency(other) < urgency(share) and running[other] < self._slots(other)
                for other in shares
            )
        }

    def homeless(self) -> Allocation | None:
        """The size of a waiting job that no node could take."""
        return next((share for share in set(self._waiting.values()) if not self._slots(share)), None)

    def handed_out(self, job: str, share: Allocation) -> None:
        self._waiting[job] = share

    def started(self, job: str) -> None:
        if job in self._waiting:
            self._running[job] = self._waiting.pop(job)

    def ended(self, job: str) -> None:
        self._waiting.pop(job, None)
        self._running.pop(job, None)

    def _slots(self, share: Allocation) -> int:
        return slots(self.machines, share.cpu, share.gpu)


def _outsizes(one: Allocation, other: Allocation) -> bool:
    return bool(one.gpu) == bool(other.gpu) and (one.gpu, one.cpu) > (other.gpu, other.cpu)
