"""What a user asks of a table: which cells, and which settings go down and across."""

from collections.abc import Sequence
from dataclasses import dataclass

from asqp.errors import InputError
from asqp.plan.axes import Values
from asqp.plan.conditions import LABEL, check_name, meeting
from asqp.report.results import Results


@dataclass(frozen=True)
class Layout:
    rows: tuple[str, ...] = ()
    #: `None` puts the datasets across, unless `rows` has them.
    columns: tuple[str, ...] | None = None


def layout_of(rows: str | None, columns: str | None, cells: Sequence[Values] = ()) -> Layout | None:
    """From `--rows` and `--columns`, which name settings, or options of `cells`, with commas between them."""
    if rows is None and columns is None:
        return None
    down, across = _names("--rows", rows, cells), _names("--columns", columns, cells)
    if LABEL in across:
        raise InputError("--columns: labels name the rows. Give a setting, such as dataset.")
    down = tuple(name for name in down if name != LABEL)  # labels name the rows in any case
    if both := set(down) & set(across):
        raise InputError(f"--columns: {min(both)} is in --rows too. Give it to one of them.")
    return Layout(down, None if columns is None else across)


def where(results: Results, conditions: Sequence[str]) -> Results:
    """The cells that meet each `SETTING=A,B`. A cell that a setting has no effect on meets its condition."""
    return results.only(meeting(results.selectable, conditions, "--where", lenient=True)) if conditions else results


def _names(option: str, text: str | None, cells: Sequence[Values]) -> tuple[str, ...]:
    names = tuple(dict.fromkeys(filter(None, map(str.strip, (text or "").split(",")))))
    for name in names:
        check_name(option, name, cells)
    return names
