"""Sweeps for aspect sentiment quad prediction."""

from os import PathLike
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from asqp.predict.model import Model

__version__ = "0.5.0"


def load(path: str | PathLike[str], device: str | None = None) -> "Model":
    """The model in a folder that `asqp export` wrote. It runs on a GPU if there is one, unless `device` is `cpu`."""
    from pathlib import Path

    from asqp.predict.model import Model  # which imports torch

    return Model(Path(path).expanduser(), device)
