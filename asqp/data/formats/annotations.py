"""The exports of doccano and Label Studio, in which a quad is two spans and the relation between them.

The category and the polarity may be labels of either span or of the relation.
"""

import re
from collections.abc import Callable, Collection
from typing import Any, NamedTuple

from asqp.data.formats.names import field_of, value_for
from asqp.data.formats.spans import Spans
from asqp.data.labels import is_polarity
from asqp.data.quads import Quad
from asqp.data.words import cuts_a_word
from asqp.errors import InputError, quoted

_SCHEME = "Label the aspect with its category, the opinion with `opinion`, and their relation with the polarity."
#: A label of these names says only which of the two terms its span is.
_ROLES = {"aspect": "aspect", "opinion": "opinion", "polarity": "opinion"}


class _Span(NamedTuple):
    term: str | None
    labels: list[str]

    def has_role(self, role: str) -> bool:
        return any(_ROLES.get(field_of(label) or "") == role for label in self.labels)


class _Relation(NamedTuple):
    start: object
    end: object
    labels: list[str]


def is_task(row: dict[str, Any]) -> bool:
    """Whether the row is Label Studio's."""
    return isinstance(row.get("data"), dict) and value_for("text", row, "") is None


def task_text(row: dict[str, Any], place: str) -> object:
    """A task's text has the name of the column that was imported, which may be any."""
    strings = [value for value in row["data"].values() if isinstance(value, str)]
    return value_for("text", row["data"], place, strings[0] if len(strings) == 1 else None)


def refuse_bare_spans(labels: list[Any], place: str) -> None:
    """For the exports that leave relations out: doccano's sequence labelling and Label Studio's JSON-MIN."""
    match labels:
        case [[int(), int(), str()] | {"start": int(), "end": int(), "labels": list()}, *_]:
            raise InputError(
                f"{place}: the labels are spans, and nothing pairs an aspect with its opinion. Link the spans with "
                f"relations, and export as JSONL(relation) from doccano or as JSON from Label Studio. {_SCHEME}"
            )


