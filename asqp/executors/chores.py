"""The work that precedes training, on Ray actors: rewriting and order scoring. Import this only once Ray is set up."""

from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import ray

from asqp.executors.nodes import avoiding, this_node
from asqp.hardware import Allocation
from asqp.model.allocator import keep_freed_memory
from asqp.tasks.attempt import DIED, Outcome, attempt
from asqp.tasks.task import Scoring, TaskContext, Writing

Chore = TypeVar("Chore", Scoring, Writing)
_TRIES = 3


class _Hand:
    """An actor and no task: it imports torch once, and its end frees its GPU's memory for the trials."""

    def node(self) -> str:
        return this_node()[0]

    def do(self, chore: Scoring | Writing, place: TaskContext) -> Outcome:
        def work() -> None:
            if isinstance(chore, Writing):
                from asqp.tasks.rewriting import run_writing

                return run_writing(chore, place)
            from asqp.tasks.training import run_scoring  # the launcher itself never imports torch

            return run_scoring(chore, place)

        keep_freed_memory()
        return attempt(work, place, "rewrites.log" if isinstance(chore, Writing) else "orders.log")


def do_all(
    chores: Sequence[Chore], place: TaskContext, share: Allocation, stop: Callable[[], bool] = lambda: False
) -> Iterator[tuple[Chore, str | None]]:
    """Each chore with its error, if any. Only an actor that has started gets one: the cluster may be half taken."""
    left, deaths, blind = deque(enumerate(chores)), Counter[int](), set[str]()
    #: What each actor is at, by the result that is awaited of it. `None` while it starts.
    busy: dict[Any, tuple[Any, tuple[int, Chore] | None]] = {}
    nodes: dict[Any, str] = {}

    def hire() -> None:
        options = {"num_cpus": share.cpu, "num_gpus": share.gpu, "label_selector": avoiding(blind)}
        hand: Any = ray.remote(_Hand).options(**options).remote()
        busy[hand.node.remote()] = hand, None

    for _ in range(min(share.slots, len(chores))):
        hire()
    try:
        while (left or any(task for _, task in busy.values())) and not stop():
            for result in ray.wait(list(busy), timeout=1)[0]:
                hand, task = busy.pop(result)
                try:
                    answer = ray.get(result)
                except ray.exceptions.RayError:
                    answer = None
                if task is None and answer is None and deaths[-1] >= _TRIES * share.slots and left:
                    task = left.popleft()  # no actor starts at all
                    deaths[task[0]] = _TRIES
                if isinstance(answer, str):
                    nodes[hand] = answer
                elif answer is None or answer.kind == "blind":
                    ray.kill(hand)
                    blind.update([nodes[hand]] if answer else [])
                    deaths[task[0] if task else -1] += answer is None
                    if task and deaths[task[0]] >= _TRIES:
                        yield task[1], DIED
                    elif task:
                        left.append(task)
                    hire()
                    continue
                elif task:
                    yield task[1], answer.error
                if left:
                    task = left.popleft()
                    busy[hand.do.remote(task[1], place)] = hand, task
                else:
                    ray.kill(hand)
    finally:
        for hand, _ in busy.values():
            ray.kill(hand)
