"""The files of a work directory outside its store: `sweeps/` and `wandb/`. Libraries write and read them on a disk."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from asqp.addresses import Workdir


class SweepFiles:
    """Those of a work directory that is a folder. They are where they belong, so nothing needs doing."""

    def __init__(self, folder: Path) -> None:
        #: Where they are on this machine.
        self.folder = folder

    def fetch(self, wandb: bool = False) -> Path:
        """Brings `sweeps/` up to date, and the W&B logs if asked. Gives the folder."""
        return self.folder

    def add_wandb_log(self, folder: Path) -> None:
        """The launcher has written this log to its end. What it writes under `sweeps/` needs no such call."""

    @contextmanager
    def rewriting(self) -> Iterator[None]:
        """Within this, a process that is no launcher may write under `sweeps/`."""
        yield

    @contextmanager
    def appending(self, log: Path) -> Iterator[Path]:
        """Gives the file to append to on this node, for a file in the launcher's `sweeps/NAME/logs/`."""
        yield log

    def shown(self, logs: Path) -> Workdir:
        """Where the user finds a sweep's `logs/`."""
        return logs
