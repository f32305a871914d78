"""Reading a sweep file: choosing its profile, and applying the changes given on the command line."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from asqp.config.nodes import SIZE_LIMIT, Node, parse_yaml
from asqp.config.plugins import installed_plugins, read_plugin, use_only
from asqp.config.settings import DEFAULTS
from asqp.config.spec import Override, Spec, SpecReader
from asqp.data.datasets import BUILT_IN
from asqp.errors import InputError, quoted, suggestion
from asqp.files import read_text

FULL = "full"
_PROFILE_KEYS = tuple(key for key in SpecReader.KEYS if key != "name")


@dataclass(frozen=True)
class SweepFile:
    path: Path
    spec: Spec
    profile: str
    #: Why that profile, if the file has any.
    reason: str | None


def load_sweep(
    path: Path, gpus: int, profile: str | None = None, changes: Sequence[str] = (), seeds: str | None = None
) -> SweepFile:
    """`changes` are `KEY=VALUE` texts, and `seeds` is one such as `1,2`."""
    root = parse_yaml(read_text(path, SIZE_LIMIT), str(path))
    entries = dict(root.mapping("name: my-sweep", (*SpecReader.KEYS, "profiles")))
    if "name" not in entries:
        raise root.error("the sweep has no name. Add a line such as `name: my-sweep`.")
    listed = entries["plugins"].items("[mine.py]") if "plugins" in entries else []
    use_only([*installed_plugins(), *(read_plugin(node.value, path.parent) for node in listed)])
    variants = _variants(entries)
    for variant in variants.values():  # a typo in the GPU profile should show on a laptop too
        SpecReader().read(variant)
    chosen, reason = _choose(list(variants), profile, gpus, path)

    entries, forced = variants[chosen], []
    if seeds is not None:
        entries["seeds"] = parse_yaml(f"[{seeds}]", "--seeds", lines=False)
    for change in changes:
        forced += _apply(entries, change)
    if "epochs" in forced and "steps" not in forced:  # the file's steps would leave it without effect
        forced += _apply(entries, "steps=null")
    _unsearch(entries, forced)
    amounts = [name for name in ("cpu", "gpu") if any(change.startswith(f"resources.{name}=") for change in changes)]
    return SweepFile(path, _without(SpecReader().read(entries), forced + amounts), chosen, reason)


def _variants(entries: dict[str, Node]) -> dict[str, dict[str, Node]]:
    """The file's keys as written, and under each profile."""
    profiles = entries.pop("profiles", None)
    variants = {FULL: entries}
    for name, node in _entries(profiles, "{cpu: {seeds: [1]}}").items():
        if name == FULL:
            raise node.error("`full` stands for the file as written. Give this profile another name.")
        SpecReader().name(replace(node, value=name))
        own = node.mapping("{base: {epochs: 3}}", _PROFILE_KEYS)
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


def _apply(entries: dict[str, Node], change: str) -> list[str]:
    """Make one `--set` change. Returns the setting that it fixes for every cell, if it does."""
    key, equals, text = change.partition("=")
    place = f"--set {quoted(change)}"
    if not equals:
        raise InputError(f"{place}: there is no `=`. Write KEY=VALUE, such as epochs=5 or 'top_k=[1, 3]'.")
    node = parse_yaml(text, place, lines=False)
    section, dot, inner = key.partition(".")
    if not dot and section not in SpecReader.KEYS:
        if section not in DEFAULTS:
            hint = suggestion(section, (*DEFAULTS, *SpecReader.KEYS)) or " See docs/sweeps.md for the settings."
            raise node.error(f"there is no setting or key {quoted(section)}.{hint}")
        section, inner = "axes" if isinstance(node.value, list) else "base", key
    section = replace(node, value=section).word(SpecReader.KEYS)
    if not inner:
        entries[section] = node
        return []

    def edit(name: str, value: Node | None) -> None:
        parts = _entries(entries.get(name), f"{name}=VALUE")
        parts = {k: v for k, v in parts.items() if k != inner} if value is None else parts | {inner: value}
        entries[name] = Node(parts, place)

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
    elif isinstance(value, str) and value not in BUILT_IN:
        prefix = "file:" if value.startswith("file:") else ""
        is_path = setting in (("teacher", "attack") if prefix else ("dataset", "backbone", "scorer"))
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
