"""Faults of single rows. Reading stops at the first, unless `asqp data check` is collecting them all."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

from asqp.errors import InputError

#: So many are collected, and then reading stops.
FAULT_LIMIT = 10_000
_COLLECTED: ContextVar[list[str] | None] = ContextVar("faults", default=None)
_PLACED = re.compile(r"(.*?:\d+(?: \([^()]*\))?): (.*)", re.DOTALL)
#: What differs between two messages of one kind: the user's values, numbers, and the remedies that follow from those.
_PARTICULARS = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|^.*(?= is not a (quad|list))|\d+|\(.*?\)|\. .*""")


class Fault(NamedTuple):
    """All cases of one kind."""

    #: That of the first case, without its place.
    message: str
    places: list[str]


def passed_over(error: InputError) -> None:
    """Raises the error, unless faults are being collected. The reader then goes on with its next row."""
    if (collected := _COLLECTED.get()) is None:
        raise error
    if len(collected) >= FAULT_LIMIT:
        raise InputError(f"Reading stopped after {FAULT_LIMIT:,} faults. Mend those, and check again.")
    collected.append(str(error))


@contextmanager
def collecting() -> Iterator[list[str]]:
    """Gives the list that the faults' messages go into. An error that ends the reading is the last of them."""
    token = _COLLECTED.set(collected := list[str]())
    try:
        yield collected
    except InputError as error:
        collected.append(str(error))
    finally:
        _COLLECTED.reset(token)


def has_faults() -> bool:
    return bool(_COLLECTED.get())


def by_kind(messages: Sequence[str]) -> list[Fault]:
    """In the order of their first cases. Each unknown polarity is a kind, since each needs a meaning of its own."""
    faults: dict[str, Fault] = {}
    for message in messages:
        place, said = match.groups() if (match := _PLACED.fullmatch(message)) else (None, message)
        kind = said if " is not a polarity." in said else _PARTICULARS.sub("", said)
        faults.setdefault(kind, Fault(said, [])).places.extend(filter(None, [place]))
    return [Fault(message, list(dict.fromkeys(places))) for message, places in faults.values()]


def listed(places: Sequence[str]) -> str:
    """Such as `reviews.csv: rows 3, 7, 12`."""
    rows = defaultdict(list)
    for place in places:
        file, _, row = place.rpartition(":")
        rows[file].append(row)
    return "; ".join(
        f"{file}: row{'s' * (len(its) > 1)} {', '.join(sorted(its, key=_number))}" for file, its in rows.items()
    )


def _number(row: str) -> tuple[int, str]:
    return len(row), row
