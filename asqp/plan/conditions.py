"""Choosing cells on the command line, by conditions of the form `SETTING=A,B`."""

from collections.abc import Sequence

from asqp.config.naming import setting_names
from asqp.config.settings import is_option
from asqp.errors import InputError, quoted, suggestion
from asqp.plan.axes import Values, applies, shown

#: Stands for the name that the key `labels` gives a cell.
LABEL = "label"


def meeting(cells: Sequence[Values], conditions: Sequence[str], option: str, lenient: bool = False) -> list[int]:
    """The positions of the cells that meet each. `cells` are as `tabulated` gives them, perhaps with a `label`.

    If `lenient`, a cell that a setting has no effect on meets its condition, as a baseline does in a table.
    """
    left = dict(enumerate(cells))
    for condition in [conditions] if isinstance(conditions, str) else conditions:
        place = f"{option} {quoted(condition)}"
        name, equals, text = condition.partition("=")
        if not equals:
            raise InputError(f"{place}: there is no `=`. Write SETTING=VALUE, such as order=dlo,ilo.")
        check_name(place, name := name.strip(), cells)
        able = {n for n, cell in enumerate(cells) if name == LABEL or applies(cell, name)}
        if not (known := {shown(cells[n].get(name)): cells[n].get(name) for n in sorted(able)}):
            raise InputError(f"{place}: {name} has no effect on any cell of this sweep. Leave the condition out.")
        words = [whole for whole in (text, text.strip()) if whole in known][:1] or map(str.strip, text.split(","))
        wanted = [_value(place, name, word, known) for word in words]
        left = {n: cell for n, cell in left.items() if (cell.get(name) in wanted if n in able else lenient)}
        if not left:
            raise InputError(f"{place}: no cell meets this and the conditions before it. Leave one out.")
    return list(left)


def check_name(place: str, name: str, cells: Sequence[Values]) -> None:
    if name not in (known := [*setting_names(cells), *[LABEL] * any(cell.get(LABEL) for cell in cells)]):
        options = [option for option in known if option.partition(".")[2] == name]
        remedy = suggestion(next(iter(options), name), known) or f" The settings are {', '.join(known)}."
        raise InputError(f"{place}: there is no setting {quoted(name)}{' in this sweep' * is_option(name)}.{remedy}")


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
