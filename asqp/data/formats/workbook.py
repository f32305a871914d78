"""The rows of an xlsx file's one sheet of sentences."""

import io
import warnings
import zipfile
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

from asqp.data.formats import COUNT_LIMIT, HEAD_LINES, LINE_LIMIT
from asqp.data.formats.table import SHAPE, Row, Unreadable, header_among
from asqp.errors import InputError, quoted
from asqp.files import DATA_LIMIT

COLUMN_LIMIT = 1_000
_ERRORS = {"#NAME?", "#REF!", "#VALUE!", "#DIV/0!", "#N/A", "#NUM!", "#NULL!", "#SPILL!"}


def is_workbook(data: bytes) -> bool:
    """Or another zip file, or the container of xls files and of protected workbooks."""
    return data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0"))


def rows(data: bytes, name: object, labelled: bool, note: Callable[[str], None]) -> Iterator[Row]:
    import openpyxl  # a quarter of a second

    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if sum(member.file_size for member in archive.infolist()) > DATA_LIMIT:
                raise InputError(f"{name}: unpacked, it is over the limit of {DATA_LIMIT / 1e6:g} MB. Split it.")
        with warnings.catch_warnings(action="ignore"):  # about styles
            book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
        yield from _rows(_sheet(book, name, labelled, note), name)
    except InputError:
        raise
    except Exception as error:  # a damaged archive can raise almost anything
        raise InputError(
            f"{name}: this cannot be read as an xlsx workbook ({type(error).__name__}). "
            "Save it as xlsx without a password, or as CSV."
        ) from None


def _sheet(book: Any, name: object, labelled: bool, note: Callable[[str], None]) -> Any:
    heads = {sheet: [cells for _, cells in islice(_rows(sheet, name), HEAD_LINES)] for sheet in book.worksheets}
    tables = [sheet for sheet, head in heads.items() if header_among(head, labelled) is not None]
    if not tables:
        raise InputError(f"{name}: no sheet has a header in its first {HEAD_LINES} rows. {SHAPE}")
    if len(tables) > 1:
        both = " and ".join(quoted(sheet.title) for sheet in tables[:2])
        raise InputError(f"{name}: both {both} are sheets of sentences. Join them, or save each as a file of its own.")
    if others := [quoted(sheet.title) for sheet, head in heads.items() if head and sheet is not tables[0]]:
        note(f"{name}: sheets without a header, which are not read: {', '.join(others)}.")
    return tables[0]


def _rows(sheet: Any, name: object) -> Iterator[Row]:
    sheet.reset_dimensions()  # some programs write wrong ones, and rows beyond them would be lost
    for number, values in enumerate(sheet.iter_rows(values_only=True), 1):
        if number > COUNT_LIMIT or any(value is not None for value in values[COLUMN_LIMIT:]):
            raise InputError(
                f"{name}:{number}: the sheet is over {COUNT_LIMIT:,} rows or {COLUMN_LIMIT:,} columns. Make it smaller."
            )
        if any(map(str.strip, cells := list(map(_text, values[:COLUMN_LIMIT])))):
            yield f"{name}:{number}", cells


def _text(value: object) -> str:
    if isinstance(value, str):
        if len(value) > LINE_LIMIT:
            return Unreadable(f"over {LINE_LIMIT:,} characters long")
        return Unreadable(f"the error {value}") if value in _ERRORS else value.replace("_x000D_", "")
    if value is None or type(value) in (int, float):
        return "" if value is None else str(value).removesuffix(".0")
    return str(value).lower() if isinstance(value, bool) else Unreadable(f"the date or time {value}")
