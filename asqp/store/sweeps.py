"""The sweeps' folders in a work directory, the files that a launch leaves there, and which sweep is the latest."""

import json
from pathlib import Path

from asqp.addresses import Workdir
from asqp.store import files_of

STATUS_FILE, STATUS_FORMAT = "status.json", 1
#: The status file is touched this often, so that a reader on another host can tell a killed launcher from a busy one.
HEARTBEAT_SECONDS = 5
ORIGINS_FILE = "origins.json"


def sweep_folders(workdir: Path) -> list[Path]:
    """The sweep that was launched last comes first."""
    return sorted((path for path in workdir.glob("sweeps/*") if path.is_dir()), key=_launched, reverse=True)


def _launched(folder: Path) -> tuple[bool, float]:
    """The time in the file counts and not the time of the file, which a copy of the work directory changes."""
    try:
        return True, float(json.loads((folder / STATUS_FILE).read_bytes())["started"])
    except (OSError, ValueError, KeyError, TypeError):
        status = folder / STATUS_FILE
        return status.exists(), (status if status.exists() else folder).stat().st_mtime


def launch_order(source: Workdir | str) -> list[str]:
    """The names of a work directory's sweeps, the latest first, or none if no status file says which that is."""
    workdir = files_of(source).fetch()
    return [folder.name for folder in sweep_folders(workdir)] if any(workdir.glob(f"sweeps/*/{STATUS_FILE}")) else []
