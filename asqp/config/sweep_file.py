"""Reading a sweep file: choosing its profile, and applying the changes given on the command line."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from asqp.config.choices import dotted_spelling
from asqp.config.nodes import SIZE_LIMIT, Node, no_key, not_allowed, parse_yaml
from asqp.config.plugins import installed_plugins, read_plugin, use_only
from asqp.config.python_values import node_of
from asqp.config.settings import ABOUT, REST, names_model, setting_fields
from asqp.config.spec import KEYS, Name, Override, Plugins, Spec, read_spec
from asqp.config.validation import validated
from asqp.data.datasets import BUILT_IN
from asqp.errors import InputError, quoted, suggestion
from asqp.files import read_text

FULL = "full"
_PROFILE_KEYS = tuple(key for key in KEYS if key != "name")
_NAME, _PLUGINS = TypeAdapter[str](Name), TypeAdapter[tuple[str, ...]](Plugins)


@dataclass(frozen=True)
class SweepFile:
    path: Path
    spec: Spec
    profile: str
    #: Why that profile, if the file has any.
    reason: str | None
    #: The conditions of `--only`.
    only: Sequence[str] = ()


def load_sweep(
    path: Path | Mapping[str, Any],
    gpus: int,
    profile: str | None = None,
    changes: Sequence[str] | Mapping[str, Any] = (),
    seeds: str | Sequence[int] | None = None,
) -> SweepFile:
    """Reads a file, or a mapping with a file's content, and leaves the chosen profile's plugins in use.

    `changes` are `KEY=VALUE` texts or a mapping, and `seeds` is a text such as `1,2` or a sequence.
    """
    if isinstance(path, Mapping):  # it stands for a file in the current folder
        root, path = node_of(path, "sweep"), Path("sweep")
    else:
        path = Path(path)
        root = parse_yaml(read_text(path, SIZE_LIMIT), str(path))
    entries = _keys(root, "name: my-sweep", (*KEYS, "profiles"))
    if "name" not in entries:
        raise root.error("the sweep has no name. Add a line such as `name: my-sweep`.")
    variants, edits = _variants(entries), _edits(changes)
    plugins = [node for key, node in edits if key.rstrip(".") == "plugins"]
    # A typo in the GPU profile should show on a laptop too. But a file need not suit other plugins than its own.
    for variant in () if plugins else variants.values():
        _use_plugins(variant.get("plugins"), path.parent)
        read_spec(variant)
    chosen, reason = _choose(list(variants), profile, gpus, path)

    entries, forced = variants[chosen], []
    _use_plugins(*((plugins[-1], Path()) if plugins else (entries.get("plugins"), path.parent)))
    if isinstance(seeds, str):
        entries["seeds"] = parse_yaml(f"[{seeds}]", "--seeds", lines=False)
    elif seeds is not None:
        entries["seeds"] = node_of(seeds, "seeds")
    for key, node in edits:
        forced += _apply(entries, key, node)
    if "epochs" in forced and "steps" not in forced:  # the file's steps would leave it without effect
        forced += _apply(entries, *_edits(["steps=null"])[0])
    _unsearch(entries, forced)
    amounts = [key.removeprefix("resources.") for key, _ in edits if key.startswith("resources.")]
    return SweepFile(path, _without(read_spec(entries), forced + amounts), chosen, reason)


def _keys(node: Node, example: str, keys: Sequence[str]) -> dict[str, Node]:
    for key, part in node.mapping(example).items():
        if key in ABOUT:
            raise part.error(f"{key} is a setting. Put it under `base`, or under `axes` with a list of values.")
        if key not in keys:
            raise part.error(no_key(key, keys) + dotted_spelling(key, part.plain(), keys))
    return dict(node.value)


def _use_plugins(listed: Node | None, folder: Path) -> None:
    plugins = installed_plugins()
    if listed and listed.value is not None:
        validated(_PLUGINS, listed)
        for node in listed.value:
            try:
                plugins.append(read_plugin(node.value, folder))
            except OSError as error:
                raise node.error(f"the path cannot be used ({error.strerror}). Give the path of a file.") from None
            except InputError as error:
                if re.match(r".*?\.py:\d+: ", str(error), re.IGNORECASE):  # the fault is in the plugin's text
                    raise
                beside = [path.name for path in folder.glob("*.py") if path.name != node.value]
                raise node.error(str(error) + suggestion(node.value, beside)) from None
    use_only(plugins)


def _variants(entries: dict[str, Node]) -> dict[str, dict[str, Node]]:
    """The file's keys as written, and under each profile."""
    profiles = entries.pop("profiles", None)
    variants = {FULL: entries}
    for name, node in _entries(profiles, "{cpu: {seeds: [1]}}").items():
        if name == FULL:
            raise node.error("`full` stands for the file as written. Give this profile another name.")
        validated(_NAME, replace(node, value=name))
        own = _keys(node, "{base: {epochs: 3}}", _PROFILE_KEYS)
        fixed = _entries(own.get("base"), "{epochs: 5}")
        base = _entries(entries.get("base"), "{epochs: 5}") | fixed
        # The file's resources are meant for its GPUs, and the cpu profile is for when there are none.
        inherited = {key: value for key, value in entries.items() if (name, key) != ("cpu", "resources")}
        if axes := inherited.get("axes"):  # a setting that the profile fixes is no longer an axis
            free = {key: value for key, value in _entries(axes, "{top_k: [1, 3]}").items() if key not in fixed}
            inherited["axes"] = replace(axes, value=free)
        variants[name] = inherited | own | {"base": Node(base, node.place)}
    return variants


