"""What a sweep's log says of its plan beside the cells' settings: where those come from, and how runs are tested."""

from dataclasses import replace
from typing import Any

from asqp.plan.grid import Cell
from asqp.plan.plan import Plan


def plan_fields(plan: Plan) -> dict[str, Any]:
    """Fields for `sweep.json`. `set_by_include` has a list of settings for each cell, in the order of `cells`."""
    spec = plan.spec
    used = {"folds": spec.folds, "test_on": list(spec.test_on), "maps_categories": bool(spec.categories)}
    return {"set_by_include": [_set_by_include(plan, cell) for cell in plan.runs_of]} | {
        name: value for name, value in used.items() if value
    }


def cell_fields(cell: Cell) -> dict[str, Any]:
    """What the key `labels` calls the cell, and by which settings."""
    return {"name": cell.label.name, "named_by": list(cell.label.when)} if cell.label else {}


def _set_by_include(plan: Plan, cell: Cell) -> list[str]:
    """The settings, other than axes, that the cell would have otherwise if its entry under `include` left them out."""
    if not cell.included:
        return []
    searched = plan.spec.search.ranges if plan.spec.search else {}
    own = plan.varied(cell, {}).effective()

    def matters(name: str) -> bool:
        rest = {other: value for other, value in cell.values.items() if other != name}
        return name in searched or plan.varied(replace(cell, values=rest), {}).effective().get(name) != own.get(name)

    return [name for name in cell.values if name not in plan.spec.axes and matters(name)]
