"""The warnings about a sweep's data, as notes under the tables that they bear on."""

from collections.abc import Iterable

from asqp.plan.axes import Values
from asqp.report.results import Results

#: Each warning's note begins with this, and no other note does.
WARNING = "Warning for "


def warning_notes(results: Results, cells: Iterable[Values] | None = None) -> list[str]:
    """Those that bear on `cells`, which have at least `dataset`. By default, on any of the results."""
    if not (warnings := results.sweep.get("warnings")):
        return []
    used = {(cell["dataset"], cell.get("backbone")) for cell in (results.chosen if cells is None else cells)}
    used |= {(dataset, None) for dataset, _ in used}
    text = "message" if results.has_text else "plain"
    notes = (
        f"{WARNING}{warning['dataset']}: {warning[text]}"
        for warning in warnings
        if (warning["dataset"], warning["backbone"]) in used
    )
    return list(dict.fromkeys(notes))
