"""Which of a file's first lines, if any, is the header of a table with a column of texts.

Reviews hold delimiters too, and words such as "review". A review that is taken for the header is lost with all above
it, so the first line is believed readily, and a later one only on the evidence of the rows around it.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from asqp.data.formats.names import field_of, plain
from asqp.data.texts.shape import DELIMITERS, is_data, is_tight, split_rows

#: A header of one cell is easily a text of one word, so it is not looked for further down.
_ROWS_ABOVE_ONE_CELL = 4
#: So many reviews seldom have just as many commas as the first line.
_ROWS_ALIKE = 3
_SENTENCE_END = re.compile(r"[.!?\u3002\uff01\uff1f]\W*$")


class Header(NamedTuple):
    #: Its line's number.
    line: int
    delimiter: str
    cells: list[str]

    @property
    def column(self) -> int:
        return list(map(field_of, self.cells)).index("text")

    @property
    def may_be_title(self) -> bool:
        """A title says "Reviews" or gives a date, where a header says "review"."""
        return plain(self.cells[self.column]).endswith("s") or any(re.search(r"\d{4}", cell) for cell in self.cells)


def find_header(head: Mapping[int, str], is_csv: bool) -> Header | None:
    """`head` has the lines that are not blank, by their numbers. `is_csv` is what the file's name says."""
    first, lines = None, list(head.values())
    for n, (number, line) in enumerate(head.items()):
        above, below = lines[:n], lines[n + 1 :]
        for header in _readings(number, line):
            if n == 0:
                first = first or (header if _is_first(header, line, below, is_csv) else None)
                continue
            is_open = first is None or first.may_be_title
            if first and (header.cells == first.cells or (len(first.cells) > 1 and not is_open)):
                continue
            if len(header.cells) > 1:
                if _heads_table(header, above, line, below, needs_proof=not is_open):
                    return header
            elif is_csv and is_open and below and (n == 1 or number - 1 not in head) and _heads_column(header, above):
                return header
    return first


def _readings(number: int, line: str) -> Iterator[Header]:
    """The ways of splitting a line in which a cell names the text."""
    for delimiter in sorted(DELIMITERS, key=line.count, reverse=True):
        cells = next(split_rows([line], delimiter), [])
        is_split = len(cells) > 1 or not any(other in line for other in DELIMITERS)
        if is_split and any(field_of(cell) == "text" and not _SENTENCE_END.search(cell) for cell in cells):
            yield Header(number, delimiter, cells)


def _is_first(header: Header, line: str, below: Sequence[str], is_csv: bool) -> bool:
    """Whether the first line is a header and not a review."""
    cells, rows = header.cells, _rows_below(header, below)
    if len(cells) == 1:
        return True
    if _is_a_row(header, rows):
        return False
    are_names, is_named_text = _are_names(cells), "text" in map(plain, cells)
    if not is_tight([line], header.delimiter):
        is_regular = len(rows) >= _ROWS_ALIKE and all(len(row) == len(cells) for row in rows)
        if not rows or not (are_names or is_regular or _has_proof(header, rows)):
            return False
        if not (is_csv and is_named_text):
            return _most(rows, len(cells))
    if is_csv and (is_named_text or (are_names and header.column == 0)):  # a row may lack its last cells
        return not rows or any(len(row) > header.column for row in rows)
    return (not rows or _most(rows, max(2, header.column + 1))) if are_names else _most(rows, len(cells))


def _heads_table(header: Header, above: Sequence[str], line: str, below: Sequence[str], needs_proof: bool) -> bool:
    """Whether several cells below the first line are a header, so that what stands above them is a title."""
    cells, delimiter, rows = header.cells, header.delimiter, _rows_below(header, below)
    if _is_a_row(header, rows) or any(is_data([cell]) and not cell[0].isalpha() for cell in cells):
        return False
    if _has_proof(header, rows) or ("text" in cells and _are_names(cells) and not needs_proof):
        return _most(rows, len(cells))
    if needs_proof or not is_tight([line, *below], delimiter):
        return False
    tight = [title for title in above if is_tight([title], delimiter)]
    has_rows_above = any(sum(map(bool, row)) == len(cells) for row in split_rows(tight, delimiter))
    return not has_rows_above and 2 * sum(len(row) == len(cells) for row in rows) > len(rows)


def _heads_column(header: Header, above: Sequence[str]) -> bool:
    """Whether one cell below the first line is a header: a bare name that is no verdict, and no sentence above it."""
    (name,) = header.cells
    is_bare = re.fullmatch(r"[\w ]+", name) and plain(name) != "content"
    return bool(is_bare) and len(above) <= _ROWS_ABOVE_ONE_CELL and not any(map(_SENTENCE_END.search, above))


def _rows_below(header: Header, below: Sequence[str]) -> list[list[str]]:
    return [row for row in split_rows(below, header.delimiter) if row != header.cells and any(row)]


def _most(rows: Sequence[list[str]], width: int) -> bool:
    """Whether most rows have so many cells. One with more is a fault of the table, which its reader names."""
    return 2 * sum(len(row) >= width for row in rows) > len(rows)


def _is_a_row(header: Header, rows: Sequence[list[str]]) -> bool:
    """Whether the word is a value of its column, as "review" is in a column `type`."""
    column = slice(header.column, header.column + 1)
    return 2 * sum(row[column] == header.cells[column] for row in rows) > len(rows)


def _has_proof(header: Header, rows: Sequence[list[str]]) -> bool:
    """Whether the cells name a quad's elements, or stand above a column that prose does not have."""
    fields = set(map(field_of, header.cells))
    if len(fields - {None}) >= (4 if None in fields else 2):
        return True
    alike = [row for row in rows if len(row) == len(header.cells)]
    has_data = any(map(is_data, zip(*alike, strict=True))) and (len(alike) > 1 or _are_names(header.cells))
    return has_data or any("\n" in cell for row in alike for cell in row)


def _are_names(cells: Sequence[str]) -> bool:
    """Names are short. "Author, text" is names, while "Fine, content" and "Sharp pictures, text" are sentences."""
    has_everyday_words = any(" " in cell or cell.lower().startswith(("comment", "content")) for cell in cells)
    line = " ".join(cells)
    is_sentence = has_everyday_words and line[0].isupper() and line[1:].islower() and line[1].isalpha()
    return not is_sentence and all(len(cell.split()) <= 3 and not _SENTENCE_END.search(cell) for cell in cells)
