"""The texts of a file that need not have labels."""

from collections.abc import Callable, Mapping
from itertools import islice

from asqp.data.formats import HEAD_LINES, Record, lines, separated, table
from asqp.data.formats.columns import Columns
from asqp.data.formats.workbook import is_workbook
from asqp.data.labels import without_bom
from asqp.data.read import format_of, is_plain, text_records
from asqp.data.reader import DataFile, reader_for
from asqp.data.texts.header import Header, find_header
from asqp.data.texts.shape import labelled_line, unnamed_table
from asqp.errors import InputError, quoted
from asqp.files import decoded

Note = Callable[[str], None]
Row = Mapping[str, object]
_OR_LINES = "If each whole line is a text, add --lines."


def read_texts(data: bytes, name: object, note: Note, as_lines: bool = False) -> list[str]:
    """Of plain lines, a table or a labelled file. `as_lines` takes each line for a text, whatever it looks like."""
    return [without_bom(record.text) for record in _records(data, name, note, as_lines, None)]


def read_rows(data: bytes, name: object, note: Note, as_lines: bool, columns: Columns) -> list[tuple[str, Row]]:
    """As `read_texts`, each with its values of the columns. Raises `InputError` if the file lacks one."""
    records = _records(data, name, note, as_lines, columns)
    if records:
        columns.check(name, "--keep", has_text=True)
    return [(without_bom(record.text), getattr(record, "picked", None) or {}) for record in records]


def _records(data: bytes, name: object, note: Note, as_lines: bool, columns: Columns | None) -> list[Record]:
    if not as_lines and reader_for(DataFile(data, name, False, False, note), built_in=False):
        return text_records(data, name, note, columns)
    if is_workbook(data):
        if as_lines:
            raise InputError(f"--lines: {name} is a workbook, which has no lines. Leave the option out.")
        return text_records(data, name, note, columns)
    text = decoded(data, name, note)
    if not as_lines:
        if _has_own_reader(text, name):
            return text_records(text.encode(), name, note, columns)
        head = _head(text, name)
        if header := _header(head, name):
            return _column(text, header.line, header.delimiter, name, note, columns)
        if _is_csv(name) and head:
            note(f"{name}: no header with a column `text` is found, so each whole line is taken as a text.")
            if "\t" not in text:  # a spreadsheet's one column has quotes around a cell with a comma
                return [Record(place, "".join(cells), []) for place, cells in separated.rows(text, name, "\t")]
    return [Record(place, line, []) for place, line in lines(text, name)]


def begins_as_lines(text: str, name: object) -> bool:
    """Whether a file that begins so is one text a line. Raises `InputError` if it cannot be read at all."""
    return is_plain(text) and not _header(_head(text, name), name)


def _has_own_reader(text: str, name: object) -> bool:
    """Whether it is in one of the formats of labelled sentences other than a table."""
    return (kind := format_of(text, name, False)) != "plain" and kind.isalpha()


def _is_csv(name: object) -> bool:
    return str(name).lower().endswith((".csv", ".tsv"))


def _head(text: str, name: object) -> dict[int, str]:
    """The first lines that are not blank, by their numbers. A spreadsheet's blank row has delimiters."""
    filled = ((number, line) for number, (_, line) in enumerate(lines(text, name), 1) if line.strip(" \t;,|"))
    return dict(islice(filled, HEAD_LINES + 10))


def _header(head: dict[int, str], name: object) -> Header | None:
    """Raises `InputError` where whole lines would be taken for texts although they hold more."""
    header = find_header(head, _is_csv(name))
    if header and len(header.cells) > 1:
        return header
    numbers = [number for number in head if not header or number > header.line]
    rows = [head[number].strip() for number in numbers]
    if (n := labelled_line(rows, marks_only=bool(header))) is not None:
        raise InputError(
            f"{name}:{numbers[n]}: {quoted(rows[n])} seems to hold labels or tags, in a format that is not recognised. "
            f"Save the texts alone, one a line, or use a format of docs/data.md. {_OR_LINES}"
        )
    if header and not header.may_be_title:
        return header
    if (n := unnamed_table(rows, _is_csv(name) and not header)) is not None:
        raise InputError(
            f"{name}:{numbers[n]}: {quoted(rows[n])} seems to begin a table, and no header names its column of texts. "
            f"Give it a header in which that column is `text`. {_OR_LINES}"
        )
    return header


def _column(
    text: str, header_line: int, delimiter: str, name: object, note: Note, columns: Columns | None
) -> list[Record]:
    """What stands above the header is not parsed, so a title may hold any delimiter or quotation mark."""
    *above, rest = text.split("\n", header_line - 1)
    if titles := sum(bool(line.strip(" \t;,|")) for line in above):
        note(f"{name}:{header_line}: this is the header. Rows above it, which are not read: {titles}.")
    try:
        rows = separated.rows("\n" * len(above) + rest, name, delimiter)
        return list(table.records(rows, False, note, has_title=False, columns=columns))
    except InputError as error:
        raise InputError(f"{error} {_OR_LINES}" if not _is_csv(name) else str(error)) from None
