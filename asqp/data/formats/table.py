"""Tables with one quad a row, under a header that names the columns."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from unicodedata import normalize

from asqp.data.formats import HEAD_LINES, Record, other_task
from asqp.data.quads import Quad, tidy
from asqp.errors import InputError, quoted

SHAPE = "A table has one quad a row, under the columns text, aspect, category, opinion and polarity."
_SYNONYMS = {
    "text": ("sentence", "review", "reviewtext", "sentencetext", "comment", "rawwords", "content"),
    "aspect": ("aspectterm", "target", "aspecttarget", "opiniontarget", "at"),
    "category": ("aspectcategory", "ac"),
    "opinion": ("opinionterm", "opinionword", "opinionexpression", "opinionphrase", "ot"),
    "polarity": ("sentiment", "sentimentpolarity", "sentimentlabel", "sp"),
}
_COLUMNS = {word: column for column, words in _SYNONYMS.items() for word in (column, *words)}
_COLUMNS |= {f"{word}s": column for word, column in _COLUMNS.items() if len(word) > 2}
#: How people mark an implicit term in a table, besides an empty cell.
_BLANKS = {"n/a", "na", "none", "nan", "-", "implicit"}

#: A place and its cells. A cell that is not text, such as a date, is an `Unreadable`.
Row = tuple[str, Sequence[str]]


class Unreadable(str):
    """Says what a cell holds in place of text."""


def _plain(cell: str) -> str:
    return re.sub(r"[\W_]+", "", normalize("NFKC", cell[:100]).casefold())


def is_header(cells: Sequence[str], labelled: bool) -> bool:
    """Of unlabelled text, the text's column is enough if the row has the look of names."""
    named = {_COLUMNS.get(_plain(cell)) for cell in cells} - {None}
    if len(named) >= 3:
        return True
    return not labelled and "text" in named and all(re.fullmatch(r"[\w #():/-]{0,40}", cell.strip()) for cell in cells)


def header_among(head: Sequence[Sequence[str]], labelled: bool) -> int | None:
    """A header of quads goes before one of text alone, which a title can resemble. So does the wider of the latter."""
    if of_quads := [n for n, cells in enumerate(head) if is_header(cells, True)]:
        return of_quads[0]
    of_text = [n for n, cells in enumerate(head) if is_header(cells, labelled)]
    return max(of_text, key=lambda n: sum(map(bool, head[n])), default=None)


def records(rows: Iterable[Row], labelled: bool, note: Callable[[str], None]) -> Iterator[Record]:
    """One for each row, or for each text where a table of quads is read for its texts alone."""
    filled = ((place, cells) for place, cells in rows if any(cell.strip() for cell in cells))
    head = list(islice(filled, HEAD_LINES))
    if (above := header_among([cells for _, cells in head], labelled)) is None:
        raise InputError(f"{head[0][0]}: the header cannot be told from what is above it. Remove that. {SHAPE}")
    place, header = head[above]
    if above:
        note(f"{place}: this is the header. Rows above it, which are not read: {above}.")
    places = _places(header, place, labelled)
    names, passed, seen = list(map(_plain, header)), [], set()
    per_quad = not labelled and is_header(header, True)
    if not (labelled or per_quad):
        note(f"{place}: this is taken for a header. The texts are those of its column {quoted(header[places[0]])}.")
    for place, cells in chain(head[above + 1 :], filled):
        if any(cell.strip() for cell in cells[len(header) :]):
            raise InputError(
                f"{place}: the row has {len(cells)} cells and the header {len(header)}. "
                "Put double quotes around a text that holds the separator, or give each column a name."
            )
        values = [cells[n] if n < len(cells) else "" for n in places]
        for column, value in zip(_SYNONYMS, values, strict=False):
            if isinstance(value, Unreadable):
                raise InputError(f"{place}: the {column} is {value}. Format the column as text, and type it again.")
        text, *labels = map(str.strip, values)
        if (len(text) < 40 and list(map(_plain, cells)) == names) or (labelled and not (text or any(labels))):
            passed.append(place)
        elif not any(labels):
            if not (per_quad and tidy(text) in seen):
                yield Record(place, values[0], [])
            seen.add(tidy(text))
        elif not text:
            raise InputError(f"{place}: the row has a quad and no text. Unmerge any cells, and give each row its text.")
        else:
            aspect, opinion = (None if _is_blank(term, text) else term for term in labels[::2])
            yield Record(place, values[0], [Quad(aspect, labels[1], opinion, labels[3])])
    if passed:
        note(f"{passed[0]}: the row repeats the header or has neither text nor quad. Such rows: {len(passed)}.")


def _is_blank(term: str, text: str) -> bool:
    return term.lower() in _BLANKS and (term == "-" or not re.search(rf"\b{re.escape(term)}\b", text))


def _places(header: Sequence[str], place: str, labelled: bool) -> list[int]:
    """Of the text and, if they are wanted, of a quad's elements. A column's own name wins over a synonym."""
    found: dict[str, int] = {}
    for column in _SYNONYMS if labelled else ["text"]:
        like = [n for n, cell in enumerate(header) if _COLUMNS.get(_plain(cell)) == column]
        if len(like := [n for n in like if _plain(header[n]) == column] or like) > 1:
            both = " and ".join(quoted(header[n]) for n in like[:2])
            raise InputError(f"{place}: both {both} could be the {column}. Name the right one alone `{column}`.")
        if like:
            found[column] = like[0]
    if missing := [column for column in (_SYNONYMS if labelled else ["text"]) if column not in found]:
        lack = f"the header has no column {' or '.join(missing)} among {quoted(', '.join(header))}"
        if missing in (["category"], ["opinion"]):
            raise InputError(f"{other_task(place, lack, 3)} If the column has another name, rename it.")
        raise InputError(f"{place}: {lack}. {SHAPE}")
    return list(found.values())
