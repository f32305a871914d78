"""One attempt at a task on a node, and what the launcher is to make of its end."""

import errno
import socket
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from asqp.chatter import diverted
from asqp.config.plugins import add_plugins
from asqp.errors import CaptureFailed, InputError, WrongResult
from asqp.model.allocator import return_freed_memory
from asqp.plugin_errors import place_in_plugin
from asqp.tasks.task import OutOfTime, Reporter, Spent, Task, TaskContext

DIED = "the worker process died, perhaps for lack of memory. More CPUs per run mean fewer runs at once."
NO_SPACE = (errno.ENOSPC, errno.EDQUOT)


class Outcome(BaseModel, frozen=True):
    #: `failed` may go better next time and `diverged` will not. The rest are not the task's fault: the time is up, the
    #: node does not see the work directory, the disk has no room, the task waited for nodes that are gone, or a CUDA
    #: graph could not be captured.
    kind: Literal["done", "failed", "diverged", "late", "blind", "full", "withdrawn", "uncaptured"] = "done"
    error: str | None = None
    spent: Spent = Spent()

    @property
    def spoils_worker(self) -> bool:
        """Whether every later task of the process would fail too."""
        return self.kind == "uncaptured" or "CUDA error" in (self.error or "")


def run_task(task: Task, context: TaskContext, reporter: Reporter | None = None) -> Spent:
    """Runs a task in this process, without its needs, and raises what it raises."""
    add_plugins(task.plugins)
    try:
        return task.run(context, reporter or Reporter()) or Spent()
    finally:
        if context.gpu and "torch" in sys.modules:
            from asqp.model.memory import release

            release()
        return_freed_memory()


def blindness(context: TaskContext) -> str | None:
    """Why this node of a cluster does not have the launcher's store, if it does not."""
    try:
        return f"cannot see {context.workdir}" if context.marker and not context.store.shows(context.marker) else None
    except InputError as error:
        return f"cannot use {error}".removesuffix(".")


def attempt(work: Callable[[], Spent | None], context: TaskContext, log: str, keep_stdout: bool = False) -> Outcome:
    """Raises nothing: an exception would cost the worker its process, and with it torch's import."""
    if cause := blindness(context):  # before the log's folder is made on the wrong disk
        return Outcome(kind="blind", error=f"the node {socket.gethostname()} {cause}")
    if context.is_late:
        return Outcome(kind="late")
    try:
        with context.store.files.appending(context.logs / log) as path, diverted(path, keep_stdout):
            try:
                return Outcome(spent=work() or Spent())
            except OutOfTime as stop:
                return Outcome(kind="late", spent=stop.spent)
            except (Exception, SystemExit):
                traceback.print_exc()
                raise
    except (Exception, SystemExit) as error:
        place = place_in_plugin(error)
        text = f"{type(error).__name__}: {error}" + (f" (at {Path(place).name})" if place else "")
        if isinstance(error, CaptureFailed):
            return Outcome(kind="uncaptured", error=str(error))
        if isinstance(error, OSError) and error.errno in NO_SPACE:
            return Outcome(kind="full", error=text)
        return Outcome(kind="diverged" if isinstance(error, FloatingPointError | WrongResult) else "failed", error=text)
