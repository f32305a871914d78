"""Which sweep of a work directory is the latest. `status`, `dashboard`, `report` and `export` all ask here."""

import json
from pathlib import Path

from asqp.launcher.status_file import STATUS_FILE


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
