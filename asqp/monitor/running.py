"""The runs that are training: their figures in words, and their curves as places in a chart."""

from typing import Any, NamedTuple

from asqp.durations import duration
from asqp.monitor import summary
from asqp.monitor.status import Status
from asqp.monitor.view import BOTTOM, TOP, across

#: So many have a chart.
MOST_CHARTS = 48
Places = list[tuple[float, float]]


class Chart(NamedTuple):
    name: str
    run: dict[str, Any]
    figures: str
    #: The loss at the top of its axis. Dev F1 has an axis from 0 to 100.
    top: float
    losses: Places
    dev_f1: Places


def figures(run: dict[str, Any]) -> str:
    """Such as `loss 0.31, 12 updates/s, 4.4 GB of GPU memory, 2 min of training left`."""
    live = run.get("live", {})
    parts = {
        "loss": "loss {:.3g}".format,
        "dev_f1": lambda curve: f"dev F1 {curve[-1][1]:.1f}",
        "updates_per_second": "{:.3g} updates/s".format,
        "gpu_bytes": lambda size: f"{size / 1e9:.1f} GB of GPU memory",
        "seconds_left": lambda seconds: f"{duration(seconds)} of training left",
    }
    return ", ".join(words(live[name]) for name, words in parts.items() if live.get(name) not in (None, []))


def charts(status: Status) -> list[Chart]:
    return [_chart(name, run) for name, run in summary.runs_that_are(status, "running") if "live" in run]


def _chart(name: str, run: dict[str, Any]) -> Chart:
    live = run["live"]
    losses = live["losses"]
    if live["loss"] is not None and (not losses or losses[-1][0] < live["step"]):  # a hundredth may take minutes
        losses = [*losses, (live["step"], live["loss"])]
    top = max((loss for _, loss in losses), default=0)

    def places(curve: list[tuple[int, float]], most: float) -> Places:
        return [(across(x / live["steps"]), round(BOTTOM - (BOTTOM - TOP) * max(0, y) / most, 1)) for x, y in curve]

    return Chart(name, run, figures(run), top, places(losses, top if top > 0 else 1), places(live["dev_f1"], 100))
