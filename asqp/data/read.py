"""Reading sentences and their quads from a file of any format, which is recognised by its content."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from itertools import islice
from pathlib import Path
from unicodedata import normalize

from asqp.data.formats import (
    HEAD_LINES,
    LINE_LIMIT,
    NUMBERED_POLARITIES,
    Record,
    lines,
    objects,
    other_task,
    semeval,
    separated,
    table,
    tuples,
    workbook,
)
from asqp.data.formats.groups import GroupedRecord
from asqp.data.formats.json_rows import is_object, json_row
from asqp.data.labels import Labels, without_bom
from asqp.data.quads import Example, Origin, tidy
from asqp.data.spacing import respace
from asqp.errors import InputError
from asqp.files import decoded, read_bytes, read_text

__all__ = ["is_plain", "json_row", "numbered_lines", "read_as_published", "read_examples", "read_records", "texts_in"]

Note = Callable[[str], None]


def read_examples(
    path: Path, *, predictions: bool = False, polarities: Mapping[str, str] | None = None, note: Note = lambda _: None
) -> list[Example]:
    """`polarities` maps unknown ones to known ones or to `skip`. `note` hears of all that is passed over.

    A file of `predictions` may hold any polarity and an empty category: those are wrong answers, not bad input.
    """
    return list(map(_example, read_records(path, predictions, polarities, note)))


def read_as_published(path: Path, *, polarities: Mapping[str, str] | None, note: Note) -> list[Example]:
    """Terms keep their own spacing, and byte-order marks stay: for a benchmark, and as releases before 0.5 read."""
    return list(map(_example, _labelled(path, False, polarities, note, cleaned=str)))


def read_records(path: Path, predictions: bool, polarities: Mapping[str, str] | None, note: Note) -> list[Record]:
    """The examples with their places. A table's rows with the same text are one."""
    records = _labelled(path, predictions, polarities, note)
    if not predictions:  # those are scored against the gold sentence, which may be tokenised differently
        respace(records, note)
    return records


def _example(record: Record) -> Example:
    groups = (record.review, record.source) if isinstance(record, GroupedRecord) else (None, None)
    return Example(record.text, tuple(filter(None, record.quads)), Origin(record.place, *groups))


def _labelled(
    path: Path,
    predictions: bool,
    polarities: Mapping[str, str] | None,
    note: Note,
    cleaned: Callable[[str], str] = without_bom,
) -> list[Record]:
    labels, found = Labels(polarities or {}, predictions, cleaned), dict[object, Record]()
    records, is_table = _records(read_bytes(path), path, True, predictions, note, polarities or ())
    for row in records:
        if not (text := normalize("NFC", cleaned(row.text.strip() if is_table else row.text))).strip():
            raise InputError(f"{row.place}: the sentence is empty. Fill it in or remove the line.")
        record = found.setdefault(tidy(text) if is_table else len(found), row._replace(text=text, quads=[]))
        record.quads.extend(labels.quads(row.quads, text, row.place))
    if not predictions:
        _require_categories(found.values())
    if not found:
        raise InputError(f"{path}: the file has no sentences. {table.SHAPE if is_table else objects.SHAPE}")
    if is_table and not predictions and (bare := [record.place for record in found.values() if not record.quads]):
        note(f"{bare[0]}: the text has no quad, and is taken to hold no opinion. Such texts: {len(bare):,}.")
    for message in labels.notes(path):
        note(message)
    return list(found.values())


def _require_categories(records: Collection[Record]) -> None:
    categories = [(record.place, quad.category) for record in records for quad in record.quads if quad]
    if {category for _, category in categories} == {"NULL"}:
        raise other_task(categories[0][0], "every category of the file is NULL, so it has no categories", 3)


def texts_in(data: bytes, name: object, note: Note) -> list[str]:
    """The texts alone, exactly as they stand, of a file that need not have labels and may be plain lines."""
    return [without_bom(record.text) for record in _records(data, name, False, False, note)[0]]


def is_plain(text: str) -> bool:
    """Whether a file that begins so is lines of text and nothing else."""
    return format_of(text, "", False) == "plain"


def _records(
    data: bytes, name: object, labelled: bool, predictions: bool, note: Note, mapped: Collection[str] = ()
) -> tuple[Iterator[Record], bool]:
    """And whether they are a table's rows. `mapped` are the polarities that the user has given a meaning."""
    if workbook.is_workbook(data):
        return table.records(workbook.rows(data, name, labelled, note), labelled, note), True
    text = decoded(data, name, note)
    numbered = {number: polarity for number, polarity in NUMBERED_POLARITIES.items() if number not in mapped}
    match kind := format_of(text, name, labelled):
        case "json":
            return objects.records(text, name, labelled, predictions, note, mapped), False
        case "xml":
            return semeval.records(text, name, labelled, note), False
        case "tuples":
            return tuples.records(text, name, numbered, note), False
        case "acos" | "hashes":
            return tuples.acos_records(text, name, numbered, kind == "hashes"), False
        case "plain" if not labelled:
            if str(name).lower().endswith((".csv", ".tsv")):
                note(f"{name}: its first line names no column `text`, so each whole line is taken as a text.")
            return (Record(place, line, []) for place, line in lines(text, name)), False
        case "plain":
            if (first := next((place for place, line in lines(text, name) if line.strip()), None)) is None:
                return iter(()), False
            raise InputError(
                f"{first}: the format is not recognised. {table.SHAPE} docs/data.md has the other formats."
            )
    return table.records(separated.rows(text, name, kind), labelled, note), True


def format_of(text: str, name: object, labelled: bool) -> str:
    """`json`, `xml`, `tuples`, `acos`, `hashes`, `plain`, or a table's separator."""
    if objects.is_array(text):
        return "json"
    # JSON and XML may be one long line, so they are known by their start alone.
    start = text[: 2 * LINE_LIMIT].lstrip().partition("\n")[0].strip()
    if tuples.LABELS.search(start) and start.endswith("]") and len(start) <= LINE_LIMIT:
        return "tuples"
    if is_object(text):
        return "json"
    if semeval.is_xml(text):
        return "xml"
    if not (head := list(islice(filter(None, (line.strip() for _, line in lines(text, name))), HEAD_LINES))):
        return "plain"
    if kind := _with_word_offsets(head[:1]) or separated.separator(head, True) or _with_word_offsets(head):
        return kind
    if not labelled:  # a header of text alone is too like a sentence to be looked for below the first line
        prose = re.match(r"(content|comments?), ", head[0], re.IGNORECASE)
        return (not prose and separated.separator(head[:1], False)) or "plain"
    if any("####" in line for line in head):  # broken, but clear enough for an error
        return "tuples"
    return "json" if any(line.startswith("{") for line in head) else "plain"


def _with_word_offsets(head: list[str]) -> str | None:
    for line in head:
        if tuples.has_hash_offsets(line):
            return "hashes"
        if tuples.ACOS_LABEL.search(line):
            return "acos"
    return None


def numbered_lines(path: Path) -> Iterator[tuple[str, str]]:
    """`FILE:LINE` and the text of each line that is not blank."""
    return ((place, line.strip()) for place, line in lines(read_text(path), path) if line.strip())
