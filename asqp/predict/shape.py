"""Whether the first lines of a file are review text, a table, or labels in a format that cannot be read.

Reviews hold commas too, and words such as "review". What tells a table from them is that its rows are alike.
"""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from asqp.data.formats.names import field_of, plain

_DELIMITERS = "\t;,|"
#: A header of one cell is easily a text of one word, so it is not looked for further down.
_ROWS_ABOVE_ONE_CELL = 4
_POLARITY = r"(?i:pos(?:itive)?|neg(?:ative)?|neu(?:tral)?)"
_LABELS = re.compile(
    "|".join(
        (
            rf"[^#]####(?:\s*[\[({{]|\S.*(?:=|\d, ?-?\d)|.*\b{_POLARITY}\b)",
            r"^<[A-Za-z/?!].*>$",  # XML and HTML
            r"\b(?:polarity|sentiment|category)=['\"]",
            r"""^[\[({]+\s*['"].*[\])}],?$""",  # a list or a dict as Python prints it
            rf"""['"]{_POLARITY}['"]\s*[\])}},]|, ?{_POLARITY} ?[,)].*\)$|\((?:[^(),]+,){{2,3}} ?{_POLARITY}\)""",
            r"^\S+(?:\s+\S+){0,8}\s(?:O|[BI]-[A-Z][\w#-]*)$|\w[/=]O\s\S+[/=]\w",  # a tag for each word
            r"\$T\$|__label__|\w\[[+-]\d\]|\[(?:AT|AC|OT|SP)\]",
            r"^(?:- )?(?:aspect|category|opinion|polarity|quads):",  # YAML
        )
    )
)
#: Of a line, what is looked at.
_START, _END = 3000, 1000


class Header(NamedTuple):
    #: Its place among the lines that were given.
    line: int
    delimiter: str
    #: Whether there are other columns than the text's.
    is_wide: bool


def find_header(head: Sequence[str], is_csv: bool) -> Header | None:
    """The line that names a column of texts. `head` has no blank line. `is_csv` is what the file's name says."""
    ranks: dict[Header, tuple[int, ...]] = {}
    for n, line in enumerate(head):
        for delimiter in _DELIMITERS:
            if "text" not in map(field_of, cells := next(_rows([line], delimiter), [])):
                continue
            names, below = list(filter(None, cells)), list(_rows(head[n + 1 :], delimiter))
            is_tight = _is_tight([line], delimiter)
            if len(names) > 1:
                is_header = (below or n == 0) and _heads(cells, below, is_tight, is_csv)
            else:  # a spreadsheet pads a title or a header with delimiters
                is_header = (len(cells) > 1 or _is_one_cell(line)) and n <= _ROWS_ABOVE_ONE_CELL * is_csv
            if is_header:
                fields = len(set(map(field_of, names)) - {None})
                has_digits, is_named_text = bool(re.search(r"\d", line)), "text" in map(plain, names)
                rank = (len(names) > 1, fields, is_tight, len(names), not has_digits, is_named_text)
                ranks[Header(n, delimiter, len(cells) > 1)] = rank
    return max(ranks, key=ranks.__getitem__, default=None)


def _is_one_cell(line: str) -> bool:
    return not any(delimiter in line for delimiter in _DELIMITERS)


def _heads(cells: list[str], below: list[list[str]], is_tight: bool, is_csv: bool) -> bool:
    """Whether several cells are the header of the rows below them, and neither prose nor one of those rows."""
    column = list(map(field_of, cells)).index("text")
    below = [row for row in below if row != cells and any(row)]
    if sum(row[column : column + 1] == [cells[column]] for row in below) > len(below) / 4 or cells[0].isdigit():
        return False
    alike = [row for row in below if len(row) == len(cells)]
    if is_tight:
        return is_csv or 2 * sum(len(row) > 1 for row in below) > len(below) or not below
    if is_csv and len(alike) == len(below):
        return True
    has_data = any(map(_is_data, zip(*alike, strict=True))) or any("\n" in cell for row in alike for cell in row)
    return 2 * len(alike) > len(below) and (has_data or all(map(field_of, cells)))


def unnamed_table(head: Sequence[str], is_csv: bool) -> int | None:
    """The first line of a table whose header names no column of texts, if these lines are one."""
    for delimiter in _DELIMITERS:
        rows = [list(filter(None, row)) for row in _rows(head, delimiter)]
        width = max(widths := Counter(map(len, rows)), key=lambda width: (widths[width], width), default=0)
        if width < 2 or 2 * len(alike := [row for row in rows if len(row) == width]) <= len(rows):
            continue
        is_tight = _is_tight(head[len(head) // 2 :], delimiter)
        columns = list(zip(*alike[len(alike) > 2 :], strict=True))  # the first row may be a header
        if any(all(re.fullmatch(_POLARITY, cell) for cell in column) for column in columns):
            is_table = is_tight or len(alike) > 1
        else:
            is_table = len(alike) > 1 and is_tight and (is_csv or delimiter == "\t" or any(map(_is_data, columns)))
        if is_table:
            return next((n for n, line in enumerate(head) if delimiter in line), 0)
    return None


def labelled_line(head: Sequence[str]) -> int | None:
    """The first line with labels or tags, if a quarter of the lines have them. A single odd review is no sign."""
    found = [n for n, line in enumerate(head) if _LABELS.search(line[:_START]) or _LABELS.search(line[-_END:])]
    return found[0] if found and 4 * len(found) >= len(head) else None


def _rows(lines: Sequence[str], delimiter: str) -> Iterator[list[str]]:
    reader = csv.reader((f"{line[:_START]}\n" for line in lines), delimiter=delimiter, skipinitialspace=True)
    return ([cell.strip() for cell in row] for row in reader)


def _is_tight(lines: Sequence[str], delimiter: str) -> bool:
    """Programs put no space after a delimiter, and people who write prose do."""
    return delimiter == "\t" or f"{delimiter} " not in re.sub(r'"[^"]*"', "", "\n".join(lines))


def _is_data(column: Sequence[str]) -> bool:
    """Whether all cells are numbers, dates, identifiers or polarities."""
    return all(re.fullmatch(rf"[\w.:/+-]*\d[\w.:/+-]*|{_POLARITY}", cell[:50]) for cell in column)
