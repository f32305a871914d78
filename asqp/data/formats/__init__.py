"""One module for each family of files. Each gives `Record`s, whose labels are still as the file spells them."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeVar

from asqp.data.faults import passed_over
from asqp.data.quads import Quad
from asqp.errors import InputError

#: Characters of a line.
LINE_LIMIT = 100_000
#: Of a text file's lines and an array's entries.
COUNT_LIMIT = 5_000_000
#: What the format is recognised from, and where a table's header may stand.
HEAD_LINES = 30
#: In the formats with offsets.
NUMBERED_POLARITIES = {"0": "negative", "1": "neutral", "2": "positive"}

T = TypeVar("T")


class Record(NamedTuple):
    #: Such as `reviews.csv:12`.
    place: str
    text: str
    #: In predictions, `None` is an output that could not be parsed.
    quads: list[Quad | None]


def lines(text: str, name: object) -> Iterator[tuple[str, str]]:
    """`FILE:LINE` and the text of each line, without its end."""
    if text.count("\n") > COUNT_LIMIT:
        raise InputError(f"{name}: the file is over the limit of {COUNT_LIMIT:,} lines. Split it.")
    for number, line in enumerate(re.finditer(r"([^\n]*)\n|([^\n]+)", text), 1):
        if line.end() - line.start() - (line[1] is not None) > LINE_LIMIT:
            raise long_line(f"{name}:{number}")
        yield f"{name}:{number}", line[1] or line[2] or ""


def each_line(text: str, name: object, read: Callable[[str, str], T]) -> Iterator[T]:
    """What `read` makes of each line that is not blank, and of its place. A line's fault goes to `passed_over`."""
    for place, line in lines(text, name):
        try:
            yield from [read(line, place)] if line.strip() else ()
        except InputError as error:
            passed_over(error)


def long_line(place: str) -> InputError:
    return InputError(f"{place}: the line is over {LINE_LIMIT:,} characters. Write one sentence per line.")


def other_task(place: str, what: str, elements: int) -> InputError:
    task = "triplets, as in ASTE or TASD" if elements == 3 else "five-element tuples"
    return InputError(
        f"{place}: {what}. These are {task}, which is another task. "
        "asqp needs quads: an aspect, a category, an opinion and a polarity."
    )
