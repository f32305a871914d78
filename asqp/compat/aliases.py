"""Giving a module of today, once it has been imported, the names and parameter names that it had in 0.4.0."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial, wraps
from importlib import import_module
from operator import attrgetter
from types import ModuleType
from typing import Any

from asqp.compat.table import ATTRIBUTES, KEYWORDS, METHODS, MODULES, NAMES, OVERRIDES

ALIASED = frozenset({*NAMES, *ATTRIBUTES, *KEYWORDS, *METHODS, *OVERRIDES} - set(MODULES))


def located(path: str) -> Any:
    """What a path of the table stands for."""
    module, _, name = path.rpartition(".")
    return getattr(import_module(f"asqp.{module}"), name)


def exported(module: ModuleType, lost: Iterable[str]) -> list[str]:
    """What `import *` takes."""
    return [name for name in dict.fromkeys([*vars(module), *lost]) if not name.startswith("_")]


def add_aliases(module: ModuleType) -> None:
    short = module.__name__.removeprefix("asqp.")
    if short in NAMES:
        vars(module)["__getattr__"] = partial(_lost_name, module, NAMES[short])
    for name, renamed in ATTRIBUTES.get(short, {}).items():
        for old, new in renamed.items():
            setattr(getattr(module, name), old, _alias(new))
    for name, methods in METHODS.get(short, {}).items():
        for old, path in methods.items():
            setattr(getattr(module, name), old, located(path))
    for path, renamed in KEYWORDS.get(short, {}).items():
        outer, _, name = path.rpartition(".")
        owner = getattr(module, outer) if outer else module
        setattr(owner, name, _taking(getattr(owner, name), renamed))
    for name, renamed in OVERRIDES.get(short, {}).items():
        _pair_in_subclasses(getattr(module, name), renamed)


def _lost_name(module: ModuleType, names: Mapping[str, str], name: str) -> Any:
    if name == "__all__":
        return exported(module, names)
    if name not in names:
        raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")
    return located(names[name])


def _alias(name: str) -> property:
    return property(attrgetter(name), lambda self, value: setattr(self, name, value))


def _taking(function: Callable[..., Any], renamed: Mapping[str, str]) -> Callable[..., Any]:
    @wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        return function(*arguments, **{renamed.get(name, name): value for name, value in keywords.items()})

    return call


def _pair_in_subclasses(base: Any, renamed: Mapping[str, str]) -> None:
    def init_subclass(cls: type, /, **keywords: Any) -> None:
        super(base, cls).__init_subclass__(**keywords)
        _pair_methods(cls, renamed)

    base.__init_subclass__ = classmethod(init_subclass)
    _pair_methods(base, renamed)


def _pair_methods(cls: Any, renamed: Mapping[str, str]) -> None:
    """A class that writes a method under one of its names gets it under both, so that `super()` finds either."""
    for old, new in renamed.items():
        for given, lacking in (old, new), (new, old):
            if given in vars(cls) and lacking not in vars(cls):
                method = vars(cls)[given]
                if not getattr(method, "__isabstractmethod__", False):
                    setattr(cls, lacking, method)
    for subclass in cls.__subclasses__():
        _pair_methods(subclass, renamed)
