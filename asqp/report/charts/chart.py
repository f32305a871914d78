"""A figure as plain values, and how cells are dealt into its panels and series."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean, stdev
from typing import Any, Literal, NamedTuple

import polars as pl

from asqp.report.axes import APART, described, key
from asqp.report.results import Results
from asqp.report.table import Row

#: A panel has at most this many series, one for each colour.
SERIES = 8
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

    @property
    def frame(self) -> pl.DataFrame:
        return pl.DataFrame(self.points, schema=Point._fields, orient="row", infer_schema_length=None, strict=False)


def grouped(items: Iterable[Any], by: Callable[[Any], Any]) -> dict[Any, list[Any]]:
    groups = defaultdict(list)
    for item in items:
        groups[by(item)].append(item)
    return dict(groups)


def facets(cells: Sequence[Row], axes: Sequence[str]) -> tuple[list[str], list[str]]:
    """The axes that make panels, and those that make series. Other data or backbones get other panels."""
    panels = [name for name in axes if name in APART]
    series = [name for name in axes if name not in panels]
    while any(
        len({key(cell, series) for cell in panel}) > SERIES
        for panel in grouped(cells, lambda cell: key(cell, panels)).values()
    ):
        panels.append(series.pop(0))
    return panels, series


def namer(cells: Sequence[Row], axes: Sequence[str]) -> Callable[[Row], tuple[str, str]]:
    """Gives a cell's panel and series."""
    panels, series = facets(cells, axes)
    return lambda cell: (described(cell, panels), described(cell, series) or cell["order"])


def finished_cells(results: Results) -> list[Row]:
    return results.cells.filter(pl.col("finished") > 0).rows(named=True)


def summaries_by_cell(results: Results) -> dict[int, list[dict[str, Any]]]:
    runs = grouped(results.finished.select("cell", "key").iter_rows(), lambda run: run[0])
    return {cell: [results.summaries[key] for _, key in own] for cell, own in runs.items()}


def spread(values: Sequence[float]) -> tuple[float, float | None]:
    return fmean(values), stdev(values) if len(values) > 1 else None
