"""Which settings span a sweep's cells, and which cells differ in one of them alone."""

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from typing import Any

from asqp.config.settings import DEFAULTS, varying

Values = Mapping[str, Any]
#: Cells that differ in these have different baselines, and are drawn in different panels.
APART = ("dataset", "backbone", "fraction")
#: What tables are sorted by, outermost first.
OUTER = (*APART, "augment")
#: A cell lacks these when they are null, and when they have no effect. It has their partners only in the first case.
_APPLIES_WITH = {"scorer": "entropy", "lora_alpha": "lora_dropout", "fluency": "gate"}


def outer_first(names: Sequence[str]) -> list[str]:
    return [name for name in OUTER if name in names] + [name for name in names if name not in OUTER]


def free_axes(cells: Sequence[Values], declared: Iterable[str] = (), searched: Container[str] = ()) -> list[str]:
    """The varying settings without those that only follow others, as `lr` follows `order` by an override.

    `APART` and the axes that the sweep file declares stay. Another setting stays if some cells differ in it alone.
    Those that a search chose are the first to go.
    """
    names, kept = varying(cells), {*declared, *APART}
    for name in sorted(names, key=lambda name: (name in searched, names.index(name)), reverse=True):
        rest = [other for other in names if other != name]
        if name not in kept and len({key(cell, rest) for cell in cells}) == len(cells):
            names = rest
    return outer_first(names)


def key(cell: Values, names: Iterable[str]) -> tuple[Any, ...]:
    return tuple(map(cell.get, names))


def applies(cell: Values, name: str) -> bool:
    """`top_k` does not apply under `paraphrase`. A `dropout` that is not set is a value like any other."""
    if name in _APPLIES_WITH:
        return cell.get(_APPLIES_WITH[name]) is not None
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
    """A cell in a heading or a legend, such as `rest15, dlo, top_k 3`."""
    plain = ("dataset", "backbone", "order", "template")
    words = [
        shown(cell[name]) if name in plain else f"{name} {shown(cell[name])}"
        for name in names
        if cell.get(name) is not None
    ]
    return ", ".join(words)
