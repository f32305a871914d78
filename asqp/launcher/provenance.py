"""What a sweep ran on and with."""

import platform
import subprocess
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import Any

from asqp.hardware import Hardware
from asqp.version import __version__

_LIBRARIES = ("torch", "transformers", "peft", "ray", "optuna", "wandb", "polars")


def provenance(hardware: Hardware) -> dict[str, Any]:
    return {
        "versions": {"asqp": __version__, "python": platform.python_version()}
        | {name: metadata.version(name) for name in _LIBRARIES},
        "commit": _commit(),
        "platform": f"{platform.system()} {platform.machine()}",
        "hardware": {"cpus": hardware.cpus, "gpus": hardware.gpus, "memory": hardware.memory}
        | {"nodes": len(hardware.nodes) or 1},
    }


def _commit() -> str | None:
    """Of the checkout that the package is imported from, if it is one."""
    root = Path(__file__).parents[2]
    if (root / ".git").exists():
        with suppress(OSError, subprocess.SubprocessError):
            command = ["git", "describe", "--always", "--dirty", "--abbrev=12"]
            return subprocess.run(command, cwd=root, capture_output=True, text=True, check=True).stdout.strip()
    return None
