"""What a user asks of a table: which cells, and which settings go down and across."""

from collections.abc import Sequence
from dataclasses import dataclass

from asqp.config.settings import DEFAULTS
from asqp.errors import InputError, quoted, suggestion
from asqp.plan.axes import applies, shown
from asqp.report.results import Results


@dataclass(frozen=True)
class Layout:
    rows: tuple[str, ...] = ()
    #: `None` puts the datasets across, unless `rows` has them.
    columns: tuple[str, ...] | None = None


def layout_of(rows: str | None, columns: str | None) -> Layout | None:
    """From `--rows` and `--columns`, which name settings with commas between them."""
    if rows is None and columns is None:
        return None
    down, across = _names("--rows", rows), _names("--columns", columns)
    if both := set(down) & set(across):
        raise InputError(f"--columns: {min(both)} is in --rows too. Give it to one of them.")
    return Layout(down, None if columns is None else across)


def where(results: Results, conditions: Sequence[str]) -> Results:
    """The cells that meet each `SETTING=A,B`. A cell that a setting has no effect on meets its condition."""
    cells = dict(enumerate(results.settings))
    for condition in conditions:
        place = f"--where {quoted(condition)}"
        name, equals, text = (part.strip() for part in condition.partition("="))
        if not equals:
            raise InputError(f"{place}: there is no `=`. Write SETTING=VALUE, such as order=dlo,ilo.")
        _check(place, name)
        known = {shown(cell.get(name)): cell.get(name) for cell in results.settings if applies(cell, name)}
        if not known:
            raise InputError(f"{place}: {name} has no effect on any cell of this sweep. Leave the condition out.")
        wanted = [_value(place, name, word.strip(), known) for word in ([text] if text in known else text.split(","))]
        cells = {index: cell for index, cell in cells.items() if not applies(cell, name) or cell.get(name) in wanted}
        if not cells:
            raise InputError(f"{place}: no cell meets this and the conditions before it. Leave one out.")
    return results.only(cells) if conditions else results


def _value(place: str, name: str, word: str, known: dict[str, object]) -> object:
    if word in known:
        return known[word]
    for value in known.values():
        if value is None or isinstance(value, bool):
            if word.lower() == ("null" if value is None else str(value).lower()):
                return value
        elif isinstance(value, int | float) and _number(word) == value:
            return value
    raise InputError(f"{place}: no cell has {name} {quoted(word)}. Use {', '.join(known)}.{suggestion(word, known)}")


def _number(word: str) -> float | None:
    try:
        return float(word)
    except ValueError:
        return None


def _names(option: str, text: str | None) -> tuple[str, ...]:
    names = tuple(dict.fromkeys(filter(None, map(str.strip, (text or "").split(",")))))
    for name in names:
        _check(option, name)
    return names


def _check(place: str, name: str) -> None:
    if name not in DEFAULTS:
        remedy = suggestion(name, DEFAULTS) or f" The settings are {', '.join(DEFAULTS)}."
        raise InputError(f"{place}: there is no setting {quoted(name)}.{remedy}")
