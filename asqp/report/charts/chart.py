"""A figure as plain values."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

#: No more are drawn.
PANELS = 12


class Point(NamedTuple):
    panel: str
    series: str
    #: In `lines`, `None` is a level that holds for every x.
    x: float | str | None
    y: float
    std: float | None = None
    #: The W&B ids of the runs behind it.
    runs: str = ""
    #: `pruned`, or in `scatter` the point's name.
    mark: str = ""


@dataclass
class Chart:
    title: str
    caption: str
    #: `dots` has a name for each x. `heat` has a row for each series.
    kind: Literal["lines", "dots", "heat", "scatter"]
    x: str
    y: str
    points: list[Point]

    @property
    def panels(self) -> dict[str, list[Point]]:
        return grouped(self.points, lambda point: point.panel)

    @property
    def full_caption(self) -> str:
        count = len(self.panels)
        return self.caption + f" The first {PANELS} of {count} panels are drawn: --where chooses others." * (
            count > PANELS
        )


def grouped(items: Iterable[Any], by: Callable[[Any], Any]) -> dict[Any, list[Any]]:
    groups = defaultdict(list)
    for item in items:
        groups[by(item)].append(item)
    return dict(groups)
