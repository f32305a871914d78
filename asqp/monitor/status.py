"""Reading how a sweep stands. docs/monitoring.md gives the format."""

import json
import socket
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import psutil

from asqp.addresses import Workdir
from asqp.config.naming import completed, label, varying
from asqp.config.spec import Prune
from asqp.errors import InputError, quoted, suggestion
from asqp.monitor.standing import progress, run_standings
from asqp.store import files_of
from asqp.store.store import END
from asqp.store.sweeps import HEARTBEAT_SECONDS, STATUS_FILE, STATUS_FORMAT
from asqp.store.sweeps import sweep_folders as sweep_folders

Status = dict[str, Any]
STATES = ("finished", "pruned", "failed", "running", "pending")
#: A launcher on another machine is taken for dead after this long without a sign. NFS may lag by a minute.
_SILENCE = 24 * HEARTBEAT_SECONDS


def sweep_folder(workdir: Path, sweep: str | None = None) -> Path:
    """Of the named sweep, or of the latest."""
    return _chosen(sweep_folders(workdir.expanduser()), workdir, sweep)


def read_status(workdir: Workdir | str, sweep: str | None = None) -> Status:
    """Of the named sweep, or of the latest."""
    folders = sweep_folders(files_of(workdir).fetch())
    folder = _chosen(folders, workdir, sweep)
    path = folder / STATUS_FILE
    try:
        status = _from_file(path) if path.exists() else _from_logs(folder)
        for cell in status["cells"]:
            cell["settings"] = completed(cell["settings"])
        if status["state"] == "running" and not _is_alive(status):
            status |= {"state": "killed", "activity": "", "seconds_left": None, "nodes": []}
            status["links"] = {"wandb": status["links"].get("wandb")}
            for _, run in every_run(status):
                run["status"] = "pending" if run["status"] == "running" else run["status"]
        _mark_waiting(status)
        standings = run_standings(status)
        waiting = sum(standing.state == "waiting" for standing in standings)
        return status | {
            "counts": _counts(status),
            "waiting": waiting,
            "progress": progress(standings),
            "sweeps": [each.name for each in folders],
        }
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        cause = getattr(error, "strerror", None) or "it is damaged"
        raise InputError(f"{path}: the file cannot be read ({cause}). The next launch writes it again.") from None


def every_run(status: Status) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
    """Each run with its trial or its cell."""
    for owner in (*(trial for study in status["searches"] for trial in study["trials"]), *status["cells"]):
        yield from ((owner, run) for run in owner["runs"])


def _chosen(found: list[Path], workdir: object, sweep: str | None) -> Path:
    folders = {folder.name: folder for folder in found}
    if not folders:
        raise InputError(f"{workdir}: no sweep has been launched here. Give a sweep's work directory.")
    if sweep is not None and sweep not in folders:
        raise InputError(
            f"--sweep: {workdir} has no sweep {quoted(sweep)}. Use {', '.join(folders)}.{suggestion(sweep, folders)}"
        )
    return folders[sweep or next(iter(folders))]


def _mark_waiting(status: Status) -> None:
    """A pending run with a score is paused at a rung. Under `--no-prune` none pauses: one with a score starts anew."""
    owners = [trial for study in status["searches"] for trial in study["trials"]]
    if "prune" not in status or status["prune"]["rungs"]:
        owners += status["cells"]
    for run in (run for owner in owners for run in owner["runs"]):
        if run["status"] == "pending" and (rungs := [share for share, _ in run["dev_f1"] if share < END]):
            run["waiting_at"] = max(rungs)


def _counts(status: Status) -> dict[str, int]:
    counts = Counter(run["status"] for cell in status["cells"] for run in cell["runs"])
    return {"runs": counts.total()} | {state: counts[state] for state in STATES}


def _from_file(path: Path) -> Status:
    status = dict(json.loads(path.read_bytes()))
    if status["format"] > STATUS_FORMAT:
        raise InputError(f"{path}: a later version of asqp wrote this file. Upgrade asqp.")
    return status | {"updated": path.stat().st_mtime}


def _is_alive(status: Status) -> bool:
    launcher, silence = status["launcher"], time.time() - status["updated"]
    if launcher["host"] != socket.gethostname():
        return bool(silence < _SILENCE)
    try:
        process = psutil.Process(launcher["pid"])
        return bool(abs(process.create_time() - launcher["since"]) < 2 and process.status() != psutil.STATUS_ZOMBIE)
    except psutil.AccessDenied:  # another user's
        return bool(silence < _SILENCE)
    except psutil.NoSuchProcess:
        return False


def _from_logs(folder: Path) -> Status:
    """Releases before 0.3 wrote no status file."""
    from asqp.tracking.read import read_logs

    logs, _ = read_logs(folder.parent.parent / "wandb")
    if not (heads := [log for log in logs if log.kind == "sweep" and log.config["sweep"] == folder.name]):
        raise InputError(f"{folder}: the sweep has no status and no W&B log yet. Launch it.")
    sweep, summaries = heads[-1].sweep(), {log.config["key"]: log.summary for log in logs if log.kind == "run"}
    cells, within = sweep["cells"], sweep["prune"].get("within", Prune.within)
    names = varying([cell["settings"] for cell in cells])
    strata: dict[object, int] = {}
    for cell in cells:
        cell["label"] = label(cell["settings"], names)
        cell["stratum"] = strata.setdefault(tuple(map(cell["settings"].get, within)), len(strata))
        for run in cell["runs"]:
            summary = summaries.get(run["key"], {})
            run["dev_f1"] = [[summary["share"], summary["dev_f1"]]] if "dev_f1" in summary else []
            run |= {"error": summary.get("error", "")} if run["status"] == "failed" else {}
    left = any(run["status"] == "pending" for cell in cells for run in cell["runs"])
    return (
        {"format": STATUS_FORMAT, "name": sweep["name"], "profile": sweep["profile"], "within": within, "cells": cells}
        | {"state": "stopped" if left else "finished", "activity": "", "updated": heads[-1].time}
        | dict.fromkeys(("started", "launcher", "seconds_left", "deadline"))
        | {"prune": sweep["prune"] | {"within": within}}
        | {"searches": [], "nodes": [], "links": {}, "notes": []}
    )
