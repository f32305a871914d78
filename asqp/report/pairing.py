"""Which cells may be set against each other: those that differ in one axis, and in what follows from it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from asqp.config.naming import varying
from asqp.plan.axes import Values, applies, free_axes, matching, tabulated

OLD_LOG = (
    "The sweep's log is older than asqp 0.5, and does not say which settings come from include and which follow an "
    "axis. Launching the sweep again logs that."
)


@dataclass(frozen=True)
class Design:
    """Where the settings of a sweep's cells come from. Cells are positions in `settings`."""

    settings: Sequence[Values]
    #: The settings that every cell takes from the sweep file's axes.
    axes: Sequence[str]
    #: For each cell, the other settings in which its entry under `include` sets it apart.
    set_by_include: Sequence[Sequence[str]]
    #: Whether `set_by_include` is a guess, because the log lacks it.
    guessed: bool

    @cached_property
    def included(self) -> set[str]:
        """The settings that `include` sets for any cell."""
        return {name for names in self.set_by_include for name in names}

    @cached_property
    def followers(self) -> list[str]:
        """The settings that change with the axes, by an override, a backbone's defaults or a search."""

        def follows(name: str) -> bool:
            cells = zip(self.settings, self.set_by_include, strict=True)
            return name in varying([cell for cell, own in cells if name not in own])

        return [name for name in varying(self.settings) if name not in self.axes and follows(name)]

    def pairs(self, axis: str, ours: Iterable[int], theirs: Iterable[int]) -> Iterator[tuple[int, int]]:
        """Those of a cell of `ours` and one of `theirs` that differ in nothing but `axis` and its followers."""
        cells = {index: self.settings[index] for index in ours}, {index: self.settings[index] for index in theirs}
        for one, other in matching(*cells, [name for name in self._independent if name != axis]):
            own = {*self.set_by_include[one], *self.set_by_include[other]} - {axis}
            if not any(self._differs((one, other), name) for name in own):
                yield one, other

    def along_with(self, axis: str, groups: Sequence[Sequence[int]]) -> list[str]:
        """The followers that change with `axis` inside any of `groups`, which are pairs or lines of cells."""
        return [name for name in self.followers if name != axis and any(self._differs(own, name) for own in groups)]

    @cached_property
    def _independent(self) -> list[str]:
        return [name for name in varying(self.settings) if name not in self.followers]

    def _differs(self, cells: Sequence[int], name: str) -> bool:
        return len({self.settings[cell].get(name) for cell in cells if applies(self.settings[cell], name)}) > 1


def searched_settings(sweep: Mapping[str, Any]) -> set[str]:
    return {name for study in sweep.get("searches", ()) for name in study["ranges"]}


def design_of(sweep: Mapping[str, Any]) -> Design:
    """From what the sweep logged."""
    settings = tabulated([cell["settings"] for cell in sweep["cells"]])
    if "set_by_include" in sweep:
        return Design(settings, sweep["axes"], sweep["set_by_include"], guessed=False)
    axes = free_axes(settings, sweep.get("axes", ()), searched_settings(sweep))
    untuned = [cell.get("untuned", cell["settings"]) for cell in sweep["cells"]]
    return Design(settings, axes, _late_values(untuned, sweep.get("axes", axes), axes), guessed=True)


def _late_values(cells: Sequence[Values], declared: Sequence[str], axes: Sequence[str]) -> list[list[str]]:
    """For each cell of an older log, the settings other than `axes` that may come from `include`.

    Included cells are logged after the grid, which presumably goes on until each declared axis has had two values.
    A value that first occurs later than that is not trusted to follow an axis.
    """
    names, grid_end = varying(cells), 1
    for axis in set(declared) & set(names):
        values = [(index, cell.get(axis)) for index, cell in enumerate(cells) if applies(cell, axis)]
        grid_end = max(grid_end, next((index + 1 for index, value in values if value != values[0][1]), 1))
    trusted = {name: {cell.get(name) for cell in cells[:grid_end]} for name in names if name not in axes}
    return [
        [name for name, values in trusted.items() if applies(cell, name) and cell.get(name) not in values]
        for cell in cells
    ]
