"""A class that a notebook or a script has registered itself, and that has no file of its own."""

import inspect
import sys
from collections.abc import Iterator
from contextlib import suppress
from types import CodeType
from typing import Any

import cloudpickle


def pickled(component: type) -> bytes:
    """By value, with all that it uses of its module, so that a worker need not have that module."""
    module = sys.modules.get(component.__module__)
    if module is None or module.__name__ == "__main__":
        return bytes(cloudpickle.dumps(component))
    cloudpickle.register_pickle_by_value(module)
    try:
        return bytes(cloudpickle.dumps(component))
    finally:
        cloudpickle.unregister_pickle_by_value(module)


def definition(value: Any, module: str, seen: set[int]) -> Any:
    """As JSON, the code of a class and of the functions, classes and plain values of `module` that it refers to.

    The rest of the notebook or script is left out, so that a change to its sweep does not train everything again.
    """

    def of(part: Any) -> Any:
        return definition(part, module, seen)

    if isinstance(value, str | bytes | int | float | None):
        return repr(value)
    if id(value) in seen:
        return None
    seen.add(id(value))
    if isinstance(value, list | tuple):
        return list(map(of, value))
    if isinstance(value, set | frozenset):
        return sorted(map(repr, value))
    if isinstance(value, dict):
        return [(of(key), of(part)) for key, part in value.items()]
    if isinstance(value, staticmethod | classmethod | property):
        return of(value.fget if isinstance(value, property) else value.__func__)
    if getattr(value, "__module__", None) != module:
        return getattr(value, "__name__", None) or getattr(value, "pattern", type(value).__name__)
    if isinstance(value, type):
        members = {name: part for name, part in vars(value).items() if inspect.isfunction(part) or name[:2] != "__"}
        defaults = {name: field.default for name, field in getattr(value, "model_fields", {}).items()}
        return [[name, of(part)] for name, part in (*members.items(), *defaults.items())], list(
            map(of, value.__bases__)
        )
    if not inspect.isfunction(function := inspect.unwrap(value)):
        return of(type(value)), of(getattr(value, "__dict__", None))
    outer = {**function.__globals__, **inspect.getclosurevars(function).nonlocals}
    names = sorted({name for code in _codes(function.__code__) for name in (*code.co_names, *code.co_freevars)})
    return _text(function), [[name, of(outer[name])] for name in names if name in outer]


def _codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes(constant)


def _text(function: Any) -> str:
    """Code that was typed at the interpreter's prompt has no source, so its instructions stand for it."""
    with suppress(OSError):
        return inspect.getsource(function)
    codes = list(_codes(function.__code__))
    constants = [sorted(map(repr, c)) if isinstance(c, frozenset) else c for code in codes for c in code.co_consts]
    return repr([[(c.co_code, c.co_names) for c in codes], [c for c in constants if not isinstance(c, CodeType)]])
