"""What the page shows and is slow to find out: the tables so far, and whether each link answers."""

import math
import threading
import time
import urllib.error
import urllib.request
from collections.abc import Callable
from http.client import HTTPException
from pathlib import Path
from typing import Generic, TypeVar

from asqp.errors import InputError
from asqp.report.build import all_tables, load_results
from asqp.report.table import Table
from asqp.store.sweep_files import SweepFiles

T = TypeVar("T")
#: A refresh is followed by a rest so many times as long, so that watching takes little from training.
_REST = 10


class Latest(Generic[T]):
    """A value that is renewed in the background, and only while someone asks for it."""

    def __init__(self, find: Callable[[], T], seconds: float) -> None:
        self._find, self._seconds = find, seconds
        self._value: T | None = None
        self._due = -math.inf
        self._finding = threading.Lock()

    def get(self) -> T | None:
        if time.monotonic() >= self._due and self._finding.acquire(blocking=False):
            threading.Thread(target=self._renew, daemon=True).start()
        return self._value

    def wait_if_old(self, seconds: float, patience: float) -> None:
        """Asks as `get` does. If the value was due `seconds` ago, it waits up to `patience` seconds for the next."""
        is_old = time.monotonic() > self._due + seconds
        self.get()
        if is_old and self._finding.acquire(timeout=patience):
            self._finding.release()

    def _renew(self) -> None:
        started = time.thread_time()
        try:
            self._value = self._find()
        finally:
            self._due = time.monotonic() + max(self._seconds, _REST * (time.thread_time() - started))
            self._finding.release()


class Tables:
    """From the W&B logs, like every table."""

    def __init__(self, workdir: Path, sweep: str) -> None:
        self._workdir, self._sweep = workdir, sweep
        self._logs: object = None
        self._tables: list[Table] = []
        #: Why the logs could not be read the last time, if they could not.
        self.trouble = ""

    def __call__(self) -> list[Table]:
        try:
            logs = sorted((path.name, path.stat().st_size) for path in self._workdir.glob("wandb/*run-*/*.wandb"))
            if logs != self._logs:
                results = load_results(self._workdir, self._sweep)
                self._tables = [all_tables()[name](results) for name in ("f1", "robustness", "search")]
                self._logs = logs
            self.trouble = ""
        except (InputError, OSError) as error:  # as while nothing is logged yet
            self.trouble = str(error)
        return self._tables


def fetch(files: SweepFiles, wandb: bool) -> str:
    """Gives what went wrong, if anything. The page then has the last status, and says so."""
    try:
        files.fetch(wandb)
    except (InputError, OSError) as error:
        return str(error)
    return ""


def answers(url: str, direct: bool) -> bool:
    """A server that asks for a login has answered. `direct` leaves out the proxy, for the cluster's own addresses."""
    opener = urllib.request.build_opener(*[urllib.request.ProxyHandler({})] * direct)
    try:
        opener.open(url, timeout=5).close()
    except urllib.error.HTTPError as error:
        return error.code in (401, 403)
    except (OSError, ValueError, HTTPException):
        return False
    return True