class Annotations:
    """Reads one file's rows. `mapped` are the polarities that the user has given a meaning."""

    def __init__(self, mapped: Collection[str]) -> None:
        self._mapped, self._spans = mapped, Spans()
        self._unannotated: list[str] = []
        self._unread: list[str] = []
        self._cutting: list[str] = []

    def doccano(self, row: dict[str, Any], text: str, place: str) -> list[Quad | None]:
        spans: dict[object, _Span] = {}
        at: dict[tuple[int, int], _Span] = {}
        for number, entity in enumerate(_listed(row, "entities", place)):
            match entity:
                case {"start_offset": start, "end_offset": end, "label": str(label)}:
                    start, end = _offset(start, place), _offset(end, place)
                    span = at.setdefault((start, end), _Span(self._term(start, end, text, place), []))
                    span.labels.append(label)
                    spans[_id(entity.get("id", f"#{number}"))] = span
                case _:
                    refuse_bare_spans([entity], place)
                    raise InputError(f"{place}: {quoted(entity)} needs a label, a start_offset and an end_offset.")
        relations = [_relation(each, [each.get("type")], place) for each in _objects(row, "relations", place)]
        return self._quads(spans, relations, place)

    def label_studio(self, row: dict[str, Any], text: str, place: str) -> list[Quad | None] | None:
        """`None` for a task that nobody has annotated, which is not the same as one without opinions."""
        done = [each for each in _objects(row, "annotations", place) if not each.get("was_cancelled")]
        done = [each for each in done if each.get("ground_truth")] or done
        if not (readings := [self._annotation(each, text, place) for each in done]):
            self._unannotated.append(place)
            return None
        if any(set(reading) != set(readings[0]) for reading in readings):
            raise InputError(
                f"{place}: the task has {len(readings)} annotations, which differ. "
                "Keep one, or mark one as the ground truth."
            )
        return readings[0]

    def tell(self, note: Callable[[str], None]) -> None:
        self._spans.tell(note)
        if places := self._unannotated:
            note(f"{places[0]}: the task has no annotation, and is left out. Such tasks: {len(places):,}.")
        if said := self._cutting:
            note(f"{said[0]} Check that the text was not changed after it was annotated. Such spans: {len(said):,}.")
        if places := self._unread:
            note(f"{places[0]}: a label of the whole text is not read. Such labels: {len(places):,}.")

    def _annotation(self, annotation: dict[str, Any], text: str, place: str) -> list[Quad | None]:
        spans: dict[object, _Span] = {}
        at: dict[tuple[int, int], _Span] = {}
        relations = []
        for result in _objects(annotation, "result", place):
            match result:
                case {"type": "relation"}:
                    relation = _relation(result, _listed(result, "labels", place), place)
                    turned = relation._replace(start=relation.end, end=relation.start)
                    relations.append(turned if result.get("direction") == "left" else relation)
                case {"value": {"start": start, "end": end} as value}:
                    start, end = _offset(start, place), _offset(end, place)
                    term = value["text"] if isinstance(value.get("text"), str) else self._term(start, end, text, place)
                    span = spans[_id(result.get("id"))] = at.setdefault((start, end), _Span(term, []))
                    span.labels.extend(map(str, _listed(value, "labels", place) + _listed(value, "choices", place)))
                    paths = _listed(value, "taxonomy", place)
                    span.labels.extend("#".join(map(str, path)) for path in paths if isinstance(path, list))
                case _:
                    self._unread.append(place)
        return self._quads(spans, relations, place)

    def _term(self, start: int, end: int, text: str, place: str) -> str | None:
        """A browser counts an emoji as two characters. That count is taken where only it gives whole words."""
        if max(text[:end], default="") > "\uffff" and not _is_whole(start, end, text):
            units = text.encode("utf-16-le")
            first, last = (len(units[: 2 * at].decode("utf-16-le", "ignore")) for at in (start, end))
            if 2 * end <= len(units) and _is_whole(first, last, text):
                return text[first:last]
        term = self._spans.characters(start, end, text, place)
        if cuts_a_word(text, start, end):
            self._cutting.append(f"{place}: the span {quoted(term)} begins or ends inside a word.")
        return term

    def _quads(self, spans: dict[object, _Span], relations: list[_Relation], place: str) -> list[Quad | None]:
        quads: list[Quad | None] = []
        alone = {id(span): span for span in spans.values()}
        for relation in relations:
            if not {relation.start, relation.end} <= spans.keys():
                raise InputError(f"{place}: a relation names a span that the text lacks. Draw it again.")
            pair = spans[relation.start], spans[relation.end]
            aspect, opinion = sorted(pair, key=self._likeness_to_opinion)
            quads.append(self._quad(aspect, opinion, relation.labels, place))
            for span in pair:
                alone.pop(id(span), None)
        for span in alone.values():
            if not all(self._sorted(span.labels)):
                raise InputError(
                    f"{place}: nothing pairs the span {quoted(span.term)} with another. Link it with a relation or, if "
                    f"the other term is implicit, label it with both the category and the polarity. {_SCHEME}"
                )
            pair = (_Span(None, []), span) if span.has_role("opinion") else (span, _Span(None, []))
            quads.append(self._quad(*pair, [], place))
        return quads

    def _likeness_to_opinion(self, span: _Span) -> tuple[int, bool]:
        """Where the labels do not tell the two apart, a relation leads from the aspect to the opinion."""
        return span.has_role("opinion") - span.has_role("aspect"), not self._sorted(span.labels)[0]

    def _sorted(self, labels: list[str]) -> tuple[list[str], list[str]]:
        """The labels that can be categories, and those that are polarities."""
        telling = [label for label in dict.fromkeys(labels) if field_of(label) not in _ROLES]
        polarities = [label for label in telling if is_polarity(label, self._mapped)]
        return [label for label in telling if label not in polarities], polarities

    def _quad(self, aspect: _Span, opinion: _Span, labels: list[str], place: str) -> Quad:
        (categories, polarities), (others, of_relation) = map(self._sorted, (aspect.labels + opinion.labels, labels))
        if not categories:
            categories, others = others, []
        # An unknown polarity is passed on, for the error that says how to map it.
        polarities = of_relation or polarities or others
        for name, found in (("category", categories), ("polarity", polarities)):
            if len(found) != 1:
                has = f"both {quoted(found[0])} and {quoted(found[1])} for a" if found else "no"
                terms = " with ".join(quoted(span.term) for span in (aspect, opinion) if span.term)
                raise InputError(f"{place}: the quad of {terms} has {has} {name}. {_SCHEME}")
        return Quad(aspect.term, categories[0], opinion.term, polarities[0])


def _is_whole(start: int, end: int, text: str) -> bool:
    """Whether a span neither cuts a word nor has a space at an end."""
    within = 0 <= start < end <= len(text)
    return within and text[start:end] == text[start:end].strip() and not cuts_a_word(text, start, end)


def _id(value: object) -> str:
    """A data frame makes whole numbers into floats."""
    return str(value).removesuffix(".0")


def _offset(value: object, place: str) -> int:
    if not re.fullmatch(r"-?[0-9]{1,9}", _id(value)):
        raise InputError(f"{place}: the offset {quoted(value)} is not a whole number. Mark the span again.")
    return int(_id(value))


def _relation(row: dict[str, Any], labels: list[Any], place: str) -> _Relation:
    if not {"from_id", "to_id"} <= row.keys():
        raise InputError(f"{place}: the relation {quoted(row)} needs a from_id and a to_id.")
    return _Relation(_id(row["from_id"]), _id(row["to_id"]), [str(label) for label in labels if label is not None])


def _listed(row: dict[str, Any], key: str, place: str) -> list[Any]:
    if not isinstance(found := row.get(key) or [], list):
        raise InputError(f"{place}: `{key}` is not a list. Export the file again.")
    return found


def _objects(row: dict[str, Any], key: str, place: str) -> list[dict[str, Any]]:
    if not all(isinstance(each, dict) for each in _listed(row, key, place)):
        raise InputError(f"{place}: `{key}` is not a list of objects. Export the file again.")
    return _listed(row, key, place)
