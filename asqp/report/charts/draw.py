"""A chart as SVG and PDF. The same chart gives the same bytes."""

import io
import math
import textwrap
import warnings
from collections.abc import Sequence
from itertools import cycle
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from asqp.errors import printable
from asqp.report.charts.chart import PANELS, Chart, Point, grouped

_STYLE: dict[Any, Any] = {
    "font.size": 8,
    "axes.titlesize": 8,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "text.parse_math": False,  # a user's `$` is a dollar
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
    "svg.hashsalt": "asqp",
}
# Colours that stay apart for colour-blind readers, and markers for print without colour.
_COLOURS = (
    "#0072b2",
    "#d55e00",
    "#009e73",
    "#cc79a7",
    "#e69f00",
    "#56b4e9",
    "#000000",
    "#888888",
    "#882255",
    "#999933",
)
_MARKERS = "os^Dv<>P*"
Looks = dict[str, dict[str, Any]]


def draw(chart: Chart) -> dict[str, bytes]:
    """By file type."""
    files = {}
    with matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(_STYLE)
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure = _figure(chart)
        ConstrainedLayoutEngine().execute(figure)  # once, and not for each file
        figure.set_layout_engine(None)
        for kind, metadata in ("svg", {"Date": None}), ("pdf", {"CreationDate": None}):
            figure.savefig(file := io.BytesIO(), format=kind, metadata=metadata)
            files[kind] = file.getvalue()
    return files


def _figure(chart: Chart) -> Figure:
    panels = list(chart.panels.items())[:PANELS]
    points = [point for _, own in panels for point in own]
    names = dict.fromkeys(point.series for point in points)
    looks = {name: {"color": c, "marker": m} for name, c, m in zip(names, cycle(_COLOURS), cycle(_MARKERS))}
    most_x, most_series = (max(len({point[n] for point in own}) for _, own in panels) for n in (2, 1))
    wide = chart.kind == "heat" and most_x > 8
    across = 1 if wide else len(panels) if len(panels) < 4 else 2 if len(panels) == 4 else 3
    down = math.ceil(len(panels) / across)
    width = 7.0 if wide or across > 1 else 4.2
    height = {
        "dots": 0.9 + most_x * max(0.14, 0.07 * most_series + 0.08),
        "heat": (1.4 if wide else 0.8) + 0.25 * most_series,
    }.get(chart.kind, 2.3)
    has_legend = chart.kind in ("lines", "dots") and len(names) > 1
    labels = [_short(name, 60) for name in names]
    legend_columns = max(1, min(len(names), int(width / (0.065 * max(map(len, labels)) + 0.6))))
    legend_height = (0.18 * math.ceil(len(names) / legend_columns) + 0.1) * has_legend
    figure = Figure((width, down * height + legend_height), layout="constrained")
    handles: dict[str, Any] = {}
    for index, (title, own) in enumerate(panels):
        axes = figure.add_subplot(down, across, index + 1)
        lines = textwrap.wrap(printable(title), int(12 * width / across), max_lines=3, placeholder="...")
        axes.set(title="\n".join(lines), xlabel=chart.x, ylabel=chart.y if index % across == 0 else "")
        handles |= _KINDS[chart.kind](axes, own, looks, chart)
    if has_legend:
        figure.legend([handles[name] for name in names], labels, loc="outside lower center", ncols=legend_columns)
    return figure


def _lines(axes: Axes, points: Sequence[Point], looks: Looks, chart: Chart) -> dict[str, Any]:
    handles = {}
    for name, own in grouped(points, lambda point: point.series).items():
        colour = looks[name]["color"]
        if own[0].x is None:
            handles[name] = axes.axhline(own[0].y, color=colour, linestyle="--", linewidth=1)
            if own[0].std:
                axes.axhspan(own[0].y - own[0].std, own[0].y + own[0].std, color=colour, alpha=0.1, linewidth=0)
            continue
        x, y, std = np.array(sorted((point.x, point.y, point.std or 0) for point in own)).T
        (handles[name],) = axes.plot(x, y, markersize=3.5, linewidth=1.2, **looks[name])
        if len(x) > 1:
            axes.fill_between(x, y - std, y + std, color=colour, alpha=0.15, linewidth=0)
        else:
            axes.vlines(x, y - std, y + std, color=colour, alpha=0.3, linewidth=3)
        for point in own:
            if point.mark:
                axes.plot(point.x, point.y, "x", color=colour, markersize=9, markeredgewidth=1.5)
    ticks = sorted({float(point.x) for point in points if point.x is not None})
    if chart.x == "share of training":
        axes.set_xlim(0, 1.05)
    elif len(ticks) <= 8:
        axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    return handles


