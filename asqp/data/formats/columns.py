"""The columns or JSON keys that a user names, for `predict --keep` and for `split.group_by`."""

from collections.abc import Iterable, Sequence
from itertools import chain, count

from asqp.data.formats.names import field_of, plain
from asqp.errors import InputError, quoted, suggestion


class Columns:
    """Picks them from each row of one file. A name may differ from the file's in case, spaces and punctuation."""

    def __init__(self, wanted: Sequence[str] | None) -> None:
        """`None` stands for all."""
        self._wanted, self._offered = wanted, dict[str, None]()
        #: The names under which values have been picked so far.
        self.found: dict[str, None] = {}

    def pick(self, fields: Iterable[tuple[str, object]]) -> dict[str, object]:
        """`fields` are a row's, without its text and its labels. A name that is repeated gets a number."""
        row: dict[str, object] = {}
        for name, value in ((name.strip(), value) for name, value in fields if name.strip()):
            row[next(own for own in chain([name], (f"{name}_{n}" for n in count(2))) if own not in row)] = value
        self._offered |= dict.fromkeys(row)
        if self._wanted is not None:
            alike = {plain(name): value for name, value in row.items()}
            row = {name: row.get(name, alike[plain(name)]) for name in self._wanted if plain(name) in alike}
        self.found |= dict.fromkeys(row)
        return row

    def check(self, name: object, option: str, has_text: bool = False) -> None:
        """Raises `InputError` if no row had one of those that were named. With `has_text`, the text is not missed."""
        missing = [column for column in self._wanted or () if column not in self.found]
        if missing := [column for column in missing if not (has_text and field_of(column) == "text")]:
            others = ", ".join(map(quoted, list(self._offered)[:20]))
            remedy = f"Beside its text and labels it has {others}." if others else f"Add it, or leave {option} out."
            raise InputError(
                f"{name}: there is no column {quoted(missing[0])} for {option}. "
                f"{remedy}{suggestion(missing[0], self._offered)}"
            )
