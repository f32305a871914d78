"""Reading sentences and their quads from a file of any format, which is recognised by its content."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from pathlib import Path
from unicodedata import normalize

from asqp.data.faults import has_faults, passed_over
from asqp.data.formats import (
    Record,
    lines,
    objects,
    other_task,
    table,
)
from asqp.data.formats.columns import Columns
from asqp.data.formats.detection import format_of
from asqp.data.formats.groups import GroupedRecord
from asqp.data.formats.json_rows import json_row
from asqp.data.labels import Labels, without_bom
from asqp.data.options import PLAIN_READING, ReadingOptions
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
    "text_records",
    "texts_in",
]

Note = Callable[[str], None]
#: A file, or the examples that a program has.
Source = Path | Iterable[Example]


def read_examples(
    path: Path,
    *,
    predictions: bool = False,
    polarities: Mapping[str, str] | None = None,
    note: Note = lambda _: None,
    options: ReadingOptions = PLAIN_READING,
) -> list[Example]:
    """`polarities` maps unknown ones to known ones or to `skip`. `note` hears of all that is passed over.

    A file of `predictions` may hold any polarity and an empty category: those are wrong answers, not bad input.
    """
    return list(map(_example, read_records(path, predictions, polarities, note, options)))


def read_as_published(
    path: Path, *, polarities: Mapping[str, str] | None, note: Note, options: ReadingOptions = PLAIN_READING
) -> list[Example]:
    """Terms keep their own spacing, and byte-order marks stay: for a benchmark, and as releases before 0.5 read."""
    return list(map(_example, _labelled(path, False, polarities, note, options, cleaned=str)))


def read_records(
    path: Source,
    predictions: bool,
    polarities: Mapping[str, str] | None,
    note: Note,
    options: ReadingOptions = PLAIN_READING,
) -> list[Record]:
    """The examples with their places. A table's rows with the same text are one."""
    records = _labelled(path, predictions, polarities, note, options)
    if not predictions:  # those are scored against the gold sentence, which may be tokenised differently
        respace(records, note)
    return records


def _example(record: Record) -> Example:
    groups = (record.review, record.source, record.review_column) if isinstance(record, GroupedRecord) else ()
    return Example(record.text, tuple(filter(None, record.quads)), Origin(record.place, *groups))


def _labelled(
    source: Source,
    predictions: bool,
    polarities: Mapping[str, str] | None,
    note: Note,
    options: ReadingOptions,
    cleaned: Callable[[str], str] = without_bom,
) -> list[Record]:
    labels, found = Labels(polarities or {}, predictions, cleaned, options), dict[object, Record]()
    columns = Columns([options.group_by]) if options.group_by else None
    path: object = source if isinstance(source, Path) else "predicted" if predictions else "gold"
    if isinstance(source, Path):
        own = polarities or (), columns, options.fill_down
        records, is_table = _records(DataFile(read_bytes(source), source, True, predictions, note, *own))
    else:
        records, is_table = records_of(source, str(path)), False
    labelled: set[str] = set()  # the places of those with a quad in the file, even one that is skipped
    for row in records:
        if not (text := normalize("NFC", cleaned(row.text.strip() if is_table else row.text))).strip():
            passed_over(InputError(f"{row.place}: the sentence is empty. Fill it in or remove the line."))
            continue
        record = found.setdefault(tidy(text) if is_table else len(found), row._replace(text=text, quads=[]))
        labelled.update([record.place] if is_table and row.quads else ())
        record.quads.extend(labels.quads(row.quads, text, row.place))
    for record in found.values() if options.categories else ():  # two categories may have become one
        record.quads[:] = [quad for n, quad in enumerate(record.quads) if not quad or quad not in record.quads[:n]]
    if has_faults():  # what follows would speak of the rows that were passed over
        return list(found.values())
    if not predictions:
        _require_categories(found.values())
    if not found and not isinstance(source, Path):
        raise InputError(f"{path}: there are no examples. Give at least one.")
    if not found:
        raise InputError(f"{path}: the file has no sentences. {table.SHAPE if is_table else objects.SHAPE}")
    if is_table and not predictions and (bare := [each.place for each in found.values() if each.place not in labelled]):
        note(f"{bare[0]}: the text has no quad, and is taken to hold no opinion. Such texts: {len(bare):,}.")
    if columns and options.group_by:
        _group(found.values(), columns, options.group_by, path, note)
    for message in labels.notes(path):
        note(message)
    return list(found.values())


def _group(records: Collection[Record], columns: Columns, name: str, path: object, note: Note) -> None:
    """Gives each record the review of this column. Without such a column, `review` stands for the file's own ids."""
    told = [record for record in records if isinstance(record, GroupedRecord)]
    if columns.found or not (name == "review" and any(record.review for record in told)):
        columns.check(path, "group_by")
        for record in told:
            value = (record.picked or {}).get(name)
            record.review = None if value is None else tidy(str(value)) or None
    if lone := [record.place for record in records if not getattr(record, "review", None)]:
        note(f"{lone[0]}: the sentence has no {name}, so it is a group of its own. Such sentences: {len(lone):,}.")


def _require_categories(records: Collection[Record]) -> None:
    categories = [(record.place, quad.category) for record in records for quad in record.quads if quad]
    if {category for _, category in categories} == {"NULL"}:
        raise other_task(categories[0][0], "every category of the file is NULL, so it has no categories", 3)


def texts_in(data: bytes, name: object, note: Note) -> list[str]:
    """The texts alone, exactly as they stand, of a file that need not have labels and may be plain lines."""
    return [without_bom(record.text) for record in text_records(data, name, note)]


def text_records(data: bytes, name: object, note: Note, columns: Columns | None = None) -> list[Record]:
    """As `texts_in`, with the values of `columns`."""
    return list(_records(DataFile(data, name, False, False, note, columns=columns))[0])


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
