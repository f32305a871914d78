"""Tables with one quad a row, under a header that names the columns."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import chain

from asqp.data.faults import passed_over
from asqp.data.formats import HEAD_LINES, Record, other_task
from asqp.data.formats.columns import Columns
from asqp.data.formats.groups import grouped, is_telling
from asqp.data.formats.names import SYNONYMS, field_of, names_for, only_name, plain
from asqp.data.quads import Quad, tidy
from asqp.errors import InputError, quoted

SHAPE = "A table has one quad a row, under the columns text, aspect, category, opinion and polarity."
#: How people mark an implicit term in a table, besides an empty cell.
_BLANKS = {"n/a", "na", "none", "nan", "implicit"}
_DASHES = {"-", "\u2013", "\u2014"}

#: A place and its cells. A cell that is not text, such as a date, is an `Unreadable`.
Row = tuple[str, Sequence[str]]


class Unreadable(str):
    """Says what a cell holds in place of text."""

    #: What a column that is only carried along has for it.
    shown = ""


class Number(str):
    """A spreadsheet's number, which it may have shown otherwise."""


def _named(cells: Sequence[str]) -> set[str]:
    return {column for cell in cells if (column := field_of(cell))}


def is_header(cells: Sequence[str], labelled: bool) -> bool:
    """Of unlabelled text, the text's column is enough."""
    return len(named := _named(cells)) >= 3 or (not labelled and "text" in named)


def header_among(head: Sequence[Sequence[str]], labelled: bool) -> int | None:
    """A header of quads goes before one of text alone, which a title can resemble. So does the wider of the latter."""
    if of_quads := [n for n, cells in enumerate(head) if is_header(cells, True)]:
        return of_quads[0]
    of_text = [n for n, cells in enumerate(head[:5]) if is_header(cells, labelled)]
    return max(of_text, key=lambda n: sum(map(bool, head[n])), default=None)


def records(
    rows: Iterator[Row],
    labelled: bool,
    note: Callable[[str], None],
    has_title: bool = True,
    columns: Columns | None = None,
    fill_down: bool = False,
) -> Iterator[Record]:
    """One for each row, or for each text where a table of quads is read for its texts alone.

    Without `has_title`, the first row that is not blank is known to be the header.
    """
    place, header, rows = _below_header(rows, labelled, note, HEAD_LINES if has_title else 1)
    places, names = _places(header, place, labelled), list(map(plain, header))
    if not (of_quads := len(_named(header)) == len(SYNONYMS)):
        note(f"{place}: this is taken for a header. The texts are those of its column {quoted(header[places[0]])}.")
    telling = [n for n, name in enumerate(header) if is_telling(name) and n not in places]
    read = {*places, *(n for n, name in enumerate(header) if of_quads and plain(name) in SYNONYMS)}
    others = [(n, name) for n, name in enumerate(header) if n not in read]
    passed, empty, seen, above, is_broken = [], list[Record](), set[object](), "", False
    for place, cells in rows:
        if not "".join(cells).strip():  # among texts, it is an empty one unless it comes at the end
            empty += [Record(place, "", [])] * (not of_quads)
            continue
        yield from empty
        empty.clear()
        picked = columns.pick((name, _shown(cells, n)) for n, name in others) if columns else None
        is_continued = not _shown(cells, places[0]).strip()
        if fill_down and is_continued and is_broken:  # its text is not known
            continue
        try:
            is_broken = False
            text, *labels = _values(cells, len(header), places, place, above)
            if (len(text) < 40 and list(map(plain, cells[: len(names)])) == names) or (
                of_quads and not (text.strip() or any(labels))
            ):
                passed.append(place)
            elif labelled:
                above = text = text if text.strip() else _text_above(above, fill_down, place)
                record = Record(place, text, [_quad(text, labels)] if any(labels) else [])
                yield grouped(record, ((header[n], cells[n]) for n in telling if n < len(cells)), picked)
            elif not (of_quads and (row := (tidy(text), *(picked or {}).values())) in seen):
                seen.update([row] if of_quads else ())
                yield grouped(Record(place, text, []), (), picked)
        except InputError as error:
            passed_over(error)
            is_broken = not is_continued
    if passed:
        note(f"{passed[0]}: the row repeats the header or has neither text nor quad. Such rows: {len(passed)}.")


