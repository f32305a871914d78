"""Reading this project's W&B runs from a folder."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from asqp.errors import InputError
from asqp.tracking.records import records

FORMAT = 1
SWEEP_FILE = "sweep.json"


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
        """`run` or `sweep`, or `None` for another program's run."""
        return self.config.get("asqp_log")

    @property
    def time(self) -> float:
        return float(self.config["logged_at"])

    def sweep(self) -> dict[str, Any]:
        return dict(json.loads((self.folder / "files" / SWEEP_FILE).read_bytes()))

    def predictions(self) -> list[dict[str, Any]]:
        table = json.loads((self.folder / "files" / self.summary["predictions"]["path"]).read_bytes())
        return [dict(zip(table["columns"], row, strict=True)) for row in table["data"]]


def read_logs(folder: Path, history: bool = False) -> tuple[list[Log], list[Path]]:
    """This project's whole logs at any depth, oldest first, and the files that are torn or unfinished."""
    logs, torn = {}, []
    for path in sorted({path.resolve() for path in folder.rglob("run-*.wandb")}):
        log = _read(path, history)
        if log.kind and log.config["asqp_format"] > FORMAT:
            raise InputError(f"{path}: a later version of asqp wrote this log. Upgrade asqp.")
        if log.kind and log.whole:
            logs[log.id] = log
        elif log.kind or not log.id:
            torn.append(path)
    return sorted(logs.values(), key=lambda log: log.time), torn


def _read(path: Path, history: bool) -> Log:
    log = Log(path.parent)
    for record in records(path.read_bytes()):
        match record.WhichOneof("record_type"):
            case "run":
                log.id = record.run.run_id
                _update(log.config, record.run.config.update)
            case "config":
                _update(log.config, record.config.update)
            case "summary":
                _update(log.summary, record.summary.update)
            case "history" if history:
                log.history.append(_update({}, record.history.item))
            case "exit":
                log.whole = True
    if log.kind == "sweep":
        try:
            log.sweep()
        except (OSError, ValueError):
            log.whole = False
    return log


def _update(values: dict[str, Any], items: Iterable[Any]) -> dict[str, Any]:
    for item in items:
        *parents, name = item.nested_key or [item.key]
        inner = values
        for parent in parents:
            inner = inner.setdefault(parent, {})
        inner[name] = json.loads(item.value_json)
    return values
