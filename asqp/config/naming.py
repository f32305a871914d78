"""Which settings tell a sweep's cells apart, and a cell's name. Cells are their effective settings here."""

from collections.abc import Mapping, Sequence
from typing import Any

from asqp.config.settings import DEFAULTS, METHOD_SETTINGS, REGISTRY_OF, UNTRAINED, is_option
from asqp.registry import METHODS

#: Values that make a method less than the published one, with what a table says of each. They are always shown.
ABLATIONS = {
    "simrp.parser": ("none", "simrp without its parser retrieves by meaning alone, and is not the published SimRP.")
}


def setting_names(cells: Sequence[Mapping[str, Any]]) -> list[str]:
    """The built-in settings, and the options that these cells have. No plugin need be loaded for this."""
    return [*DEFAULTS, *dict.fromkeys(name for cell in cells for name in cell if is_option(name))]


def completed(cell: Mapping[str, Any]) -> dict[str, Any]:
    """A cell's stored settings as `effective` gives them. Releases before 0.5 had no choice of these."""
    later = () if "method" in cell else ("method", "loss", "select")
    single = {} if "ensemble" in cell or cell.get("method") in UNTRAINED else {"ensemble": 1}
    return {**cell, **{name: DEFAULTS[name] for name in later}, **single}


def varying(cells: Sequence[Mapping[str, Any]]) -> list[str]:
    """The settings that tell cells apart, given their effective settings.

    `top_k: 3` beside a `paraphrase` cell does not, but `dropout: 0` beside the backbone's own dropout does.
    """

    def values(name: str) -> set[Any]:
        if name in ABLATIONS and ABLATIONS[name][0] in (cell.get(name) for cell in cells):
            return {None, ABLATIONS[name][0]}
        if is_option(name):
            return {cell.get(name) for cell in cells if name.partition(".")[0] in map(cell.get, REGISTRY_OF)}
        able = {cell.get("method") for cell in cells if cell.get(name) is not None}
        found = {cell.get(name) for cell in cells if name not in METHOD_SETTINGS or cell.get("method") in able}
        return found if DEFAULTS[name] is None else found - {None}

    return [name for name in setting_names(cells) if len(values(name)) > 1 and not _follows_method(name, cells)]


def _follows_method(name: str, cells: Sequence[Mapping[str, Any]]) -> bool:
    """Whether each cell has its built-in method's own default. A backbone is worth naming even then."""

    def has_default(cell: Mapping[str, Any]) -> bool:
        default = getattr(METHODS.built_in.get(cell.get("method", "")), "defaults", {}).get(name, DEFAULTS[name])
        return bool(cell.get(name, None if DEFAULTS[name] is None else default) == default)

    return name in METHOD_SETTINGS and name != "backbone" and all(map(has_default, cells))


def label(cell: Mapping[str, Any], names: Sequence[str]) -> str:
    """A cell in a few words, such as `order=dlo top_k=3`."""
    plain = next((name for name in ("method", "loss") if cell.get(name, DEFAULTS[name]) != DEFAULTS[name]), "order")
    return " ".join(f"{name}={cell[name]}" for name in names if name in cell) or f"{plain}={cell[plain]}"
