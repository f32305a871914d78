"""What the dashboard's page draws: the cells by stratum, their dev curves, and the bars of progress."""

import math
from typing import Any, NamedTuple

from asqp.config.naming import label, varying
from asqp.monitor.standing import SHOWN_STATES, Standing, owner_state, progress
from asqp.monitor.status import Status
from asqp.monitor.summary import curve
from asqp.report.decisions import REASONS, named_strata

Owner = dict[str, Any]
#: The plot inside a chart of 320 by 170.
LEFT, RIGHT, TOP, BOTTOM = 30, 305, 10, 145
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#b07500", "#56b4e9", "#1c2127", "#7a5cc0")
_GREY = "#b6bdc5"


class Tile(NamedTuple):
    #: What tells it from the others of its group.
    name: str
    owner: Owner
    state: str
    points: list[tuple[float, float]]


class Line(NamedTuple):
    tile: Tile
    colour: str
    places: list[tuple[float, float]]


class Group(NamedTuple):
    name: str
    tiles: list[Tile]

    @property
    def top(self) -> int:
        """Of the chart's axis."""
        return max(10, 10 * math.ceil(max(score for tile in self.tiles for _, score in tile.points) / 10))

    @property
    def lines(self) -> list[Line]:
        """Those that have got furthest and score highest have colours, and come first."""
        tiles = sorted((tile for tile in self.tiles if tile.points), key=lambda tile: tile.points[-1], reverse=True)
        top = self.top if tiles else 1
        return [
            Line(
                tile,
                _COLOURS[rank] if rank < len(_COLOURS) else _GREY,
                [(across(share), round(BOTTOM - (BOTTOM - TOP) * score / top, 1)) for share, score in tile.points],
            )
            for rank, tile in enumerate(tiles)
        ]


def across(share: float) -> float:
    return round(LEFT + (RIGHT - LEFT) * share, 1)


def strata(status: Status) -> list[tuple[str, list[Owner]]]:
    """With their names."""
    cells = status["cells"]
    return [(name, [cells[index] for index in members]) for name, members in named_strata(cells, status["within"])]


def bar(standings: list[Standing]) -> list[tuple[str, int, float]]:
    """For each state: how many are in it, and how far they have got on average."""
    by_state = {state: [standing for standing in standings if standing.state == state] for state in SHOWN_STATES}
    return [(state, len(theirs), progress(theirs)) for state, theirs in by_state.items()]


def groups(status: Status) -> list[Group]:
    found = [
        Group(f"search: {study['label']}", [_tile(label(t["params"], list(t["params"])), t) for t in study["trials"]])
        for study in status["searches"]
    ]
    several_methods = len({cell["settings"].get("method") for cell in status["cells"]}) > 1
    for name, cells in strata(status):
        names = list(dict.fromkeys(["method"] * several_methods + varying([cell["settings"] for cell in cells])))
        found.append(Group(name, [_tile(label(cell["settings"], names), cell) for cell in cells]))
    return found


def decisions(found: list[Group]) -> list[tuple[str, str, str, str, str]]:
    """Group, cell, rung, dev F1 and outcome. `explain_pruning` gives these with their cut-offs."""
    return [
        (
            group.name,
            tile.name,
            f"{decision['rung']:.0%}",
            "" if decision["score"] is None else f"{decision['score']:.2f}",
            f"goes on, {REASONS[decision['reason']]}" if decision["kept"] else "pruned",
        )
        for group in found
        for tile in group.tiles
        for decision in tile.owner["decisions"]
        if tile.points  # a protected cell has passed every rung before it begins
    ]


def _tile(name: str, owner: Owner) -> Tile:
    return Tile(name, owner, owner_state(owner), curve(owner))
