"""The figures of template orders: their ranking, each element's place, and what entropy makes of them."""

import math
from collections import Counter
from statistics import fmean

import polars as pl

from asqp.plan.axes import described, key
from asqp.report.charts.chart import Chart, Point, grouped
from asqp.report.charts.series import apart_from, finished_cells, follower_caption, summaries_by_cell
from asqp.report.published import cited, published_for
from asqp.report.results import Results
from asqp.report.table import Row
from asqp.targets.orders import ORDERS, is_strategy

_ELEMENTS = {"ac": "category", "at": "aspect", "ot": "opinion", "sp": "polarity"}


def _pilots(results: Results) -> dict[str, list[Row]]:
    """The groups of three or more cells that differ in their one fixed order alone, worst first."""
    cells, axes = apart_from(results, [cell for cell in finished_cells(results) if cell["order"] in ORDERS], "order")
    groups = grouped(cells, lambda cell: described(cell, axes))
    return {name: sorted(group, key=lambda cell: cell["test_f1"]) for name, group in groups.items() if len(group) > 2}


def ranking_chart(results: Results) -> Chart:
    points = []
    for panel, cells in _pilots(results).items():
        for cell in reversed(cells):
            points.append(Point(panel, "ours", cell["order"], cell["test_f1"], cell["test_f1_std"], cell["runs"]))
            if paper := published_for(results, cell["cell"]):
                points.append(Point(panel, cited(paper), cell["order"], paper["f1"]))
    caption = "Each order trained alone. Bars are one standard deviation over seeds."
    caption += follower_caption(results, "order", _pilots(results).values())
    return Chart("The orders, ranked", caption, "dots", "order", "test F1", points)


def positions_chart(results: Results) -> Chart:
    summaries, points = summaries_by_cell(results), []
    for panel, cells in _pilots(results).items():
        for short, element in _ELEMENTS.items():
            entry = f"test_f1_{element}"
            scored = [cell for cell in cells if all(entry in summary for summary in summaries[cell["cell"]])]
            for position in range(4):
                if own := [cell for cell in scored if cell["order"].split("-")[position] == short]:
                    score = fmean(fmean(summary[entry] for summary in summaries[cell["cell"]]) for cell in own)
                    runs = " ".join(cell["runs"] for cell in own)
                    points.append(Point(panel, element, str(position + 1), score, None, runs))
    points.sort(key=lambda point: str(point.x))
    caption = "F1 of one element alone, as a mean over the orders that have it in that place."
    caption += follower_caption(results, "order", _pilots(results).values())
    return Chart("Each element's F1 by position", caption, "heat", "position", "test F1", points)


def chosen_chart(results: Results) -> Chart:
    summaries, points = summaries_by_cell(results), []
    cells = [cell for cell in finished_cells(results) if cell["order"] and is_strategy(cell["order"])]
    outer = [name for name in results.axes if name in ("dataset", "backbone", "scorer")]
    owners = {"entropy", *(cell["order"] for cell in cells)}
    inner = ["order", "top_k", *(name for name in results.axes if name.partition(".")[0] in owners)]
    pilots = list(_pilots(results).values())
    for panel in grouped(cells, lambda cell: key(cell, outer)).values():
        first = panel[0]
        shared = ("dataset", "backbone", "template")
        pilot = next((p for p in pilots if key(p[0], shared) == key(first, shared) and len(p) == len(ORDERS)), None)
        if pilot:
            orders, how = [cell["order"] for cell in pilot], "rising F1"
        elif entropies := _entropies(results, first):
            orders, how = sorted(ORDERS, key=entropies.__getitem__, reverse=True), "falling entropy"
        else:
            orders, how = list(ORDERS), "name"
        title = ", ".join(filter(None, [described(first, outer), f"orders by {how}"]))
        for series, own in grouped(panel, lambda cell: results.name(cell, inner)).items():
            counts: Counter[str] = Counter()
            for summary in (summary for cell in own for summary in summaries[cell["cell"]]):
                counts.update(summary.get("orders", {}))
            if sentences := counts.total() / own[0]["top_k"]:
                runs = " ".join(cell["runs"] for cell in own)
                points += [Point(title, series, order, 100 * counts[order] / sentences, None, runs) for order in orders]
    caption = "The share of training sentences that are written in each order, over all finished runs of a strategy."
    return Chart("The orders that each strategy chose", caption, "heat", "order", "% of sentences", points)


def entropy_chart(results: Results) -> Chart:
    points = []
    for panel, cells in _pilots(results).items():
        if entropies := _entropies(results, cells[0]):
            x, y = [entropies[cell["order"]] for cell in cells], [cell["test_f1"] for cell in cells]
            rho = pl.DataFrame({"x": x, "y": y}).select(pl.corr("x", "y", method="spearman")).item()
            title = ", ".join(filter(None, [panel, "" if math.isnan(rho) else f"Spearman {rho:+.2f}"]))
            points += [
                Point(title, "", entropy, cell["test_f1"], cell["test_f1_std"], cell["runs"], cell["order"])
                for entropy, cell in zip(x, cells, strict=True)
            ]
    caption = "Each order's entropy under the frozen scorer, and its F1 when trained alone. DLO takes the leftmost."
    caption += follower_caption(results, "order", _pilots(results).values())
    return Chart("Entropy against F1", caption, "scatter", "mean entropy (nats)", "test F1", points)


def _entropies(results: Results, cell: Row) -> dict[str, float]:
    """By the cell's scorer. A fixed order has none, and takes that of a scored cell on its data and backbone."""
    shared = ("dataset", "backbone")
    peers = (other for other in results.settings if key(other, shared) == key(cell, shared))
    scored = next((other for other in (cell, *peers) if other.get("entropy")), cell)
    wanted = cell["dataset"], scored.get("scorer") or cell["backbone"]
    rows = results.sweep.get("entropies", ())
    return next((row["mean"] for row in rows if key(row, ("dataset", "scorer")) == wanted), {})
