"""Writing examples in forms that `read_examples` takes."""

import csv
import io
import json
from collections.abc import Iterable, Iterator, Sequence

from asqp.data.formats.separated import guarded
from asqp.data.quads import Example, Quad


def json_line(row: object) -> str:
    return json.dumps(row, ensure_ascii=False) + "\n"


def csv_line(cells: Sequence[object]) -> str:
    line = io.StringIO()
    csv.writer(line).writerow(guarded(cell) if isinstance(cell, str) else cell for cell in cells)
    return line.getvalue()


def csv_lines(examples: Iterable[Example]) -> Iterator[str]:
    """A sentence without quads has a row with its text alone."""
    yield csv_line(["text", *Quad._fields])
    for example in examples:
        yield from (csv_line([example.text, *quad]) for quad in example.quads or [[None] * 4])
