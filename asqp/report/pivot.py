"""A table as papers print them: some settings down the side, and others across the top."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from asqp.config.naming import varying
from asqp.plan.axes import APART, described, key, naming_setting, shown
from asqp.report.layout import Layout
from asqp.report.results import STATUSES, Results
from asqp.report.table import (
    BESIDE_LABELS,
    PERCENT,
    SYSTEM,
    Column,
    Row,
    Table,
    heading,
    in_order,
    marked,
    number,
    seeds,
    shared_notes,
    with_system,
)

UPDATES = Column("updates", lambda row: number(row["updates"], ".0f"), ("updates",))
_SEEDS = Column("seeds", seeds, STATUSES)


def pivot_table(
    title: str, results: Results, cells: pl.DataFrame, columns: Sequence[Column], notes: list[str], layout: Layout
) -> Table:
    """One cell of the sweep stands at each crossing. Axes that `layout` leaves out go down, and are never averaged."""
    if cells.is_empty():
        return Table(f"{title}: {heading(results, results.axes)}", [], [], 0, notes, cells.select("dataset"))
    across = layout.columns
    if across is None:
        across = tuple(name for name in results.axes if name == "dataset" and name not in layout.rows)
    down = [*layout.rows, *(name for name in results.axes if name not in (*layout.rows, *across))]
    listed = in_order(cells, down).rows(named=True)
    if results.labels:
        down = [*(name for name in down if name in BESIDE_LABELS), SYSTEM]
        listed = with_system(results, listed, [*down, *across])
    grid = {(key(row, down), key(row, across)): row for row in listed}
    lines = {key(row, down): row for row in listed}
    tops = {key(row, across): row for row in in_order(cells, across).rows(named=True)}

    # A setting that follows the axes is shown where it is constant: beside the row, in the heading, or in each entry.
    beside, above, inside = list(down), list(across), []
    for name in () if results.labels else varying(results.chosen):
        if name in (*down, *across):
            continue
        if _follows(listed, name, down):
            beside.append(name)
        elif _follows(listed, name, across):
            above.append(name)
        else:
            inside.append(_setting(name))
    beside = beside or [name for name in [naming_setting(listed)] if name not in across]
    counted = [row for row in listed if row["updates"] is not None]
    if not _follows(counted, "updates", [name for name in across if name in APART]):
        inside.append(UPDATES)
    counts = {seeds(row) for row in listed}
    alike = len(counts) == 1 and listed[0]["complete"]
    parts = [*[_SEEDS] * (not alike), *inside, *columns]

    names = {top: described(row, above) or (f"no {', '.join(across)}" if across else "") for top, row in tops.items()}
    slots = [(top, column) for top in tops for column in parts]
    rows = [
        [shown(row[name]) for name in beside] + [_entry(grid.get((line, top)), column) for top, column in slots]
        for line, row in lines.items()
    ]
    entries = [
        ((r, c), grid[line, top], column)
        for r, line in enumerate(lines)
        for c, (top, column) in enumerate(slots, len(beside))
        if (line, top) in grid
    ]
    frame: dict[str, list[Any]] = {name: [row[name] for row in lines.values()] for name in beside}
    for top in tops:
        for figure in (*STATUSES, *(figure for column in parts for figure in column.figures), "runs"):
            frame[f"{names[top]} {figure}".strip()] = [grid.get((line, top), {}).get(figure) for line in lines]
    unit = PERCENT.replace("the finished seeds", f"{min(counts)} seed{'s' * (counts != {'1'})}") if alike else PERCENT
    table = Table(
        title=f"{title}: {heading(results, varying(results.chosen) if results.labels else [*beside, *above])}",
        header=[*beside, *(column.name for _, column in slots)],
        rows=rows,
        left=len(beside),
        notes=[unit, *shared_notes(results, listed), *notes],
        frame=pl.DataFrame(frame).with_columns(profile=pl.lit(results.sweep["profile"])),
    )
    groups = [""] * len(beside) + [names[top] for top, _ in slots] if across else []
    return marked(replace(table, groups=groups), entries)


def _follows(cells: Sequence[Row], name: str, axes: Sequence[str]) -> bool:
    """Whether cells that agree in `axes` agree in `name`."""
    return len({key(cell, [*axes, name]) for cell in cells}) == len({key(cell, axes) for cell in cells})


def _setting(name: str) -> Column:
    return Column(name, lambda row: shown(row[name]), (name,))


def _entry(row: Row | None, column: Column) -> str:
    return "" if row is None else column.show(row) if column is _SEEDS else column.entry(row)
