"""The nodes that a task keeps away from."""

import time
from collections import Counter
from collections.abc import Callable, Collection, Sequence

from asqp.hardware import Node, slots

#: A file system may only have stalled.
_BLIND_SECONDS = 600


class AvoidedNodes:
    """A broken GPU fails each task in seconds and is then free again, so it would use up every run's retries."""

    def __init__(self, nodes: Callable[[], Sequence[Node]]) -> None:
        self._nodes = nodes
        self._blind_since: dict[str, float] = {}
        self._failed_on: dict[str, Counter[str]] = {}

    def found_blind(self, node: str) -> None:
        """It does not see the work directory."""
        self._blind_since[node] = time.monotonic()

    def ended(self, key: str, node: str | None, failed: bool) -> None:
        if not failed:
            self._failed_on.pop(key, None)
        elif node:
            self._failed_on.setdefault(key, Counter())[node] += 1

    def to_avoid(self, key: str, cpu: int, gpu: float) -> set[str]:
        """The blind ones, and those on which the task has failed twice, as long as another could take it."""
        blind = {node for node, since in self._blind_since.items() if time.monotonic() - since < _BLIND_SECONDS}
        if not (failed := {node for node, count in self._failed_on.get(key, Counter()).items() if count > 1}):
            return blind
        able = self._able(cpu, gpu) - blind
        return blind | (able & failed if able - failed else set())

    def is_stranded(self, key: str, cpu: int, gpu: float, avoided: Collection[str]) -> bool:
        """Whether a waiting task avoids all the nodes that are left, and now would not."""
        able = self._able(cpu, gpu) if avoided else set()
        return able <= set(avoided) and not able <= self.to_avoid(key, cpu, gpu)

    def _able(self, cpu: int, gpu: float) -> set[str]:
        return {node.id for node in self._nodes() if slots([node.hardware], cpu, gpu)}
