"""From a spec to its cells: every combination, with overrides, exclusions and inclusions."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import product
from typing import Any

from asqp.config.settings import UNTRAINED, Settings
from asqp.config.spec import Choices, Label, Spec, label_of, matches
from asqp.errors import InputError
from asqp.registry import METHODS

RUN_LIMIT = 100_000
#: From the values that a cell states to those that it has where it states none.
Defaults = Callable[[dict[str, Any]], dict[str, Any]]


@dataclass(eq=False)
class Cell:
    settings: Settings
    baseline: bool = False
    #: Never pruned.
    protected: bool = False
    #: The same cell with `augment: none`, if the sweep has it.
    twin: "Cell | None" = None
    #: The values of the axes, or of the entry of `include`, that gave the cell.
    values: dict[str, Any] = field(default_factory=dict)
    included: bool = False
    #: The searched settings that its entry of `include` states. It is then another cell than the one to be tuned.
    fixed: frozenset[str] = frozenset()
    #: Its settings before a search chose some of them.
    untuned: Settings | None = None
    #: What tables and figures call it.
    label: Label | None = None
    #: Whether `--only` leaves it to another launch.
    left_out: bool = False


def expand(spec: Spec, origin: str, defaults: Defaults = lambda _: {}) -> list[Cell]:
    """The distinct cells, in the order of the axes. `origin` names the file in errors."""
    size = sum(math.prod(map(len, choices.values())) for choices in (spec.axes, *spec.include))
    if size * len(spec.seeds) * (spec.folds or 1) > RUN_LIMIT:
        raise InputError(
            f"{spec.places.get('axes', origin)}: {size:,} combinations with {len(spec.seeds):,} seeds"
            f"{f' and {spec.folds} folds' * bool(spec.folds)} are over "
            f"the limit of {RUN_LIMIT:,} runs. Use fewer values, or split the sweep."
        )
    cells: dict[object, Cell] = {}
    twins: dict[Cell, object] = {}
    for choices in (spec.axes, *spec.include):
        included = choices is not spec.axes
        for values in _combinations(choices):
            settings = _settings(spec, values, included, defaults)
            effective = settings.effective()
            if not included and any(matches(selector, effective) for selector in spec.exclude):
                continue
            if conflict := settings.conflict():
                place = spec.places.get(("template", settings.template), origin)
                raise InputError(f"{place}: with order {settings.order} and top_k {settings.top_k}, {conflict}")
            _check_options(settings, spec, origin)
            baseline = spec.baseline is not None and matches(spec.baseline, effective)
            protected = baseline or any(matches(selector, effective) for selector in spec.prune.never)
            protected |= settings.method in UNTRAINED
            fixed = frozenset(values.keys() & (spec.search.ranges if spec.search else ()))
            cell = Cell(Settings(**effective), baseline, protected, None, values, included, fixed)
            cell.label = label_of(spec, effective)
            cell = cells.setdefault((_identity(settings), fixed), cell)
            if settings.augment != "none":  # from the combination, since an override may follow `augment`
                twins[cell] = _identity(_settings(spec, values | {"augment": "none"}, included, defaults)), fixed
    if not cells:
        raise InputError(f"{spec.places['exclude']}: every cell is excluded. Remove a selector.")
    for cell, identity in twins.items():
        if (twin := cells.get(identity)) is not cell:
            cell.twin = twin
    return list(cells.values())


def varied(spec: Spec, cell: Cell, changes: dict[str, Any], defaults: Defaults) -> Settings:
    """The cell's settings, had the file given it these values too. No override undoes them."""
    return Settings(**_settings(spec, cell.values | changes, cell.included, defaults, changes).effective())


def _check_options(settings: Settings, spec: Spec, origin: str) -> None:
    for setting in settings.classes():
        try:
            settings.options(setting)
            if setting == "method":
                METHODS[settings.method].check_cell(settings)
        except InputError as error:
            raise InputError(f"{spec.places.get((setting, getattr(settings, setting)), origin)}: {error}") from None


def _combinations(choices: Choices) -> Iterator[dict[str, Any]]:
    for values in product(*choices.values()):
        yield dict(zip(choices, values, strict=True))


def _settings(
    spec: Spec, values: dict[str, Any], included: bool, defaults: Defaults, fixed: dict[str, Any] | None = None
) -> Settings:
    """Overrides apply in order. What an included cell states itself is not overridden."""
    merged = spec.base | values
    settings = Settings(**defaults(merged) | merged)
    for override in spec.overrides:
        if matches(override.when, settings.effective()):
            merged |= override.set | (values if included else fixed or {})
            settings = Settings(**defaults(merged) | merged)
    return settings


def _identity(settings: Settings) -> object:
    return tuple(settings.effective().items())
