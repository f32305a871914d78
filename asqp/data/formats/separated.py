"""The rows of CSV and TSV, and how text is written into them."""

import csv
import re
from collections.abc import Iterator, Sequence
from typing import Any

from asqp.data.formats import lines
from asqp.data.formats.table import Row, is_header
from asqp.errors import InputError

#: What a spreadsheet would take for a formula, or what looks like such a text already guarded.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_POLARITY = re.compile(r"\s*(pos|neg|neu|positive|negative|neutral|-?[0-9])\s*", re.IGNORECASE)


def guarded(cell: str) -> str:
    """With an apostrophe before what a spreadsheet would run. `rows` takes it off again."""
    return f"'{cell}" if _FORMULA.match(cell) else cell


def separator(head: Sequence[str], labelled: bool) -> str | None:
    """The one under which one of these lines is a header."""
    for line in head:
        for candidate in sorted("\t;,|", key=line.count, reverse=True):
            if is_header(next(csv.reader([line[:5000]], delimiter=candidate, skipinitialspace=True)), labelled):
                return candidate
    return None


def rows(text: str, name: object, delimiter: str) -> Iterator[Row]:
    if delimiter == "\t" and '"' in text:
        try:
            return iter(list(_rows(text, name, delimiter, quoted=True)))
        except InputError:  # many programs write TSV without quoting, so a cell's quotation marks are its own
            return _rows(text, name, delimiter, quoted=False)
    return _rows(text, name, delimiter, quoted=True)


def _rows(text: str, name: object, delimiter: str, quoted: bool) -> Iterator[Row]:
    taken: list[str] = []

    def source() -> Iterator[str]:
        for _, line in lines(text, name):
            taken.append(line)
            yield f"{line}\n"

    quoting: Any = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
    reader, number = csv.reader(source(), delimiter=delimiter, skipinitialspace=True, strict=True, quoting=quoting), 1
    remedy = "Put double quotes around the whole cell, and double those inside it."
    try:
        for cells in reader:
            place = f"{name}:{number}"
            if (
                len(taken) > 1
                and len(first := taken[0].split(delimiter)) == len(cells) >= 5
                and _has_polarity(first, cells)
            ):
                raise InputError(f"{place}: a quotation mark opens here and takes in the rows below. {remedy}")
            yield place, [cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell for cell in cells]
            number = reader.line_num + 1
            taken.clear()
    except csv.Error as error:
        raise InputError(f"{name}:{number}: the quotation marks do not pair up ({error}). {remedy}") from None


def _has_polarity(line: Sequence[str], cells: Sequence[str]) -> bool:
    """Whether a row's first line has a polarity of its own, after the quotation mark and where the row has one."""
    opened = next(n for n, cell in enumerate(cells) if "\n" in cell)
    pairs = list(zip(line, cells, strict=True))
    return any(all(map(_POLARITY.fullmatch, pair)) for pair in pairs[opened + 1 :])
