"""The rows of an xlsx file's one sheet of sentences.

calamine reads the values. It holds a sheet as a full rectangle, and gives an error or a formula that was never
computed as an empty cell, so the XML is searched for those first.
"""

import io
import re
import zipfile
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

from asqp.data.formats import HEAD_LINES
from asqp.data.formats.table import SHAPE, Number, Row, Unreadable, header_among
from asqp.errors import InputError, quoted
from asqp.files import DATA_LIMIT

#: Rows times columns, as far as the last filled cell of each.
CELL_LIMIT = 20_000_000
_FILLED = re.compile(rb"""<(?:\w+:)?c\s(?=[^<>]*[^/]>)[^<>]*?\br=["']([A-Z]{1,9})([0-9]{1,12})""")
_SHARED = re.compile(rb"""t=["']s["'][^<>]*>\s*<(?:\w+:)?v>([0-9]{1,12})<""")
_FLAWS = {
    "an error such as #NAME?": re.compile(rb'<c r="([A-Z]+)([0-9]+)"[^<>]* t="e"'),
    "a formula without a value": re.compile(
        rb'<c r="([A-Z]+)([0-9]+)"(?![^<>]*t="str")[^<>]*><f[^<>]*>[^<]*</f>(?:<v ?/>|<v></v>)?</c>'
    ),
}

#: Row and column, from 0.
Cell = tuple[int, int]


def is_workbook(data: bytes) -> bool:
    """Or another zip file, or the container of xls files and of protected workbooks."""
    return data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0"))


def rows(data: bytes, name: object, labelled: bool, note: Callable[[str], None]) -> Iterator[Row]:
    sheets = _sheets(data, name)
    heads = {
        title: [cells for _, cells in islice(filter(lambda row: any(row[1]), _rows(values, name)), HEAD_LINES)]
        for title, values in sheets.items()
    }
    tables = [title for title, head in heads.items() if header_among(head, True) is not None]
    if not (tables := tables or [title for title, head in heads.items() if header_among(head, labelled) is not None]):
        wanted = SHAPE if labelled else "Name the column of the texts `text`."
        raise InputError(f"{name}: no sheet has a header in its first {HEAD_LINES} rows. {wanted}")
    if len(tables) > 1:
        both = " and ".join(map(quoted, tables[:2]))
        raise InputError(f"{name}: both {both} are sheets of sentences. Join them, or save each as a file of its own.")
    if others := [quoted(title) for title, head in heads.items() if head and title != tables[0]]:
        note(f"{name}: sheets without a header, which are not read: {', '.join(others)}.")
    return _rows(sheets[tables[0]], name)


def _sheets(data: bytes, name: object) -> dict[str, list[list[Any]]]:
    from python_calamine import CalamineWorkbook

    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            flaws = _inspected(archive, name)
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        return {title: _values(book.get_sheet_by_name(title), its) for title, its in flaws.items()}
    except (InputError, KeyboardInterrupt):
        raise
    except BaseException as error:  # a damaged archive can raise almost anything, and Rust's panic is no Exception
        raise InputError(
            f"{name}: this cannot be read as an xlsx workbook ({type(error).__name__}). "
            "Save it as xlsx without a password, or as CSV."
        ) from None


def _inspected(archive: zipfile.ZipFile, name: object) -> dict[str, dict[Cell, str]]:
    """Each worksheet's flawed cells. Raises `InputError` for a workbook that is too large."""
    from defusedxml.ElementTree import fromstring

    too_large = InputError(f"{name}: unpacked, it is over the limit of {DATA_LIMIT / 1e6:g} MB. Split it.")
    if sum(member.file_size for member in archive.infolist()) > DATA_LIMIT:
        raise too_large
    parts = {link.get("Id"): link.get("Target") for link in fromstring(archive.read("xl/_rels/workbook.xml.rels"))}
    strings = b"".join(archive.read(part) for part in archive.namelist() if part.lower() == "xl/sharedstrings.xml")
    lengths = [len(entry) for entry in re.split(rb"<(?:\w+:)?si\b", strings)[1:]]
    flaws, cells, characters = {}, 0, 0
    for sheet in fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet"):
        part = parts[next(value for key, value in sheet.items() if key.endswith("}id"))]
        if "chartsheets/" in part:
            continue
        xml, height, columns = archive.read(part[1:] if part.startswith("/") else f"xl/{part}"), 0, {b"A"}
        for match in _FILLED.finditer(xml):
            columns.add(match[1])
            height = max(height, int(match[2]))
        if (cells := cells + height * max(map(_column, columns))) > CELL_LIMIT:
            raise InputError(
                f"{name}: with {quoted(sheet.get('name'))} the sheets span over {CELL_LIMIT:,} cells. "
                "Delete any stray cell far from the table, or split the file."
            )
        if (characters := characters + sum(lengths[int(match[1])] for match in _SHARED.finditer(xml))) > DATA_LIMIT:
            raise too_large
        flaws[sheet.get("name")] = {
            (int(row) - 1, _column(column) - 1): flaw
            for flaw, pattern in _FLAWS.items()
            for column, row in pattern.findall(xml)
        }
    return flaws


def _column(letters: bytes) -> int:
    return sum((letter - 64) * 26**power for power, letter in enumerate(reversed(letters)))


def _values(sheet: Any, flaws: dict[Cell, str]) -> list[list[Any]]:
    """A cell that is merged over several rows stands in each."""
    values: list[list[Any]] = sheet.to_python(skip_empty_area=False)
    for (row, column), flaw in flaws.items():
        if row < len(values) and column < len(values[row]):
            values[row][column] = Unreadable(flaw)
    for (top, column), (bottom, _) in sheet.merged_cell_ranges or ():
        for below in values[top + 1 : bottom + 1]:
            below[column : column + 1] = values[top][column : column + 1]
    return values


def _rows(values: list[list[Any]], name: object) -> Iterator[Row]:
    return ((f"{name}:{number}", list(map(_text, row))) for number, row in enumerate(values, 1))


def _text(value: object) -> str:
    if isinstance(value, str):
        return value.replace("_x000D_", "").replace("\r\n", "\n") if type(value) is str else value
    if type(value) in (int, float):
        return Number(str(value).removesuffix(".0"))
    if isinstance(value, bool):
        return str(value).lower()
    date = Unreadable(f"the date or time {value}")
    date.shown = str(value)
    return date
