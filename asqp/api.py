"""The functions that `import asqp` offers. docs/api.md describes them."""

import warnings
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from asqp.predict.model import Model

_Path = str | PathLike[str]


def load(path: _Path, device: str | None = None, *, plugins: Sequence[_Path] = ()) -> "Model":
    """The model in a folder that `asqp export` wrote. It runs on a GPU if there is one, unless `device` is `cpu`.

    A model of a plugin's method or template needs that plugin's file or module in `plugins`.
    """
    from asqp.predict.model import Model

    model = Model(Path(path).expanduser(), device, plugins)
    for note in model.notes:
        warnings.warn(note, stacklevel=2)
    return model