def _below_header(
    rows: Iterator[Row], labelled: bool, note: Callable[[str], None], depth: int
) -> tuple[str, list[str], Iterator[Row]]:
    """The header's place, its cells up to the last with a name, and the rows below it."""
    head: list[Row] = []
    filled: list[int] = []
    for row in rows:
        filled += [len(head)] * bool("".join(row[1]).strip())
        head.append(row)
        if len(filled) == depth:
            break
    if (above := header_among([head[n][1] for n in filled], labelled)) is None:
        raise InputError(f"{head[0][0]}: the header cannot be told from what is above it. Remove that. {SHAPE}")
    place, cells = head[filled[above]]
    if above:
        note(f"{place}: this is the header. Rows above it, which are not read: {above}.")
    width = max(n + 1 for n, cell in enumerate(cells) if cell.strip())
    return place, list(cells[:width]), chain(head[filled[above] + 1 :], rows)


def _shown(cells: Sequence[str], n: int) -> str:
    cell = cells[n] if n < len(cells) else ""
    return cell.shown if isinstance(cell, Unreadable) else str(cell)


def _values(cells: Sequence[str], width: int, places: list[int], place: str, above: str) -> list[str]:
    """The text, then the labels without outer spaces. `above` is the last text before this row."""
    if "".join(cells[width:]).strip():
        raise InputError(
            f"{place}: the row has {len(cells)} cells and the header {width}. "
            "Put double quotes around a text that holds the separator, or give each column a name."
        )
    values = [cells[n] if n < len(cells) else "" for n in places]
    for column, value in zip(SYNONYMS, values, strict=False):
        if type(value) is str:
            continue
        if column in ("aspect", "opinion") and isinstance(value, Number) and not _has_word(values[0] or above, value):
            value = Unreadable(f"the number {value}, which is not in the text")
        if isinstance(value, Unreadable):
            raise InputError(f"{place}: the {column} is {value}. Format the column as text, and type it again.")
    return [str(values[0]), *(value.strip() for value in values[1:])]


def _text_above(above: str, fill_down: bool, place: str) -> str:
    if not (above and fill_down):
        option = (
            " If a blank stands for the text above it, say so: `fill_down: true` in a sweep file, `--fill-down` in a "
            "command, and `fill_down=True` in Python."
        )
        raise InputError(f"{place}: the row has a quad and no text. Give each row its text.{option * bool(above)}")
    return above


def _quad(text: str, labels: list[str]) -> Quad:
    aspect, opinion = (
        None if term in _DASHES or (term.lower() in _BLANKS and not _has_word(text, term)) else term
        for term in labels[::2]
    )
    return Quad(aspect, labels[1], opinion, labels[3])


def _has_word(text: str, word: str) -> bool:
    return bool(re.search(rf"(?<!\w){re.escape(word)}(?!\w)", text))


def _places(header: Sequence[str], place: str, labelled: bool) -> list[int]:
    """Of the text and, if they are wanted, of a quad's elements. A column's own name wins over a synonym."""
    found: dict[str, int] = {}
    for column in SYNONYMS if labelled else ["text"]:
        if (name := only_name(column, names_for(column, header), place)) is not None:
            found[column] = header.index(name)
    if missing := [column for column in (SYNONYMS if labelled else ["text"]) if column not in found]:
        lack = f"the header has no column {' or '.join(missing)} among {quoted(', '.join(header))}"
        if missing in (["category"], ["opinion"]):
            raise InputError(f"{other_task(place, lack, 3)} If the column has another name, rename it.")
        raise InputError(f"{place}: {lack}. {SHAPE}")
    return list(found.values())
