"""The rows of CSV and TSV, and how text is written into them."""

import csv
import re
from collections.abc import Iterator, Sequence

from asqp.data.formats import lines
from asqp.data.formats.table import Row, is_header
from asqp.errors import InputError

#: What a spreadsheet would take for a formula, or what looks like such a text already guarded.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")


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
    # Many programs write TSV without quoting, so a cell may begin with a quotation mark that is its own.
    raw = delimiter == "\t" and re.search(r'(?:^|\t)"(?:[^"\t\n]|"")*+"[^"\t\n]', text, re.MULTILINE)
    source = (f"{line}\n" for _, line in lines(text, name))
    options = {"skipinitialspace": True, "strict": True, "quoting": csv.QUOTE_NONE if raw else csv.QUOTE_MINIMAL}
    reader, number = csv.reader(source, delimiter=delimiter, **options), 1  # type: ignore[arg-type]
    swallowed = re.compile(rf"{re.escape(delimiter)} *(pos|neg|neu)\w* *[{delimiter}\n]", re.IGNORECASE)
    remedy = "Put double quotes around the whole cell, and double those inside it."
    try:
        for cells in reader:
            place = f"{name}:{number}"
            if reader.line_num > number and any("\n" in cell and swallowed.search(cell) for cell in cells):
                raise InputError(f"{place}: a quotation mark opens here and takes in the rows below. {remedy}")
            yield place, [cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell for cell in cells]
            number = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{name}:{number}: the quotation marks do not pair up ({error}). {remedy}") from None