def _dots(axes: Axes, points: Sequence[Point], looks: Looks, chart: Chart) -> dict[str, Any]:
    places = {name: place for place, name in enumerate(dict.fromkeys(point.x for point in points))}
    series, handles = grouped(points, lambda point: point.series), {}
    for index, (name, own) in enumerate(series.items()):
        at = [places[point.x] + 0.7 * (index - (len(series) - 1) / 2) / len(series) for point in own]
        y, std = np.array([(point.y, point.std or 0) for point in own]).T
        axes.hlines(at, y - std, y + std, color=looks[name]["color"], linewidth=1)
        (handles[name],) = axes.plot(y, at, linestyle="", markersize=3.5, **looks[name])
    axes.set_yticks(list(places.values()), [_short(str(name), 20) for name in places])
    axes.set(xlabel=chart.y, ylabel="", ylim=(len(places) - 0.5, -0.5))
    axes.grid(axis="x", color="#e5e5e5")
    if chart.x == "probe":
        axes.axvline(0, color="#888888", linewidth=0.8)
    return handles


def _heat(axes: Axes, points: Sequence[Point], looks: Looks, chart: Chart) -> dict[str, Any]:
    rows, columns = (list(dict.fromkeys(point[n] for point in points)) for n in (1, 2))
    values = np.full((len(rows), len(columns)), np.nan)
    for point in points:
        values[rows.index(point.series), columns.index(point.x)] = point.y
    low, high, wide = np.nanmin(values), np.nanmax(values), len(columns) > 8
    axes.pcolormesh(values, cmap="Blues", vmin=low, vmax=max(high, low + 1), edgecolors="white", linewidth=0.5)
    for (row, column), value in np.ndenumerate(values):
        if value > 0 or (value == 0 and not wide):
            colour = "white" if value - low > 0.6 * max(high - low, 1) else "black"
            text = f"{value:.0f}" if wide else f"{value:.1f}"
            axes.text(column + 0.5, row + 0.5, text, ha="center", va="center", color=colour, size=6 if wide else 8)
    axes.set_xticks(np.arange(len(columns)) + 0.5, list(map(str, columns)), rotation=90 * wide)
    axes.set_yticks(np.arange(len(rows)) + 0.5, [_short(str(name), 30) for name in rows])
    axes.set(ylabel="", ylim=(len(rows), 0), xlabel=f"{chart.x} (numbers: {chart.y})")
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0)
    return {}


def _scatter(axes: Axes, points: Sequence[Point], looks: Looks, chart: Chart) -> dict[str, Any]:
    x, y, std = np.array([(point.x, point.y, point.std or 0) for point in points]).T
    axes.errorbar(x, y, std, fmt="o", markersize=3.5, color=_COLOURS[0], ecolor="#b8d4e8", elinewidth=1)
    for index in {x.argmin(), x.argmax(), y.argmin(), y.argmax()}:
        side = "right" if x[index] > x.mean() else "left"
        offset = (-4 if side == "right" else 4, 2)
        axes.annotate(points[index].mark, (x[index], y[index]), offset, textcoords="offset points", ha=side, size=6)
    return {}


def _short(text: str, length: int) -> str:
    text = printable(text)
    return text if len(text) <= length else f"{text[: length // 3]}...{text[-(length - length // 3 - 3) :]}"


_KINDS = {"lines": _lines, "dots": _dots, "heat": _heat, "scatter": _scatter}
