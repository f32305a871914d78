"""One attempt at a piece of work on a node, and what the launcher is to make of its end."""

import errno
import socket
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from asqp.chatter import diverted
from asqp.errors import CaptureFailed
from asqp.tasks.task import Spent, TaskContext

DIED = "the worker process died, perhaps for lack of memory. More CPUs per run mean fewer runs at once."
NO_SPACE = (errno.ENOSPC, errno.EDQUOT)


class OutOfTime(Exception):
    """The time budget is used up, and the training is saved."""

    def __init__(self, spent: Spent) -> None:
        self.spent = spent


class Outcome(BaseModel, frozen=True):
    #: `failed` may go better next time and `diverged` will not. The rest are not the run's fault: the time is up, the
    #: node does not see the work directory, the disk has no room, the job waited for nodes that are gone, or a CUDA
    #: graph could not be captured.
    kind: Literal["done", "failed", "diverged", "late", "blind", "full", "withdrawn", "uncaptured"] = "done"
    error: str | None = None
    spent: Spent = Spent()

    @property
    def spoils_worker(self) -> bool:
        """Whether every later job of the process would fail too."""
        return self.kind == "uncaptured" or "CUDA error" in (self.error or "")


def is_late(place: TaskContext) -> bool:
    return place.deadline is not None and time.time() >= place.deadline


def sees(marker: Path) -> bool:
    """A shared file system may take a moment to show a new file."""
    for _ in range(10):
        with suppress(OSError):
            if marker in marker.parent.iterdir():
                return True
        time.sleep(0.2)
    return False


def attempt(work: Callable[[], Spent | None], place: TaskContext, log: str) -> Outcome:
    """Raises nothing: an exception would cost the worker its process, and with it torch's import."""
    if place.marker and not sees(place.marker):  # before the log's folder is made on the wrong disk
        return Outcome(kind="blind", error=f"the node {socket.gethostname()} cannot see {place.workdir}")
    if is_late(place):
        return Outcome(kind="late")
    try:
        with diverted(place.logs / log):
            try:
                return Outcome(spent=work() or Spent())
            except OutOfTime as stop:
                return Outcome(kind="late", spent=stop.spent)
            except Exception:
                traceback.print_exc()
                raise
    except Exception as error:
        text = f"{type(error).__name__}: {error}"
        if isinstance(error, CaptureFailed):
            return Outcome(kind="uncaptured", error=str(error))
        if isinstance(error, OSError) and error.errno in NO_SPACE:
            return Outcome(kind="full", error=text)
        return Outcome(kind="diverged" if isinstance(error, FloatingPointError) else "failed", error=text)
