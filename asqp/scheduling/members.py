"""Tasks that wait for their members. Those are handed out one by one, and so train side by side."""

from collections.abc import Callable, Container
from dataclasses import dataclass, field
from statistics import fmean

from asqp.hardware import Allocation
from asqp.tasks.task import Task


@dataclass
class _Parked:
    task: Task
    allocation: Allocation | None
    #: The members that have yet to end.
    left: list[Task]
    #: How far each member has got, by its key.
    shares: dict[str, float] = field(default_factory=dict)


class MemberQueue:
    """A member may be another ensemble's too, or a run of its own. So any task waits here while its key is in use."""

    def __init__(self) -> None:
        self._parked: dict[str, _Parked] = {}
        #: The members that have been handed out, by their keys.
        self.out: dict[str, Task] = {}

    def park(self, task: Task, allocation: Allocation | None) -> None:
        shares = dict.fromkeys((member.key for member in task.members), 0.0)
        self._parked[task.key] = _Parked(task, allocation, list(task.members), shares)

    def take(
        self, in_use: Container[str], has_room: Callable[[Allocation | None], bool]
    ) -> tuple[Task, Allocation | None] | None:
        """A member, or a task whose members have all ended. Those that were parked first come first."""
        for parked in self._parked.values():
            task = next((each for each in parked.left or [parked.task] if each.key not in in_use), None)
            if task and has_room(parked.allocation):
                if parked.left:
                    self.out[task.key] = task
                else:
                    del self._parked[task.key]
                return task, parked.allocation
        return None

    def owners(self, member: str) -> list[str]:
        """The keys of the tasks that wait for a member which is out."""
        return [key for key, parked in self._parked.items() if self.out[member] in parked.left]

    def progress(self, owner: str, member: str, share: float) -> float:
        """Takes in how far a member has got, and gives the mean over the owner's members."""
        shares = self._parked[owner].shares
        shares[member] = share
        return fmean(shares.values())

    def is_working(self, owner: str) -> bool:
        return owner in self._parked and any(self.out.get(each.key) == each for each in self._parked[owner].left)

    def finished(self, member: str, is_done: bool) -> list[str]:
        """Gives the member's owners. Unless it is done, they wait no longer."""
        owners, task = self.owners(member), self.out.pop(member)
        for owner in owners:
            if is_done:
                self._parked[owner].left.remove(task)
            else:
                del self._parked[owner]
        return owners
