"""Handing out tasks after those that they need."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence

from asqp.addresses import Workdir
from asqp.hardware import Node
from asqp.scheduling.stopping import StopRequest
from asqp.tasks.attempt import DIED, Outcome
from asqp.tasks.readings import Reading
from asqp.tasks.task import Task

#: How often a task may lose its worker.
_DEATHS = 3


class TaskQueue:
    """Each task runs once, however many need it. This is a `TaskSource`, and the dispatcher has one for its needs."""

    def __init__(
        self, logs: Workdir, stop: StopRequest, show: Callable[[str | None, object], None], note: Callable[[str], None]
    ) -> None:
        """`show` is given the progress line and a value that changes at each quarter, or `None` at the end."""
        self._logs, self._stop, self._show, self._note = logs, stop, show, note
        self._left: dict[str, Task] = {}
        self._out: dict[str, Task] = {}
        self._ended: set[str] = set()
        self._deaths: Counter[str] = Counter()
        self._errors: set[str] = set()
        #: Sentences by activity, since the queue was last empty.
        self._done, self._total = Counter[str](), Counter[str]()

    @property
    def idle(self) -> bool:
        return not self._out

    def add(self, tasks: Iterable[Task]) -> None:
        for task in tasks:
            if not (task.key in self._ended or task.key in self._left or task.key in self._out):
                self.add(task.needs)
                self._left[task.key] = task
                self._total[task.activity] += task.sentences

    def is_ready(self, task: Task) -> bool:
        return all(need.key in self._ended for need in task.needs)

    def next_task(self) -> Task | None:
        if self._stop.is_on or (task := next(filter(self.is_ready, self._left.values()), None)) is None:
            return None
        self._out[task.key] = self._left.pop(task.key)
        self._show_progress(task.activity)
        return task.model_copy(update={"needs": ()})

    def finished(self, key: str, outcome: Outcome) -> None:
        task = self._out.pop(key)
        self._deaths[key] += outcome.error == DIED
        is_blameless = outcome.kind in ("late", "blind", "withdrawn") or self._stop.is_on
        if outcome.kind != "done" and (is_blameless or (outcome.error == DIED and self._deaths[key] < _DEATHS)):
            self._left[key] = task
            return
        self._ended.add(key)
        self._done[task.activity] += task.sentences
        if outcome.error and outcome.error not in self._errors:
            self._errors.add(outcome.error)
            self._note(f"{task.activity.capitalize()} failed: {outcome.error}\n  See {self._logs / task.log}")
        self._show_progress(task.activity)
        if not (self._left or self._out):
            self._done, self._total = Counter(), Counter()
            self._show(None, None)

    def started(self, key: str, node: str) -> None:
        pass

    def progressed(self, key: str, share: float) -> None:
        pass

    def read(self, key: str, reading: Reading) -> None:
        pass

    def noted(self, key: str, text: str) -> None:
        self._note(text)

    def tick(self, nodes: Sequence[Node] | None) -> bool:
        return self._stop.is_on

    def _show_progress(self, activity: str) -> None:
        done, total = self._done[activity], self._total[activity]
        self._show(f"{activity}: {done}/{total} sentences", (activity, 4 * done // max(1, total)))
