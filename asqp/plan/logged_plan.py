"""What a sweep's log says of where its cells' settings come from, so that the report pairs only comparable cells."""

from dataclasses import replace
from typing import Any

from asqp.plan.grid import Cell
from asqp.plan.plan import Plan


def plan_fields(plan: Plan) -> dict[str, Any]:
    """Fields for `sweep.json`. `set_by_include` has a list of settings for each cell, in the order of `cells`."""
    return {"set_by_include": [_set_by_include(plan, cell) for cell in plan.runs_of]}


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
