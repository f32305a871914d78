"""Executors and the queue run a kind of task that they have never heard of."""

import os

import pytest

from asqp.executors.in_process import InProcessExecutor
from asqp.executors.ray_executor import RayExecutor
from asqp.hardware import Hardware
from asqp.scheduling.queue import TaskQueue
from asqp.scheduling.stopping import StopRequest
from asqp.tasks.attempt import DIED, Outcome
from asqp.tasks.task import Task, TaskContext


def adding():
    """The class is local, so that it goes to Ray's workers by value."""

    class Adding(Task, frozen=True):
        activity = "adding"
        number: int
        parts: list[str] = []  # noqa: RUF012

        def run(self, context, reporter):
            total = 100 // self.number + sum(context.store.document("sums", key)["total"] for key in self.parts)
            reporter.note(f"{self.key} has {context.threads} threads")
            context.store.add_document("sums", self.key, {"total": total, "process": os.getpid()})

    return lambda key, number, *needs, **more: Adding(
        key=key, number=number, needs=needs, parts=[need.key for need in needs], **more
    )


@pytest.mark.parametrize("kind", [InProcessExecutor, pytest.param(RayExecutor, marks=pytest.mark.slow)])
def test_each_task_runs_once_after_its_needs_and_a_failure_is_named(kind, tmp_path):
    task, notes, shown, stop = adding(), [], [], StopRequest()
    shared = task("shared", 100)
    queue = TaskQueue(tmp_path, stop, lambda line, _: shown.append(line), notes.append)
    queue.add([task("top", 1, task("left", 10, shared), task("right", 5, shared), cpu=2), task("broken", 0)])
    context = TaskContext(workdir=tmp_path, logs=tmp_path, threads=1, gpu=False)
    executor = kind(context, Hardware(2, 0, 0), None, stop, print)
    try:
        executor.run(queue, 2)
        failing = TaskQueue(tmp_path, stop, lambda *_: None, lambda _: None)
        failing.add([task("last", 1)])
        failing.finished = lambda *_: 1 / 0  # as when the launcher's store fails
        with pytest.raises(ZeroDivisionError):
            executor.run(failing, 2)
    finally:
        executor.close()
    top = context.store.document("sums", "top")
    assert top["total"] == 100 + (10 + 1) + (20 + 1) and (top["process"] == os.getpid()) == kind.is_in_process
    assert notes.count("shared has 1 threads") == 1 and "top has 2 threads" in notes
    assert any(note.startswith("Adding failed: ZeroDivisionError") for note in notes)
    assert "Traceback" in (tmp_path / "broken.log").read_text() and shown[-2:] == ["adding: 5/5 sentences", None]


def test_a_task_is_handed_out_again_until_its_worker_has_died_three_times(tmp_path):
    notes, died = [], Outcome(kind="failed", error=DIED)
    queue = TaskQueue(tmp_path, StopRequest(), lambda *_: None, notes.append)
    queue.add([adding()("only", 1)])
    for outcome in (died, Outcome(kind="blind", error="elsewhere"), died, died):
        assert not notes
        queue.finished(queue.next_task().key, outcome)
    assert queue.next_task() is None and queue.idle and DIED in notes[0]
