"""Which settings span a sweep's cells, and which cells differ in one of them alone."""

import json
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from typing import Any

from asqp.config.naming import ABLATIONS, completed, varying
from asqp.config.settings import ABOUT, DEFAULTS, METHOD_SETTINGS, REGISTRY_OF, is_option

Values = Mapping[str, Any]
#: Cells that differ in these have different baselines, and are drawn in different panels.
APART = ("dataset", "backbone", "fraction")
#: What tables are sorted by, outermost first.
OUTER = (*APART, "augment")
#: A cell lacks these when they are null, and when they have no effect. It has their partners only in the first case.
_APPLIES_WITH = {"scorer": "entropy", "lora_alpha": "lora_dropout", "fluency": "gate"}
#: A value of these says by itself what it is.
_PLAIN = ("backbone", *(name for name, about in ABOUT.items() if about.names in ("dataset", "class")))


def tabulated(logged: Sequence[Values]) -> list[dict[str, Any]]:
    """The logged cells' settings as tables hold them, with the values of each option in one type.

    A log leaves out a null `steps` and an unused one alike. It is put back for a method that has it in another cell.
    """
    cells = list(map(completed, logged))
    for method, name in dict.fromkeys((cell["method"], name) for cell in cells for name in cell):
        if method != DEFAULTS["method"] and name in METHOD_SETTINGS and DEFAULTS[name] is None:
            cells = [{name: None} | cell if cell["method"] == method else cell for cell in cells]
    for name in {name for cell in cells for name in cell if is_option(name)}:
        own = [cell for cell in cells if name in cell]
        for cell, value in zip(own, _of_one_type([cell[name] for cell in own]), strict=True):
            cell[name] = value
    return cells


def _of_one_type(values: list[Any]) -> list[Any]:
    """Mixed types become text. Strings get quotes if one would pass for another value, as `"1"` would for `1`."""
    kinds = {str if isinstance(v, int) and abs(v) >= 2**63 else type(v) for v in values if v is not None}
    if kinds == {int, float}:
        return [None if value is None else float(value) for value in values]
    if len(kinds) < 2 and str not in kinds:
        return values
    texts = [value if isinstance(value, str | None) else json.dumps(value) for value in values]
    if len(set(map(shown, texts))) < len(set(values)):
        return [None if value is None else json.dumps(value, ensure_ascii=False) for value in values]
    return texts


def outer_first(names: Sequence[str]) -> list[str]:
    return [name for name in OUTER if name in names] + [name for name in names if name not in OUTER]


def free_axes(cells: Sequence[Values], declared: Iterable[str] = (), searched: Container[str] = ()) -> list[str]:
    """The varying settings without those that only follow others, as `lr` follows `order` by an override.

    `APART`, `method` and the axes that the sweep file declares stay. Another stays if some cells differ in it alone.
    Those that a search chose are the first to go.
    """
    names, kept = varying(cells), {*declared, *APART, "method"}
    for name in sorted(names, key=lambda name: (name in searched, names.index(name)), reverse=True):
        rest = [other for other in names if other != name]
        if name not in kept and len({key(cell, rest) for cell in cells}) == len(cells):
            names = rest
    return outer_first(names)


def needed_axes(cells: Sequence[Values], axes: Sequence[str]) -> list[str]:
    """The first of `axes` that are enough to tell these cells apart."""
    needed = list(axes)
    for name in reversed(axes):
        rest = [other for other in needed if other != name]
        if len({key(cell, rest) for cell in cells}) == len({key(cell, needed) for cell in cells}):
            needed = rest
    return needed


def key(cell: Values, names: Iterable[str]) -> tuple[Any, ...]:
    return tuple(map(cell.get, names))


def applies(cell: Values, name: str) -> bool:
    """`top_k` does not apply under `paraphrase`. A `dropout` that is not set is a value like any other."""
    if name in _APPLIES_WITH:
        return cell.get(_APPLIES_WITH[name]) is not None
    if is_option(name):
        return name.partition(".")[0] in map(cell.get, REGISTRY_OF)
    if name in METHOD_SETTINGS and name not in cell and naming_setting([cell]) == "method":
        return False
    return cell.get(name) is not None or DEFAULTS.get(name, 0) is None


def matching(
    ours: Mapping[int, Values], theirs: Mapping[int, Values], names: Sequence[str]
) -> Iterator[tuple[int, int]]:
    """The pairs of cells that agree in each of `names` that applies to both."""

    def by_shape(cells: Mapping[int, Values]) -> dict[tuple[str, ...], list[int]]:
        shapes = defaultdict(list)
        for index, cell in cells.items():
            shapes[tuple(name for name in names if applies(cell, name))].append(index)
        return shapes

    their_shapes = by_shape(theirs)
    for shape, indices in by_shape(ours).items():
        for other_shape, others in their_shapes.items():
            common = [name for name in shape if name in other_shape]
            partners = defaultdict(list)
            for other in others:
                partners[key(theirs[other], common)].append(other)
            yield from ((index, other) for index in indices for other in partners[key(ours[index], common)])


def shown(value: object) -> str:
    """A setting's value in a table."""
    return "-" if value is None else f"{value:g}" if isinstance(value, float) else str(value)


def described(cell: Values, names: Iterable[str]) -> str:
    """A cell in a heading or a legend, such as `rest15, dlo, top_k 3` or `lexicon, min_count 2`."""
    values = {name: shown(cell[name]) for name in names if cell.get(name) is not None}
    if "method" in values:
        values |= {name: value for name, (value, _) in ABLATIONS.items() if cell.get(name) == value}
    method = f"{values.get('method')}." * ("method" in values)
    return ", ".join(text if name in _PLAIN else f"{name.removeprefix(method)} {text}" for name, text in values.items())


def naming_setting(cells: Iterable[Values]) -> str:
    """What cells are called by where nothing tells them apart: `generate`'s by their order, others by their method."""
    return "order" if all(cell.get("method") in (None, DEFAULTS["method"]) for cell in cells) else "method"


def cell_name(cell: Values, names: Iterable[str]) -> str:
    """As `described`, and never empty."""
    return described(cell, names) or str(cell[naming_setting([cell])])