def _entries(node: Node | None, example: str) -> dict[str, Node]:
    return {} if node is None or node.value is None else dict(node.mapping(example))


def _choose(names: list[str], asked: str | None, gpus: int, path: Path) -> tuple[str, str | None]:
    if asked is not None:
        if asked not in names:
            raise InputError(
                f"--profile: {path} has no profile {quoted(asked)}. Use {', '.join(names)}.{suggestion(asked, names)}"
            )
        return asked, "you asked for it"
    if "cpu" not in names:
        return FULL, None
    if gpus:
        return FULL, "there is a GPU"
    return "cpu", "no GPU was found; --profile full runs the file as written"


def _edits(changes: Sequence[str] | Mapping[str, Any]) -> list[tuple[str, Node]]:
    if isinstance(changes, Mapping):
        return list(node_of(changes, "asqp.run").value.items())
    edits = []
    for change in [changes] if isinstance(changes, str) else changes:
        place = f"--set {quoted(change)}"
        if not isinstance(change, str) or "=" not in change:
            raise InputError(f"{place}: there is no `=`. Write KEY=VALUE, such as epochs=5 or 'top_k=[1, 3]'.")
        key, _, text = change.partition("=")
        edits.append((key, replace(parse_yaml(text, place, lines=False), place=place)))
    return edits


def _apply(entries: dict[str, Node], key: str, node: Node) -> list[str]:
    """Make one `--set` change. Returns the setting that it fixes for every cell, if it does."""
    (section, dot, inner), settings = key.partition("."), setting_fields()
    if key in settings or (section not in KEYS and dot and any(name.startswith(section + dot) for name in settings)):
        section, inner = "axes" if isinstance(node.value, list) else "base", key
    elif section not in KEYS and dot:
        hint = suggestion(section, KEYS) or " If it is a plugin's, name its file under `plugins`."
        raise node.error(not_allowed(section, f"one of {', '.join(KEYS)}") + hint)
    elif section not in KEYS:
        hint = suggestion(key, (*settings, *KEYS)) or " See docs/sweeps.md for the settings."
        raise node.error(f"there is no setting or key {quoted(key)}.{hint}{dotted_spelling(key, node.plain(), KEYS)}")
    if not inner:
        entries[section] = _from_here("dataset", node) if section == "test_on" else node
        return []

    def edit(name: str, value: Node | None) -> None:
        parts = _entries(entries.get(name), f"{name}=VALUE")
        parts = {k: v for k, v in parts.items() if k != inner} if value is None else parts | {inner: value}
        entries[name] = Node(parts, node.place)

    if section not in ("base", "axes"):
        edit(section, node)
        return []
    if section == "base":
        edit("axes", None)
    edit(section, _from_here(inner, node))
    return [inner]


def _from_here(setting: str, node: Node) -> Node:
    """A path on the command line is relative to the current folder, not to the sweep file."""
    value: Any = node.value
    if isinstance(value, list):
        value = [_from_here(setting, item) for item in value]
    elif isinstance(value, str) and setting == "predictions.path" and value[:1] != "~":
        value = str(Path(value).absolute())
    elif (
        isinstance(value, str)
        and value not in ([REST] if setting == "unlabelled" else BUILT_IN)
        and (setting in ABOUT or names_model(setting))
    ):
        prefix = "file:" if value.startswith("file:") else ""
        is_path = (ABOUT[setting].names if setting in ABOUT else "model") in (
            ("teacher", "labeller") if prefix else ("dataset", "model", "text")
        )
        if is_path and os.path.exists(path := value.removeprefix(prefix)):  # noqa: PTH110 (never raises)
            value = f"{prefix}{Path(path).resolve()}"
    return replace(node, value=value)


def _unsearch(entries: dict[str, Node], forced: list[str]) -> None:
    """A setting that `--set` fixes is not searched."""
    if search := _entries(entries.get("search"), "{trials: 12}"):
        ranges = _entries(search.get("ranges"), "{batch_size: [8, 16]}")
        if left := {name: node for name, node in ranges.items() if name not in forced}:
            search["ranges"] = replace(search["ranges"], value=left)
            entries["search"] = replace(entries["search"], value=search)
        elif ranges:
            del entries["search"]


def _without(spec: Spec, forced: list[str]) -> Spec:
    """The spec with no override or included cell that would undo a `--set`."""

    def rest(values: dict[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in values.items() if name not in forced}

    def weakened(overrides: tuple[Override, ...]) -> tuple[Override, ...]:
        return tuple(replace(override, set=rest(override.set)) for override in overrides)

    axes = {name: values for name, values in spec.axes.items() if name in forced}
    return replace(
        spec,
        overrides=weakened(spec.overrides),
        resources=replace(spec.resources, overrides=weakened(spec.resources.overrides)),
        include=tuple(rest(cell) | axes for cell in spec.include),
    )
