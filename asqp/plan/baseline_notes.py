"""What the plan says when `baseline` matches several cells that a cell could be compared with."""

from typing import TYPE_CHECKING, Any

from asqp.plan.baselines import choice_notes, choose_baselines

if TYPE_CHECKING:  # the plan imports this module
    from asqp.plan.plan import Plan


def baseline_notes(plan: "Plan") -> list[str]:
    """One note on which baseline the report will take and why, or none if no cell has a choice."""
    search, cells = plan.spec.search, []
    for cell in plan.runs_of:
        entry: dict[str, Any] = {"settings": cell.settings.effective(), "baseline": cell.baseline}
        if search and (search.per == "backbone" or search.ranges.keys() - cell.values.keys()):
            entry["untuned"] = (cell.untuned or cell.settings).effective()
        cells.append(entry)
    notes = choice_notes(cells, choose_baselines(cells))
    return [f"{plan.spec.places['baseline']}: {' '.join(notes)}"] if notes else []
