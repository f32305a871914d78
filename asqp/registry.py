"""The classes that a sweep can name: methods, order strategies, templates, losses, teachers and readers.

Built-in classes and those of plugins all come here through `register`. docs/extending.md is the users' guide.
"""

import inspect
import re
import traceback
from abc import ABC
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from importlib import import_module
from typing import Any, ClassVar, NamedTuple, TypeVar

from asqp.errors import InputError, quoted

_Class = TypeVar("_Class", bound=type["Component"])
_Component = TypeVar("_Component", bound="Component")


class Registry(Mapping[str, Any]):
    """The classes of one kind, by name."""

    def __init__(self, kind: str, module: str, takes_options: bool = False) -> None:
        """Importing `module` registers the built-in classes. That is put off until one is asked for."""
        self.kind, self.takes_options, self._module = kind, takes_options, module
        self._built_in: dict[str, Any] = {}
        #: Those that the running program has registered itself, as a notebook's cell does.
        self.of_program: dict[str, Any] = {}
        #: Those of the plugins that are in use.
        self.of_plugins: dict[str, Any] = {}

    @property
    def built_in(self) -> dict[str, Any]:
        if module := self._module:
            import_module(module)
            self._module = ""
        return self._built_in

    def __getitem__(self, name: str) -> Any:
        return self.built_in.get(name) or self.of_plugins.get(name) or self.of_program[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.built_in | self.of_program | self.of_plugins)

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def spellings(self) -> list[str]:
        """The names as a user writes them. A teacher may take an argument, as in `file:PATH`."""
        return [f"{name}:{own.argument}" if own.argument else name for name, own in self.items()]

    def accepts(self, value: str) -> bool:
        name, colon, argument = value.partition(":")
        return name in self and bool(colon) == bool(argument) == bool(self[name].argument)


METHODS = Registry("method", "asqp.methods", takes_options=True)
ORDER_STRATEGIES = Registry("order strategy", "asqp.targets.strategies", takes_options=True)
LOSSES = Registry("loss", "asqp.model.losses", takes_options=True)
TEMPLATES = Registry("template", "asqp.targets.templates")
TEACHERS = Registry("teacher", "asqp.rewrite.api.teacher")
READERS = Registry("reader", "asqp.data.readers")
REGISTRIES = {each.kind: each for each in (METHODS, ORDER_STRATEGIES, LOSSES, TEMPLATES, TEACHERS, READERS)}


class Component(ABC):
    """What `register` takes: the base of `Method`, `OrderStrategy`, `Loss`, `Template`, `Teacher` and `Reader`."""

    registry: ClassVar[Registry]
    #: A subclass of `asqp.Options`. Each of its fields is a setting, called `NAME.field`.
    Options: ClassVar[Any] = None
    #: The values of those settings in the cell at hand.
    options: Any = None
    #: What the docs call its argument, if its name takes one as `file:PATH` does.
    argument: ClassVar[str | None] = None

    @classmethod  # noqa: B027 (most kinds have nothing more to check)
    def check(cls, name: str) -> None:
        """Raises `InputError` if the class cannot be registered under this name."""

    @classmethod
    def create(cls: type[_Component], **attributes: Any) -> _Component:
        """An instance that has its attributes before `__init__` runs, so that a user's class need not pass them on."""
        component = cls.__new__(cls)
        vars(component).update(attributes)
        cls.__init__(component)
        return component


class Registration(NamedTuple):
    kind: str
    name: str
    component: Any
    #: Where `register` was called, such as `lexicon.py:4`.
    place: str


_collected: list[list[Registration]] = []


def register(name: str) -> Callable[[_Class], _Class]:
    """A class decorator that gives a method, order strategy, template, loss, teacher or reader its name in sweeps."""
    if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]{0,39}", name):
        raise InputError(
            f'{quoted(name)} is not a name to register. Write @asqp.register("NAME"), with up to 40 letters, digits, '
            "_ and -, and a letter first."
        )
    caller = traceback.extract_stack(limit=2)[0]

    def add(component: _Class) -> _Class:
        _check(component, name)
        registry = component.registry
        if component.__module__.startswith("asqp."):
            registry._built_in[name] = component
        elif name in registry.built_in:
            raise InputError(f"{quoted(name)} is a built-in {registry.kind}. Give yours another name.")
        elif _collected:
            _collected[-1].append(Registration(registry.kind, name, component, f"{caller.filename}:{caller.lineno}"))
        else:
            registry.of_program[name] = component
        return component

    return add


@contextmanager
def collecting() -> Iterator[list[Registration]]:
    """What a plugin registers within the block goes into the list, and into no registry."""
    _collected.append([])
    try:
        yield _collected[-1]
    finally:
        _collected.pop()


def _check(component: Any, name: str) -> None:
    if not (isinstance(component, type) and issubclass(component, Component) and hasattr(component, "registry")):
        raise InputError(
            f"{quoted(name)} cannot be registered. Make it a subclass of asqp.Method, asqp.OrderStrategy, "
            "asqp.Template, asqp.Loss, asqp.Teacher or asqp.Reader."
        )
    title = f"the {component.registry.kind} {name}"
    for base in component.__mro__[1:]:
        for method in sorted(getattr(base, "__abstractmethods__", ())):
            wanted = list(inspect.signature(getattr(base, method)).parameters)
            is_static = not inspect.isfunction(inspect.getattr_static(component, method))
            if method in component.__abstractmethods__ or not _takes(getattr(component, method), wanted[is_static:]):
                raise InputError(f"{title} needs a method `def {method}({', '.join(wanted)})`. Add it.")
    if component.Options is not None:
        if not component.registry.takes_options:
            raise InputError(f"{title} has Options, which only methods, order strategies and losses can have.")
        if not hasattr(component.Options, "check_fields"):
            raise InputError(f"{title} has Options of another kind. Write `class Options(asqp.Options):`.")
        component.Options.check_fields(name)
    if not component.__module__.startswith("asqp.") and not _takes(component.__init__, ["self"]):
        raise InputError(f"{title} has an __init__ that takes arguments, and none are given. Remove them.")
    component.check(name)


def _takes(function: Any, arguments: list[str]) -> bool:
    try:
        inspect.signature(function).bind(*arguments)
    except TypeError:
        return False
    return True
