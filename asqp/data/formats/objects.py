"""Sentences and quads as JSON objects: the project's own, PyABSA's, MEMD's and those of annotation tools."""

from collections.abc import Callable, Collection, Iterator
from typing import Any

from asqp.data.faults import passed_over
from asqp.data.formats import Record, other_task
from asqp.data.formats.annotations import Annotations, is_task, refuse_bare_spans, task_text
from asqp.data.formats.columns import Columns
from asqp.data.formats.groups import grouped
from asqp.data.formats.json_rows import DEPTH_LIMIT, is_array, json_row, rows
from asqp.data.formats.names import key_for, names_for, plain, value_for
from asqp.data.quads import Quad
from asqp.errors import InputError, quoted

__all__ = ["DEPTH_LIMIT", "SHAPE", "is_array", "json_row", "records", "rows"]

SHAPE = (
    'A line is {"text": "...", "quads": [{"aspect": ..., "category": ..., "opinion": ..., "polarity": ...}]}, '
    "with null for an implicit term."
)
_ABSENT = object()


def records(
    text: str,
    name: object,
    labelled: bool,
    predictions: bool,
    note: Callable[[str], None] = lambda _: None,
    mapped: Collection[str] = (),
    columns: Columns | None = None,
) -> Iterator[Record]:
    """`mapped` are the polarities that the user has given a meaning."""
    annotations = Annotations(mapped)

    def record(row: dict[str, Any], place: str) -> Record | None:
        task = is_task(row)
        if not isinstance(sentence := task_text(row, place) if task else value_for("text", row, place), str):
            raise _incomplete(row, place)
        fields = row["data"] if task else row
        others = ((key, value) for key, value in fields.items() if value is not sentence and not _are_quads(key, value))
        picked = columns.pick(others) if columns else None
        if not labelled:
            return grouped(Record(place, sentence, []), (), picked)
        if task:
            quads = annotations.label_studio(row, sentence, place)
        elif "entities" in row and key_for("quads", row, place) is None:
            quads = annotations.doccano(row, sentence, place)
        else:
            quads = _quads(row, predictions, place)
        return None if quads is None else grouped(Record(place, sentence, quads), fields.items(), picked)

    for place, row in rows(text, name, SHAPE):
        try:
            yield from filter(None, [record(row, place)])
        except InputError as error:
            passed_over(error)
    annotations.tell(note)


def _are_quads(key: str, value: object) -> bool:
    return isinstance(value, list) and bool(names_for("quads", [key]))


def _quads(row: dict[str, Any], predictions: bool, place: str) -> list[Quad | None]:
    if not isinstance(quads := value_for("quads", row, place), list):
        raise _incomplete(row, place)
    refuse_bare_spans(quads, place)
    found: list[Quad | None] = [_quad(quad, place) for quad in quads]
    if predictions and isinstance(rejected := row.get("rejected"), list):  # from `asqp predict`
        found += [None if quad is None else _quad(quad, place) for quad in rejected]
    return found


def _incomplete(row: dict[str, Any], place: str) -> InputError:
    if key := next((key for key in row if plain(key).removesuffix("s") in ("triplet", "triple")), None):
        return other_task(place, f"the sentence has `{key}`", 3)
    keys = f", and has the keys {quoted(list(row))}" if row else ""
    return InputError(f"{place}: the line needs a string `text` and a list `quads`{keys}. {SHAPE}")


def _quad(quad: object, place: str) -> Quad:
    match quad:  # the project's own format needs no search for its keys
        case {
            "aspect": str() | None as aspect,
            "category": str(category),
            "opinion": str() | None as opinion,
            "polarity": str(polarity),
        }:
            return Quad(aspect, category, opinion, polarity)
    if isinstance(quad, dict):
        aspect, category, opinion, polarity = (value_for(field, quad, place, _ABSENT) for field in Quad._fields)
        lacking = [
            name
            for name, lacks in (("category", category in (None, _ABSENT)), ("opinion", opinion is _ABSENT))
            if lacks
        ]
        if len(lacking) == 1 and aspect is not _ABSENT and polarity not in (None, _ABSENT):
            raise other_task(place, f"{quoted(quad)} has no {lacking[0]}", 3)
        match _term(aspect), category, _term(opinion), polarity:
            case str() | None as aspect, str(), str() | None as opinion, str() | int():
                return Quad(aspect, category, opinion, str(polarity))
    elif isinstance(quad, list) and len(quad) in (3, 5):
        raise other_task(place, f"{quoted(quad)} has {len(quad)} elements", len(quad))
    raise InputError(f"{place}: {quoted(quad)} is not a quad. {SHAPE}")


def _term(term: object) -> object:
    """MEMD gives the words beside their offsets."""
    words = next((term[key] for key in term if plain(key) == "term"), None) if isinstance(term, dict) else None
    return " ".join(words) if isinstance(words, list) and all(isinstance(word, str) for word in words) else term
