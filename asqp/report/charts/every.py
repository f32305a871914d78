"""All figures, by name."""

from asqp.report.charts.chart import Chart
from asqp.report.charts.orders import chosen_chart, entropy_chart, positions_chart, ranking_chart
from asqp.report.charts.scores import dev_chart, fraction_chart, probes_chart, top_k_chart
from asqp.report.results import Results

_MAKERS = (
    top_k_chart,
    fraction_chart,
    ranking_chart,
    positions_chart,
    chosen_chart,
    entropy_chart,
    probes_chart,
    dev_chart,
)
NAMES = tuple(make.__name__.removesuffix("_chart") for make in _MAKERS)


def charts(results: Results) -> dict[str, Chart]:
    """By name, those that the sweep has the cells for."""
    made = {name: make(results) for name, make in zip(NAMES, _MAKERS, strict=True)}
    return {name: chart for name, chart in made.items() if chart.points}
