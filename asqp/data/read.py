"""Reading sentences and their quads from a file of any format, which is recognised by its content."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from pathlib import Path
from unicodedata import normalize

from asqp.data.formats import (
    Record,
    lines,
    objects,
    other_task,
    table,
)
from asqp.data.formats.detection import format_of
from asqp.data.formats.groups import GroupedRecord
from asqp.data.formats.json_rows import json_row
from asqp.data.labels import Labels, without_bom
from asqp.data.quads import Example, Origin, tidy
from asqp.data.reader import DataFile, reader_for, records_of
from asqp.data.spacing import respace
from asqp.errors import InputError
from asqp.files import read_bytes, read_text

__all__ = [
    "format_of",
    "is_plain",
    "json_row",
    "numbered_lines",
    "read_as_published",
    "read_examples",
    "read_records",
    "texts_in",
]

Note = Callable[[str], None]
#: A file, or the examples that a program has.
Source = Path | Iterable[Example]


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


def read_records(path: Source, predictions: bool, polarities: Mapping[str, str] | None, note: Note) -> list[Record]:
    """The examples with their places. A table's rows with the same text are one."""
    records = _labelled(path, predictions, polarities, note)
    if not predictions:  # those are scored against the gold sentence, which may be tokenised differently
        respace(records, note)
    return records


def _example(record: Record) -> Example:
    groups = (record.review, record.source) if isinstance(record, GroupedRecord) else (None, None)
    return Example(record.text, tuple(filter(None, record.quads)), Origin(record.place, *groups))


def _labelled(
    source: Source,
    predictions: bool,
    polarities: Mapping[str, str] | None,
    note: Note,
    cleaned: Callable[[str], str] = without_bom,
) -> list[Record]:
    labels, found = Labels(polarities or {}, predictions, cleaned), dict[object, Record]()
    path: object = source if isinstance(source, Path) else "predicted" if predictions else "gold"
    if isinstance(source, Path):
        records, is_table = _records(DataFile(read_bytes(source), source, True, predictions, note, polarities or ()))
    else:
        records, is_table = records_of(source, str(path)), False
    for row in records:
        if not (text := normalize("NFC", cleaned(row.text.strip() if is_table else row.text))).strip():
            raise InputError(f"{row.place}: the sentence is empty. Fill it in or remove the line.")
        record = found.setdefault(tidy(text) if is_table else len(found), row._replace(text=text, quads=[]))
        record.quads.extend(labels.quads(row.quads, text, row.place))
    if not predictions:
        _require_categories(found.values())
    if not found and not isinstance(source, Path):
        raise InputError(f"{path}: there are no examples. Give at least one.")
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
    return [without_bom(record.text) for record in _records(DataFile(data, name, False, False, note))[0]]


def is_plain(text: str) -> bool:
    """Whether a file that begins so is lines of text and nothing else."""
    return format_of(text, "", False) == "plain"


def _records(file: DataFile) -> tuple[Iterable[Record], bool]:
    """And whether they are a table's rows."""
    reader = reader_for(file)
    assert reader  # what is nothing else is plain lines
    return reader.records(file), reader.is_table


def numbered_lines(path: Path) -> Iterator[tuple[str, str]]:
    """`FILE:LINE` and the text of each line that is not blank."""
    return ((place, line.strip()) for place, line in lines(read_text(path), path) if line.strip())
