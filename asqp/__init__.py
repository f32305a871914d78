"""Sweeps for aspect sentiment quad prediction. docs/api.md describes the names that are offered."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from asqp import compat
from asqp.version import __version__ as __version__

compat.install()

#: Each name is imported when it is first used, so that `import asqp` takes no time.
_MODULES = {
    "run": "api",
    "results": "api",
    "read": "api",
    "score": "api",
    "load": "api",
    "InputError": "errors",
    "Example": "data.quads",
    "Quad": "data.quads",
    "register": "registry",
    "Options": "config.options",
    "ModelName": "config.options",
    "Method": "methods.method",
    "OrderStrategy": "targets.orders",
    "ORDERS": "targets.orders",
    "Template": "targets.templates",
    "Loss": "model.losses.loss",
    "Teacher": "rewrite.teachers",
    "Reader": "data.reader",
}
__all__ = list(_MODULES)

if TYPE_CHECKING:
    from asqp.api import load as load
    from asqp.api import read as read
    from asqp.api import results as results
    from asqp.api import run as run
    from asqp.api import score as score
    from asqp.config.options import ModelName as ModelName
    from asqp.config.options import Options as Options
    from asqp.data.quads import Example as Example
    from asqp.data.quads import Quad as Quad
    from asqp.data.reader import Reader as Reader
    from asqp.errors import InputError as InputError
    from asqp.methods.method import Method as Method
    from asqp.model.losses.loss import Loss as Loss
    from asqp.registry import register as register
    from asqp.rewrite.teachers import Teacher as Teacher
    from asqp.targets.orders import ORDERS as ORDERS
    from asqp.targets.orders import OrderStrategy as OrderStrategy
    from asqp.targets.templates import Template as Template


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'asqp' has no attribute {name!r}")
    return getattr(import_module(f"asqp.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return [*globals(), *_MODULES]
