"""What a file says of where a sentence comes from: its review, or the sentence that it is a rewrite of."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from asqp.data.formats import Record
from asqp.data.formats.names import plain

#: The most telling first. A column `review` beside the text holds the review's number or its whole text.
_REVIEW = ("reviewid", "rid", "reviewno", "reviewnumber", "docid", "documentid", "review", "reviewtext", "document")
_SENTENCE = ("sentenceid", "sid", "id")
_WANTED = {*_REVIEW, *_SENTENCE, "source", "kind"}
#: SemEval's ids, such as `1004293:2`.
_NUMBERED = re.compile(r"(.*\d.*):\d{1,3}")


class GroupedRecord(Record):
    """A record with what else its row says. It unpacks to three fields, as any record does."""

    review: str | None = None
    source: str | None = None
    review_column: str | None = None
    #: The values of the columns that the user has named.
    picked: Mapping[str, object] | None = None

    def _replace(self, **changes: Any) -> "GroupedRecord":
        changed = super()._replace(**changes)
        vars(changed).update(vars(self))
        return changed


def is_telling(name: str) -> bool:
    """Whether `grouped` has a use for the field of this name."""
    return plain(name) in _WANTED


def grouped(record: Record, fields: Iterable[tuple[str, object]], picked: Mapping[str, object] | None = None) -> Record:
    """The record, with what the other fields of its row say."""
    named = {
        name: str(value).strip()
        for name, value in fields
        if is_telling(name) and isinstance(value, str | int | float) and value != record.text
    }
    if not (named or picked):
        return record
    told = {plain(name): value for name, value in named.items()}
    numbered = (match[1] for name in _SENTENCE if (match := _NUMBERED.fullmatch(told.get(name, "")[:200])))
    found = GroupedRecord(*record)
    columns = (name for word in _REVIEW for name, value in named.items() if value and plain(name) == word)
    found.review_column, found.picked = next(columns, None), picked
    found.review = named[found.review_column] if found.review_column else next(numbered, None)
    found.source = told.get("source") or None if told.get("kind") else None  # as `asqp rewrite` writes them
    return found
