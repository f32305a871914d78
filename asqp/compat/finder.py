"""The import hook: it makes up the modules that are gone, and gives today's modules their aliases."""

import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from asqp.compat.aliases import ALIASED, add_aliases, exported, located
from asqp.compat.table import MODULES, NAMES, PACKAGES, REPLACED


class Finder:
    """This is also the loader of the modules that are gone."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        package, _, short = name.partition(".")
        if package != "asqp":
            return None
        if short in MODULES or short in PACKAGES:
            loader: Any = self
            return ModuleSpec(name, loader, is_package=short in PACKAGES)
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :] if short in ALIASED else ():
            if hasattr(finder, "find_spec") and (spec := finder.find_spec(name, path, target)):
                spec.loader = _AliasingLoader(spec.loader)  # type: ignore[assignment]
                return spec
        return None

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return (_GoneModule if spec.submodule_search_locations is None else _GonePackage)(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        if isinstance(module, _GoneModule):
            _successor(module)


class _AliasingLoader:
    def __init__(self, loader: Any) -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        add_aliases(module)


class _GonePackage(ModuleType):
    def __getattr__(self, name: str) -> ModuleType:
        """In 0.4.0, importing one module of a package made those that it used attributes of the package too."""
        if (short := f"{_short(self)}.{name}") in MODULES or short in PACKAGES:
            return import_module(f"asqp.{short}")
        raise AttributeError(f"module {self.__name__!r} has no attribute {name!r}")


class _GoneModule(ModuleType):
    """A view of its successor. A constant that a program sets here is set there, where it is read."""

    def __getattr__(self, name: str) -> Any:
        names = NAMES.get(_short(self), {})
        if name == "__all__":
            return exported(_successor(self), names)
        if name in names:
            return located(names[name])
        if self._is_successors(name) and hasattr(successor := _successor(self), name):
            return getattr(successor, name)
        if name in REPLACED and hasattr(_successor(self), name):
            return located(REPLACED[name])
        raise AttributeError(f"module {self.__name__!r} has no attribute {name!r}")

    def __setattr__(self, name: str, value: object) -> None:
        ModuleType.__setattr__(_successor(self) if self._is_successors(name) else self, name, value)

    def __delattr__(self, name: str) -> None:
        ModuleType.__delattr__(_successor(self) if self._is_successors(name) else self, name)

    def __dir__(self) -> list[str]:
        return [*vars(self), *self.__all__]

    def _is_successors(self, name: str) -> bool:
        return not (name.startswith("__") or name in REPLACED or name in NAMES.get(_short(self), ()))


def _short(module: ModuleType) -> str:
    return module.__name__.removeprefix("asqp.")


def _successor(module: ModuleType) -> ModuleType:
    return import_module(f"asqp.{MODULES[_short(module)]}")
