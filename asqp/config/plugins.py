"""Plugins: users' Python files and modules that register classes. Their source is in keys, and goes to the workers."""

import pickle
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib.metadata import entry_points
from importlib.util import find_spec
from os import PathLike
from pathlib import Path

from asqp.config.settings import REGISTRY_OF, Settings
from asqp.config.sources import Source, import_afresh, sources_from
from asqp.digests import digest
from asqp.errors import InputError, quoted
from asqp.plugin_errors import blamed
from asqp.registry import REGISTRIES, Registration, Registry, collecting

ENTRY_POINT = "asqp.plugins"


@dataclass(frozen=True)
class Plugin:
    """All that a process needs to register a plugin's classes."""

    #: Such as `lexicon.py`. It holds no folder, so it may be published.
    name: str
    #: A digest of the code. Moving or renaming the file does not change it.
    identity: str
    #: The file's absolute path or the module's name, for messages. A class of the running program has none.
    location: str | None
    module: str
    sources: dict[str, Source] = field(default_factory=dict, compare=False, repr=False)
    #: In place of sources, for a class of the running program: its kind, its name and its pickle.
    pickled: tuple[str, str, bytes] | None = field(default=None, compare=False, repr=False)


#: By module, the plugin that was last run under that name and what it registered.
_loaded: dict[str, tuple[Plugin, list[Registration]]] = {}
#: By kind and name, the plugin of each class that is in use.
_owners: dict[tuple[str, str], Plugin] = {}


def read_plugin(name: str | PathLike[str], relative_to: Path = Path()) -> Plugin:
    """Of a Python file, or of a module that is in `relative_to` or installed. Its code is not run."""
    text = str(name)
    is_module = all(map(str.isidentifier, text.split("."))) and not text.lower().endswith(".py")
    with blamed(text, is_loading=True):
        if not is_module or (relative_to / f"{text}.py").is_file():
            path = (relative_to / Path(f"{text}.py" if is_module else text).expanduser()).resolve()
            if path.suffix.lower() != ".py":
                raise InputError(f"{path}: a plugin is a Python file, whose name ends in .py, or the name of a module.")
            module = "asqp_plugin_" + re.sub(r"\W", "_", path.stem)
            sources = sources_from(module, path, path.parent)
            texts = {"" if key == module else key: source.text for key, source in sources.items()}
            return Plugin(path.name, digest(texts), str(path), module, sources)
        top = text.partition(".")[0]
        root = relative_to.resolve() if (relative_to / top / "__init__.py").is_file() else _installed_root(top, text)
        package = root.joinpath(*text.split("."), "__init__.py")
        sources = sources_from(text, package if package.is_file() else package.parent.with_suffix(".py"), root, top)
        return Plugin(text, digest({key: source.text for key, source in sources.items()}), text, text, sources)


def installed_plugins() -> list[Plugin]:
    """Those that packages have announced under the entry point."""
    return [read_plugin(point.module) for point in sorted(entry_points(group=ENTRY_POINT), key=lambda p: p.value)]


def add_plugins(plugins: Iterable[Plugin]) -> None:
    """Runs each that has not run yet or has changed, and puts its classes in use."""
    places: dict[tuple[str, str], str] = {}
    for plugin in plugins:
        for kind, name, component, place in _registrations(plugin):
            if places.setdefault((kind, name), place) != place:
                raise InputError(
                    f"{place}: the {kind} {name} is also registered at {places[kind, name]}. Give one another name."
                )
            REGISTRIES[kind].of_plugins[name], _owners[kind, name] = component, plugin


def use_only(plugins: Iterable[Plugin]) -> None:
    """So that a sweep does not find the plugins of an earlier one in the same process."""
    _owners.clear()
    for registry in REGISTRIES.values():
        registry.of_plugins = {}
    add_plugins(plugins)


@contextmanager
def using(names: Sequence[str | PathLike[str]] = (), installed: bool = True) -> Iterator[None]:
    """Within the block, these plugins and the installed ones are in use. Afterwards those of before are."""
    before = {kind: registry.of_plugins for kind, registry in REGISTRIES.items()}, dict(_owners)
    try:
        listed = [names] if isinstance(names, str | PathLike) else names
        use_only([*(installed_plugins() if installed else ()), *map(read_plugin, listed)])
        yield
    finally:
        use_only([])
        _owners.update(before[1])
        for kind, classes in before[0].items():
            REGISTRIES[kind].of_plugins = classes


def plugin_of(registry: Registry, name: str) -> Plugin | None:
    """The plugin that a class comes from, or `None` if it is built in."""
    if name in registry.built_in or name not in registry:
        return None
    if (key := (registry.kind, name)) not in _owners:
        _owners[key] = _of_program(registry, name)
    return _owners[key]


def plugins_of(settings: Settings) -> dict[str, Plugin]:
    """The plugins that a cell uses, by the setting that names a class of each."""
    found = {name: plugin_of(REGISTRY_OF[name], getattr(settings, name)) for name in settings.classes()}
    return {name: plugin for name, plugin in found.items() if plugin}


def _registrations(plugin: Plugin) -> list[Registration]:
    if plugin.module not in _loaded or _loaded[plugin.module][0] != plugin:
        with blamed(plugin.name, is_loading=True), collecting() as found:
            if plugin.pickled:
                found.append(Registration(*plugin.pickled[:2], pickle.loads(plugin.pickled[2]), plugin.name))
            else:
                import_afresh(plugin.module, plugin.sources)
        if not found:
            raise InputError(f'{plugin.location}:1: it registers nothing. Put @asqp.register("NAME") above a class.')
        _loaded[plugin.module] = plugin, found
    return _loaded[plugin.module][1]


def _of_program(registry: Registry, name: str) -> Plugin:
    from asqp.config.definitions import definition, pickled  # which few sweeps need

    component, title = registry[name], f"the {registry.kind} {name}"
    try:
        data = pickled(component)
    except Exception as error:  # any object's own pickling may fail
        raise InputError(
            f"{title} cannot be sent to the workers ({error}). Put it in a file, and name that under `plugins`."
        ) from None
    identity = digest(definition(component, component.__module__, set()))
    plugin = Plugin(component.__name__, identity, None, title, pickled=(registry.kind, name, data))
    _loaded[title] = plugin, [Registration(registry.kind, name, component, plugin.name)]
    return plugin


def _installed_root(top: str, name: str) -> Path:
    spec = find_spec(top)
    folders = list(spec.submodule_search_locations or ()) if spec else []
    if not spec or not (folders or str(spec.origin).endswith(".py")):
        raise InputError(f"there is no module {quoted(name)}. Install it, or give a file's name that ends in .py.")
    return Path(folders[0] if folders else str(spec.origin)).parent
