"""The built-in readers. `asqp.data.formats` tells their files apart by content, and does the parsing."""

from abc import abstractmethod
from collections.abc import Iterable
from pathlib import Path
from typing import ClassVar

from asqp.data.formats import NUMBERED_POLARITIES, Record, lines, objects, semeval, separated, table, tuples, workbook
from asqp.data.quads import Example
from asqp.data.reader import DataFile, Reader
from asqp.errors import InputError
from asqp.registry import register


class ContentReader(Reader):
    #: The values of `DataFile.format` that it reads.
    formats: ClassVar[tuple[str, ...]] = ()

    def claims(self, file: DataFile) -> bool:
        return file.format in self.formats

    def read(self, path: Path) -> list[Example]:
        from asqp.data.read import read_examples  # which asks the readers

        return read_examples(path)

    @abstractmethod
    def records(self, file: DataFile) -> Iterable[Record]: ...


@register("workbook")
class WorkbookReader(ContentReader):
    formats, is_table = ("workbook",), True

    def records(self, file: DataFile) -> Iterable[Record]:
        rows = workbook.rows(file.data, file.name, file.labelled, file.note)
        return table.records(rows, file.labelled, file.note, columns=file.columns, fill_down=file.fill_down)


@register("table")
class TableReader(ContentReader):
    is_table = True

    def claims(self, file: DataFile) -> bool:
        return not file.format.isalpha()  # it is the separator

    def records(self, file: DataFile) -> Iterable[Record]:
        rows = separated.rows(file.text, file.name, file.format)
        return table.records(rows, file.labelled, file.note, columns=file.columns, fill_down=file.fill_down)


@register("json")
class JsonReader(ContentReader):
    formats = ("json",)

    def records(self, file: DataFile) -> Iterable[Record]:
        return objects.records(
            file.text, file.name, file.labelled, file.predictions, file.note, file.mapped, file.columns
        )


@register("semeval")
class SemEvalReader(ContentReader):
    formats = ("xml",)

    def records(self, file: DataFile) -> Iterable[Record]:
        return semeval.records(file.text, file.name, file.labelled, file.note, file.columns)


@register("tuples")
class TupleReader(ContentReader):
    formats = ("tuples", "acos", "hashes")

    def records(self, file: DataFile) -> Iterable[Record]:
        numbered = {number: polarity for number, polarity in NUMBERED_POLARITIES.items() if number not in file.mapped}
        if file.format == "tuples":
            return tuples.records(file.text, file.name, numbered, file.note)
        return tuples.acos_records(file.text, file.name, numbered, file.format == "hashes")


@register("plain")
class PlainReader(ContentReader):
    """Lines of text without labels."""

    formats = ("plain",)

    def records(self, file: DataFile) -> Iterable[Record]:
        if not file.labelled:
            if str(file.name).lower().endswith((".csv", ".tsv")):
                file.note(f"{file.name}: its first line names no column `text`, so each whole line is taken as a text.")
            return (Record(place, line, []) for place, line in lines(file.text, file.name))
        if first := next((place for place, line in lines(file.text, file.name) if line.strip()), None):
            raise InputError(
                f"{first}: the format is not recognised. {table.SHAPE} docs/data.md has the other formats."
            )
        return ()
