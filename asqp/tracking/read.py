"""Reading this project's W&B runs from a folder."""

import json
import mmap
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from asqp.errors import InputError
from asqp.tracking.records import records

FORMAT = 1
SWEEP_FILE = "sweep.json"
#: The entry of a config that marks a log which was opened while its run trained.
LIVE = "asqp_live"
#: What a file raises when it is missing, cut short, or not what its name says.
UNREADABLE = (OSError, ValueError, KeyError, TypeError, AttributeError)


@dataclass
class Log:
    """One W&B run: an attempt at a run, or a sweep's state."""

    folder: Path
    id: str = ""
    config: dict[str, Any] = field(default_factory=dict)
    summary: dict[str, Any] = field(default_factory=dict)
    history: list[dict[str, Any]] = field(default_factory=list)
    #: Whether the run was closed, and its files are there.
    whole: bool = False

    @property
    def kind(self) -> str | None:
        """`run`, `trial` or `sweep`, or `None` for another program's run."""
        return self.config.get("asqp_log")

    @property
    def is_curves_only(self) -> bool:
        """Its run is training, or was stopped. Such a log is not torn, and says nothing of a result."""
        return LIVE in self.config and "status" not in self.summary

    @property
    def time(self) -> float:
        return float(self.config["logged_at"])

    def sweep(self) -> dict[str, Any]:
        return dict(json.loads(self.file(SWEEP_FILE)))

    def predictions(self) -> list[dict[str, Any]]:
        table = json.loads(self.file(self.summary["predictions"]["path"]))
        return [dict(zip(table["columns"], row, strict=True)) for row in table["data"]]

    def dev_curve(self) -> list[tuple[int, float]]:
        """(step, dev F1) at each rung and at the end. A log of asqp 0.1 has it in its history alone."""
        if "dev_curve" in self.summary:
            return [(step, score) for step, score in json.loads(self.summary["dev_curve"])]
        return [(row["step"], row["dev_f1"]) for row in self.read_history() if "dev_f1" in row]

    def file(self, name: str) -> bytes:
        return (self.folder / "files" / name).read_bytes()

    def read_history(self) -> list[dict[str, Any]]:
        return self.history or _read(self.folder / f"run-{self.id}.wandb", history=True).history

    def has_its_fields(self, place: object) -> bool:
        """Whether all that a report relies on was logged. A process that dies closes its run all the same."""
        if isinstance(version := self.config.get("asqp_format"), int) and version > FORMAT:
            raise InputError(f"{place}: a later version of asqp wrote this log. Upgrade asqp.")
        if not {"sweep", "logged_at"} <= self.config.keys():
            return False
        return self.kind == "sweep" or ("key" in self.config and "status" in self.summary)

    def has_its_plan(self) -> bool:
        with suppress(*UNREADABLE):
            return isinstance(self.sweep()["cells"], list)
        return False


def read_logs(folder: Path, history: bool = False) -> tuple[list[Log], list[Path]]:
    """This project's whole logs at any depth, oldest first, and the files that are torn or unfinished."""
    logs, torn = {}, []
    for path in sorted({path.resolve() for path in folder.rglob("run-*.wandb")}):
        log = _read(path, history)
        if log.kind and log.has_its_fields(path) and log.whole and (log.kind != "sweep" or log.has_its_plan()):
            logs[log.id] = log
        elif (log.kind or not log.id) and not log.is_curves_only:
            torn.append(path)
    return sorted(logs.values(), key=lambda log: log.time), torn


def read_torn(path: Path) -> Log:
    """As much of a log as its file still holds."""
    return _read(path, history=False)


def _read(path: Path, history: bool) -> Log:
    log, closed = Log(path.parent), False
    summary: dict[tuple[str, ...], str] = {}  # wandb writes it anew at each step, so it is parsed once, at the end
    with suppress(*UNREADABLE), path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        for record in records(data):
            match record.WhichOneof("record_type"):
                case "run":
                    log.id = record.run.run_id
                    _update(log.config, _texts(record.run.config.update))
                    if not log.kind:  # another program's run, of any size
                        break
                case "config":
                    _update(log.config, _texts(record.config.update))
                case "summary":
                    summary |= _texts(record.summary.update)
                case "history" if history:
                    log.history.append(_update({}, _texts(record.history.item)))
                case "exit":
                    closed = True
        _update(log.summary, summary)
        log.whole = closed
    return log


def _texts(items: Iterable[Any]) -> dict[tuple[str, ...], str]:
    return {tuple(item.nested_key[:]) or (item.key,): item.value_json for item in items}


def _update(values: dict[str, Any], texts: dict[tuple[str, ...], str]) -> dict[str, Any]:
    for (*parents, name), text in texts.items():
        inner = values
        for parent in parents:
            inner = inner.setdefault(parent, {})
        inner[name] = json.loads(text)
    return values
