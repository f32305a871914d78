"""How a sweep's cells are dealt into a figure's panels and series."""

from collections.abc import Callable, Iterable, Sequence
from statistics import fmean, stdev
from typing import Any

import polars as pl

from asqp.plan.axes import APART, applies, cell_name, described, key
from asqp.report.charts.chart import grouped
from asqp.report.pairing import OLD_LOG
from asqp.report.results import Results
from asqp.report.table import Row

#: More series than there are colours are spread over panels.
_SERIES = 10
#: What a figure is there to compare, so these never make panels.
_COMPARED = ("method", "order")


def facets(cells: Sequence[Row], axes: Sequence[str]) -> tuple[list[str], list[str]]:
    """The axes that make panels, and those that make series."""

    def most_series(panels: Sequence[str]) -> int:
        groups = grouped(cells, lambda cell: key(cell, panels)).values()
        return max((len({key(cell, axes) for cell in group}) for group in groups), default=0)

    pairs = {(cell.get("method"), cell.get("backbone")) for cell in cells}
    by_method = 1 < len(pairs) == len({method for method, _ in pairs})  # as taggers beside a generative method
    panels = [name for name in axes if name in APART and not (name == "backbone" and by_method)]
    for name in axes:
        if name not in _COMPARED and most_series(panels) > max(_SERIES, most_series([*panels, name])):
            panels.append(name)
    return panels, [name for name in axes if name not in panels]


def apart_from(results: Results, cells: Sequence[Row], axis: str) -> tuple[list[Row], list[str]]:
    """The cells, and the settings in which those of them agree that differ in `axis` alone and in what follows it.

    A setting that follows an axis is blank in the cells that come back, unless `include` gave it to the cell.
    """
    design = results.design
    followers = [name for name in design.followers if name not in (*APART, *_COMPARED, axis)]

    def as_stated(cell: Row, name: str) -> Any:
        if name not in design.set_by_include[cell["cell"]] or not applies(results.settings[cell["cell"]], name):
            return None
        return "null" if cell[name] is None else cell[name]

    cells = [cell | {name: as_stated(cell, name) for name in followers} for cell in cells]
    names = [name for name in results.axes if name in design.axes or len({cell[name] for cell in cells}) > 1]
    return cells, [name for name in names if name != axis]


def follower_caption(results: Results, axis: str, lines: Iterable[Sequence[Row]]) -> str:
    """The sentences for a caption that name what else changes along any of `lines`. Empty if nothing does."""
    if not (names := results.design.along_with(axis, [[cell["cell"] for cell in line] for line in lines])):
        return ""
    return f" Changing along with {axis}: {', '.join(names)}." + f" {OLD_LOG}" * results.design.guessed


def namer(
    cells: Sequence[Row], axes: Sequence[str], name: Callable[[Row, Sequence[str]], str] = cell_name
) -> Callable[[Row], tuple[str, str]]:
    """Gives a cell's panel and series."""
    panels, series = facets(cells, axes)
    return lambda cell: (described(cell, panels), name(cell, series))


def under_each_backbone(cells: Sequence[Row]) -> list[Row]:
    """A cell without a backbone is repeated for each backbone on its dataset, so that it stands in their panels."""
    with_one = grouped((cell for cell in cells if cell["backbone"]), lambda cell: cell["dataset"])
    backbones = {dataset: dict.fromkeys(cell["backbone"] for cell in own) for dataset, own in with_one.items()}
    return [
        cell | {"backbone": backbone}
        for cell in cells
        for backbone in ([cell["backbone"]] if cell["backbone"] else backbones.get(cell["dataset"], [None]))
    ]


def finished_cells(results: Results) -> list[Row]:
    return results.cells.filter(pl.col("finished") > 0).rows(named=True)


def keys_by_cell(runs: pl.DataFrame) -> dict[int, list[str]]:
    return dict(runs.group_by("cell").agg("key").iter_rows())


def summaries_by_cell(results: Results) -> dict[int, list[dict[str, Any]]]:
    runs = keys_by_cell(results.finished)
    return {cell: [results.summaries.get(run, {}) for run in own] for cell, own in runs.items()}


def spread(values: Sequence[float]) -> tuple[float, float | None]:
    return fmean(values), stdev(values) if len(values) > 1 else None
