"""Reading this project's W&B runs from a server, through wandb's public API."""

import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import wandb
from wandb.sdk.lib.service.service_connection import WandbApiFailedError

from asqp.errors import InputError
from asqp.tracking.account import logged_in, server
from asqp.tracking.read import Log

SCHEME = "wandb://"
#: The states of a run that was closed. A failed training closes its log with exit code 1.
_CLOSED = ("finished", "failed")


@dataclass
class RemoteLog(Log):
    """Its files and its history are fetched when they are asked for."""

    run: Any = None

    def file(self, name: str) -> bytes:
        with _asking(self.place), tempfile.TemporaryDirectory() as folder:
            # The server lists a file that it was never sent, with no size.
            if not (found := [file for file in self.run.files([name]) if file.size]):
                raise FileNotFoundError(name)
            with found[0].download(folder) as file:
                return Path(file.name).read_bytes()

    def read_history(self) -> list[dict[str, Any]]:
        with _asking(self.place):
            return list(self.run.history(keys=["step", "dev_f1"], pandas=False))

    @property
    def place(self) -> str:
        return SCHEME + self.folder.as_posix()


def read_project(address: str) -> tuple[list[Log], list[str]]:
    """This project's closed logs in `wandb://ENTITY/PROJECT`, oldest first, and the addresses of unfinished ones."""
    if not (match := re.fullmatch(rf"{SCHEME}([^/\s]+/[^/]+)/?", address)):
        raise InputError(f"{address}: this is not the address of a W&B project. Write wandb://ENTITY/PROJECT.")
    if not logged_in():
        raise InputError(f"{address}: you are not logged in to W&B. Run `wandb login`, or set WANDB_API_KEY.")
    os.environ["WANDB_ERROR_REPORTING"] = "false"
    logs: dict[str, Log] = {}
    unfinished = []
    with _asking(address), _scratch():
        ours = {"jobType": {"$in": ["run", "trial", "sweep"]}}
        for run in wandb.Api({"base_url": server()}).runs(match[1], ours, per_page=100, lazy=False):
            log = RemoteLog(Path(match[1], run.id), run.id, run.config, run.summary_metrics, run=run)
            log.whole = run.state in _CLOSED
            if log.kind and log.has_its_fields(log.place) and log.whole:
                logs[log.id] = log
            elif log.kind and not log.is_curves_only:
                unfinished.append(log.place)
    return sorted(logs.values(), key=lambda log: log.time), unfinished


@contextmanager
def _asking(place: str) -> Iterator[None]:
    """A server's fault ends the report, which would otherwise lack figures without a word."""
    try:
        yield
    except (wandb.Error, WandbApiFailedError, ValueError, TimeoutError) as error:
        cause = str(error).replace(os.environ.get("WANDB_API_KEY") or "\0", "[key]").rstrip(".")
        raise InputError(
            f"{place}: W&B did not give it ({cause}). Check the name, your access to it and the connection."
        ) from None


@contextmanager
def _scratch() -> Iterator[None]:
    """wandb makes a folder for each run that it lists, under `WANDB_DIR`."""
    before = os.environ.get("WANDB_DIR")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as os.environ["WANDB_DIR"]:
        try:
            yield
        finally:
            if before is None:
                del os.environ["WANDB_DIR"]
            else:
                os.environ["WANDB_DIR"] = before
