"""The figures of scores: against top-k, against the share of data, by probe, and during training."""

import math
from statistics import fmean

from asqp.plan.axes import cell_name, described, key, matching, naming_setting
from asqp.report.charts.chart import Chart, Point, grouped
from asqp.report.charts.series import (
    apart_from,
    facets,
    finished_cells,
    follower_caption,
    keys_by_cell,
    namer,
    spread,
    under_each_backbone,
)
from asqp.report.results import Results
from asqp.tracking.read import UNREADABLE, Log

#: Of more cells with no top-k than this, a panel shows the baselines alone.
_LEVELS = 6
_BAND = "Bands are one standard deviation over seeds. A point is missing where its cell did not finish."


def top_k_chart(results: Results) -> Chart:
    which = "train on one fixed target" if naming_setting(results.chosen) == "order" else "have no top-k"
    caption = f"{_BAND} Dashed lines are cells that {which}: of more than {_LEVELS}, the baselines."
    return _against(results, "top_k", "F1 against top-k", caption)


def fraction_chart(results: Results) -> Chart:
    return _against(results, "fraction", "F1 against the share of training data", _BAND)


def _against(results: Results, axis: str, title: str, caption: str) -> Chart:
    """A line joins the cells that differ in `axis` alone, and in what follows it."""
    cells, others = apart_from(results, finished_cells(results), axis)
    lines = under_each_backbone([cell for cell in cells if cell[axis] is not None])
    levels = {cell["cell"]: cell for cell in cells if cell[axis] is None}
    panels, series = facets(lines, others)
    groups = grouped(lines, lambda cell: key(cell, panels)).values()
    drawn = {n: own for n, own in enumerate(groups) if len({cell[axis] for cell in own}) > 1}
    # A level stands in each panel that it fits, also where the panels differ in a setting that it lacks.
    own_settings = {n: {name: cell[name] for name in results.settings[n]} for n, cell in levels.items()}
    fits = matching(own_settings, {n: own[0] for n, own in drawn.items()}, panels)
    fitting, points = grouped(fits, lambda pair: pair[1]), []
    for n, own in drawn.items():
        beside = [levels[cell] for cell, _ in fitting.get(n, ())]
        if len(beside) > _LEVELS:
            beside = [cell for cell in beside if results.sweep["cells"][cell["cell"]]["baseline"]][:_LEVELS]
        for cell in (*own, *beside):
            names = series if cell[axis] is not None else list(dict.fromkeys([*series, "order"]))
            # A label that goes by the axis would cut the line into single points.
            name = cell_name if axis in results.sweep["cells"][cell["cell"]].get("named_by", ()) else results.name
            where = described(own[0], panels), name(cell, names), cell[axis]
            points.append(Point(*where, cell["test_f1"], cell["test_f1_std"], cell["runs"]))
    joined = (line for own in drawn.values() for line in grouped(own, lambda cell: key(cell, series)).values())
    return Chart(title, caption + follower_caption(results, axis, joined), "lines", axis, "test F1", points)


def probes_chart(results: Results) -> Chart:
    cells = under_each_backbone([cell for cell in finished_cells(results) if cell["adv_f1"] is not None])
    name, points = namer(cells, results.axes, results.name), []
    runs = keys_by_cell(results.finished)
    for cell in cells:
        probes = [
            item for run in runs[cell["cell"]] for item in (results.diagnoses.get(run) or {}).get("probes", {}).items()
        ]
        for probe, found in grouped(probes, lambda item: item[0]).items():
            gaps = [scores["standard_f1"] - scores["adv_f1"] for _, scores in found]
            points.append(Point(*name(cell), probe, *spread(gaps), cell["runs"]))
    caption = "F1 on the sentences that a probe rewrote, minus F1 on its rewrites. Bars are one standard deviation."
    return Chart("Gap by probe", caption, "dots", "probe", "gap in F1", points)


def dev_chart(results: Results) -> Chart:
    logs, cells = results.logs | results.pruned, under_each_backbone(results.cells.rows(named=True))
    runs = keys_by_cell(results.runs)
    name, points, several = namer(cells, results.axes, results.name), [], False
    for cell in cells:
        measured = [found for run in runs[cell["cell"]] if run in logs for found in _dev_scores(logs[run])]
        stops = [list(zip(*found, strict=True)) for _, found in sorted(grouped(measured, lambda m: m[0]).items())]
        several |= len(stops) > 1
        for index, (_, shares, scores, ids) in enumerate(stops, 1):
            mark = "pruned" if index == len(stops) and cell["pruned"] else ""
            points.append(Point(*name(cell), round(fmean(shares), 3), *spread(scores), " ".join(ids), mark))
    caption = "Dev is scored at each rung and at the end. A cross marks where a cell was pruned."
    return Chart("Dev F1 during training", caption, "lines", "share of training", "dev F1", points * several)


def _dev_scores(log: Log) -> list[tuple[float, float, float, str]]:
    """(which stop, share of training, dev F1, id). Seeds differ a little in their updates, and so in the shares."""
    steps = log.summary.get("updates", 100)  # a method that counts no updates logs percent of its training
    try:
        curve = [(step / steps, score) for step, score in log.dev_curve()]
    except UNREADABLE:
        return []
    return [(stop if share < 1 else math.inf, share, score, log.id) for stop, (share, score) in enumerate(curve)]
