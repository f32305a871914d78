"""Running tasks one after another in the launcher's own process, for tests, debuggers and notebooks."""

import socket
from functools import partial

from asqp.executors.executor import Executor, TaskSource, context_for
from asqp.tasks.attempt import Outcome, attempt, run_task
from asqp.tasks.task import Reporter, Task


class InProcessExecutor(Executor):
    is_in_process = True

    def run(self, source: TaskSource, waiting: int) -> None:
        def progressed(key: str, share: float) -> None:
            source.progressed(key, share)
            source.tick(None)

        while not source.tick(None) and (task := source.next_task()):
            source.started(task.key, socket.gethostname())
            reporter = Reporter(*(partial(tell, task.key) for tell in (progressed, source.noted, source.read)))
            source.finished(task.key, self.attempt(task, reporter))

    def attempt(self, task: Task, reporter: Reporter) -> Outcome:
        context = context_for(task, self._context)
        return attempt(partial(run_task, task, context, reporter), context, task.log, keep_stdout=True)
