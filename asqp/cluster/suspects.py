"""The nodes that a job keeps away from."""

from collections.abc import Callable, Sequence

from asqp.sweep.hardware import Node, slots


class Suspects:
    """A broken GPU fails each job in seconds and is then free again, so it would use up every run's retries."""

    def __init__(self, nodes: Callable[[], Sequence[Node]]) -> None:
        self._nodes = nodes
        #: The nodes that do not see the work directory.
        self.blind: set[str] = set()
        self._failed_on: dict[str, set[str]] = {}

    def ended(self, job: str, node: str | None, failed: bool) -> None:
        if not failed:
            self._failed_on.pop(job, None)
        elif node:
            self._failed_on.setdefault(job, set()).add(node)

    def to_avoid(self, job: str, cpu: int, gpu: float) -> set[str]:
        """The blind ones, and those on which the job has failed, as long as another could take it."""
        if job not in self._failed_on:
            return set(self.blind)
        able = {node.id for node in self._nodes() if slots([node.hardware], cpu, gpu)} - self.blind
        failed = able & self._failed_on[job]
        return self.blind | (failed if able - failed else set())
