"""Which studies a sweep's `search` makes, and what each of them varies."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any

from asqp.config.naming import label
from asqp.config.ranges import Range
from asqp.config.settings import DEFAULTS, Settings
from asqp.config.spec import Search
from asqp.digests import digest
from asqp.errors import InputError
from asqp.plan.grid import Cell
from asqp.plan.plan import Plan, Run

Params = dict[str, Any]


@dataclass(eq=False)
class Study:
    key: str
    label: str
    #: The cell that the trials vary.
    cell: Cell
    #: The cells that take the winner's values.
    cells: list[Cell]
    ranges: dict[str, Range]
    #: The values of the trials, as they were proposed together. An empty wave means that none are left to try.
    proposed: list[list[Params]] = field(default_factory=list)
    #: The trials that count, which `trials` limits.
    trials: dict[Cell, Params] = field(default_factory=dict)
    #: The error of each run whose settings cannot be trained. That is a result, and is not tried again.
    diverged: dict[str, str] = field(default_factory=dict)

    @property
    def start(self) -> Params:
        """The cell's own values, as far as the ranges hold them."""
        own = vars(self.cell.settings) | self.cell.settings.effective()
        return {name: own[name] for name, allowed in self.ranges.items() if own.get(name) in allowed}


def studies_of(plan: Plan, search: Search) -> list[Study]:
    """Cells whose trials would be the same share one study."""
    groups: dict[object, list[Cell]] = {}
    for cell in plan.runs_of:
        _check(plan, cell, search)
        groups.setdefault(cell if search.per == "cell" else _backbone(cell), []).append(cell)
    studies: dict[str, Study] = {}
    for cells in groups.values():
        cell = _tuned_on(plan, cells, search)
        if not (ranges := ranges_for(plan, cell, search)):
            continue
        runs = trial_runs(plan, cell, search)
        space = [(name, allowed.values, allowed.scale) for name, allowed in sorted(ranges.items())]
        key = digest([[run.key for run in runs], space, search.parallel, search.rungs, search.keep])
        title = plan.labels[cell] if search.per == "cell" else _backbone(cell)
        studies.setdefault(key, Study(key, title, cell, [], ranges)).cells += cells
    return list(studies.values())


def ranges_for(plan: Plan, cell: Cell, search: Search) -> dict[str, Range]:
    """Those that can have an effect on the cell, and that its entry under `include` does not state."""
    ranges = {name: allowed for name, allowed in sorted(search.ranges.items()) if name not in cell.values}
    effective: set[str] = set()
    for params in probes(ranges):
        if effective >= ranges.keys():
            break
        effective |= plan.varied(cell, params).effective().keys()
    return {name: allowed for name, allowed in ranges.items() if name in effective}


def corners(ranges: dict[str, Range]) -> list[Params]:
    """A few points among which every choice and both ends of every range occur."""
    count = max((len(allowed.values) for allowed in ranges.values()), default=0)
    return [{name: r.values[n % len(r.values)] for name, r in ranges.items()} for n in range(count)]


def probes(ranges: dict[str, Range]) -> list[Params]:
    """The corners, and each with any one value changed: one setting's effect may hang on another."""
    return [corner | {name: value} for corner in corners(ranges) for name in ranges for value in ranges[name].values]


def reachable(plan: Plan, study: Study) -> list[Settings]:
    return [plan.varied(study.cell, params) for params in corners(study.ranges)]


def trial_cell(plan: Plan, study: Study, params: Params) -> Cell:
    settings = plan.varied(study.cell, params)
    return Cell(Settings(**settings.model_copy(update={"attack": "none"}).effective()))


def trial_runs(plan: Plan, cell: Cell, search: Search) -> list[Run]:
    """A trial has the training key and the dev scores of the run with its settings, so a winner is trained once."""
    runs = plan.runs_for(cell, search.seeds or plan.spec.seeds[:1])
    return [replace(run, key=f"{run.key.partition('-')[0]}-dev", dev_only=True) for run in runs]


def _backbone(cell: Cell) -> str:
    """What cells share that are tuned together under `per: backbone`. Each method has studies of its own."""
    effective = cell.settings.effective()
    return label(effective, ["backbone"] if effective["method"] == DEFAULTS["method"] else ["method", "backbone"])


def _tuned_on(plan: Plan, cells: Sequence[Cell], search: Search) -> Cell:
    """Of the cells on which most ranges have an effect, the baseline or else the first."""
    chosen = [cell for cell in cells if plan.selects(search.tune_on or {}, cell, {})]
    if not chosen:
        raise InputError(
            f"{plan.spec.places['search']}: tune_on selects no cell with {_backbone(cells[0])}. "
            "Select a cell that every backbone has."
        )
    return max(chosen, key=lambda cell: (len(chosen) > 1 and len(ranges_for(plan, cell, search)), cell.baseline))


def _check(plan: Plan, cell: Cell, search: Search) -> None:
    names = [name for name in ("order", "top_k", "template") if name in search.ranges and name not in cell.values]
    for values in product(*(search.ranges[name].values for name in names)) if names else ():
        if conflict := plan.varied(cell, params := dict(zip(names, values, strict=True))).conflict():
            tried = " and ".join(f"{name} {value}" for name, value in params.items())
            raise InputError(f"{plan.spec.places['search']}: with {tried}, {conflict}")
