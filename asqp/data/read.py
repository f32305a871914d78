"""Reading sentences and their quads from a file of any format, which is recognised by its content."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from itertools import islice
from pathlib import Path
from unicodedata import normalize

from asqp.data.formats import (
    HEAD_LINES,
    NUMBERED_POLARITIES,
    Record,
    lines,
    objects,
    separated,
    table,
    tuples,
    workbook,
)
from asqp.data.formats.objects import json_row
from asqp.data.labels import Labels
from asqp.data.quads import Example, tidy
from asqp.errors import InputError
from asqp.files import decoded, read_bytes, read_text

__all__ = ["is_plain", "json_row", "numbered_lines", "read_examples", "read_records", "texts_in"]

Note = Callable[[str], None]


def read_examples(
    path: Path, *, predictions: bool = False, polarities: Mapping[str, str] | None = None, note: Note = lambda _: None
) -> list[Example]:
    """`polarities` maps unknown ones to known ones or to `skip`. `note` hears of all that is passed over.

    A file of `predictions` may hold any polarity and an empty category: those are wrong answers, not bad input.
    """
    records = read_records(path, predictions, polarities, note)
    return [Example(record.text, tuple(filter(None, record.quads))) for record in records]


def read_records(path: Path, predictions: bool, polarities: Mapping[str, str] | None, note: Note) -> list[Record]:
    """The examples with their places. A table's rows with the same text are one."""
    labels, found = Labels(polarities or {}, predictions), dict[object, Record]()
    records, is_table = _records(read_bytes(path), path, True, predictions, note, polarities or ())
    for place, text, written in records:
        if not (text := normalize("NFC", text.strip() if is_table else text)).strip():
            raise InputError(f"{place}: the sentence is empty. Fill it in or remove the line.")
        record = found.setdefault(tidy(text) if is_table else len(found), Record(place, text, []))
        record.quads.extend(labels.quads(written, text, place))
    if not found:
        raise InputError(f"{path}: the file has no sentences. {table.SHAPE if is_table else objects.SHAPE}")
    if is_table and not predictions and (bare := [record.place for record in found.values() if not record.quads]):
        note(f"{bare[0]}: the text has no quad, and is taken to hold no opinion. Such texts: {len(bare):,}.")
    for message in labels.notes(path):
        note(message)
    return list(found.values())


def texts_in(data: bytes, name: object, note: Note) -> list[str]:
    """The texts alone, exactly as they stand, of a file that need not have labels and may be plain lines."""
    return [record.text for record in _records(data, name, False, False, note)[0]]


def is_plain(text: str) -> bool:
    """Whether a file that begins so is lines of text and nothing else."""
    return _format(text, "", False) == "plain"


def _records(
    data: bytes, name: object, labelled: bool, predictions: bool, note: Note, mapped: Collection[str] = ()
) -> tuple[Iterator[Record], bool]:
    """And whether they are a table's rows. `mapped` are the polarities that the user has given a meaning."""
    if workbook.is_workbook(data):
        return table.records(workbook.rows(data, name, labelled, note), labelled, note), True
    text = decoded(data, name, note)
    numbered = {number: polarity for number, polarity in NUMBERED_POLARITIES.items() if number not in mapped}
    match kind := _format(text, name, labelled):
        case "json":
            return objects.records(text, name, labelled, predictions), False
        case "tuples":
            return tuples.records(text, name, numbered), False
        case "acos":
            return tuples.acos_records(text, name, numbered), False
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


def _format(text: str, name: object, labelled: bool) -> str:
    """`json`, `tuples`, `acos`, `plain`, or a table's separator."""
    if objects.is_array(text):
        return "json"
    if not (head := list(islice(filter(None, (line.strip() for _, line in lines(text, name))), HEAD_LINES))):
        return "plain"
    if tuples.LABELS.search(head[0]) and head[0].endswith("]"):
        return "tuples"
    if re.match(r'\{\s*("|\}?$)', head[0]):
        return "json"
    if tuples.ACOS_LABEL.search(head[0]):
        return "acos"
    if separator := separated.separator(head, True):
        return separator
    if any(tuples.ACOS_LABEL.search(line) for line in head):
        return "acos"
    if not labelled:  # a header of text alone is too like a sentence to be looked for below the first line
        prose = re.match(r"(content|comments?), ", head[0], re.IGNORECASE)
        return (not prose and separated.separator(head[:1], False)) or "plain"
    if any("####" in line for line in head):  # broken, but clear enough for an error
        return "tuples"
    return "json" if any(line.startswith("{") for line in head) else "plain"


def numbered_lines(path: Path) -> Iterator[tuple[str, str]]:
    """`FILE:LINE` and the text of each line that is not blank."""
    return ((place, line.strip()) for place, line in lines(read_text(path), path) if line.strip())
