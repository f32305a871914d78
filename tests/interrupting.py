"""An executor in this process that lets a test interfere after each update."""

from dataclasses import replace

from asqp.executors.in_process import InProcessExecutor
from asqp.tasks.attempt import DIED, Outcome


class Killed(BaseException):
    """Ends a task as the death of its process would."""


def executor_with(after_step):
    """`after_step` is called with the task and the share of its training that is done. It may raise."""

    class Interrupting(InProcessExecutor):
        def attempt(self, task, reporter):
            try:
                return super().attempt(task, replace(reporter, progress=lambda share: after_step(task, share)))
            except Killed:
                return Outcome(kind="failed", error=DIED)

    return Interrupting
