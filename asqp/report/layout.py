"""What a user asks of a table: which cells, and which settings go down and across."""

from collections.abc import Sequence
from dataclasses import dataclass

from asqp.config.settings import is_option, setting_names
from asqp.errors import InputError, quoted, suggestion
from asqp.plan.axes import Values, applies, shown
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
    if both := set(down) & set(across):
        raise InputError(f"--columns: {min(both)} is in --rows too. Give it to one of them.")
    return Layout(down, None if columns is None else across)


def where(results: Results, conditions: Sequence[str]) -> Results:
    """The cells that meet each `SETTING=A,B`. A cell that a setting has no effect on meets its condition."""
    cells = dict(enumerate(results.settings))
    for condition in conditions:
        place = f"--where {quoted(condition)}"
        name, equals, text = condition.partition("=")
        if not equals:
            raise InputError(f"{place}: there is no `=`. Write SETTING=VALUE, such as order=dlo,ilo.")
        _check(place, name := name.strip(), results.settings)
        known = {shown(cell.get(name)): cell.get(name) for cell in results.settings if applies(cell, name)}
        if not known:
            raise InputError(f"{place}: {name} has no effect on any cell of this sweep. Leave the condition out.")
        words = [whole for whole in (text, text.strip()) if whole in known][:1] or map(str.strip, text.split(","))
        wanted = [_value(place, name, word, known) for word in words]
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


def _names(option: str, text: str | None, cells: Sequence[Values]) -> tuple[str, ...]:
    names = tuple(dict.fromkeys(filter(None, map(str.strip, (text or "").split(",")))))
    for name in names:
        _check(option, name, cells)
    return names


def _check(place: str, name: str, cells: Sequence[Values]) -> None:
    if name not in (known := setting_names(cells)):
        options = [option for option in known if option.partition(".")[2] == name]
        remedy = suggestion(next(iter(options), name), known) or f" The settings are {', '.join(known)}."
        raise InputError(f"{place}: there is no setting {quoted(name)}{' in this sweep' * is_option(name)}.{remedy}")
