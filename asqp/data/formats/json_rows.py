"""The objects of a JSON file, with their lines: JSON Lines, an array, or an object that holds them."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from asqp.data.formats import COUNT_LIMIT, LINE_LIMIT, each_line
from asqp.data.formats.names import field_of, names_for
from asqp.errors import InputError, quoted

DEPTH_LIMIT = 100
#: An entry is looked for within so many characters, so that no more is ever parsed at once.
_WINDOWS = (4_000, 60_000, 1_000_000)
#: How many objects deep the sentences are looked for.
_WRAPPERS = 3
_SPACE = re.compile(r"\s*")
_ARRAY = re.compile(r'\s*\[\s*(\{\s*["}]|\[\s*["{]|"(?:[^"\\\n]|\\.)*+"\s*(,|\]\s*\Z)|\]\s*\Z|\{?\s*\Z)')
_OBJECT = re.compile(r'\s*\{(\s*"|[^\S\n]*\}?[^\S\n]*(\n|\Z))')
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")

Row = tuple[str, dict[str, Any]]


class _RepeatedKey(ValueError):
    pass


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(row := dict(pairs)) < len(pairs):
        raise _RepeatedKey(Counter(key for key, _ in pairs).most_common(1)[0][0])
    return row


_DECODER = json.JSONDecoder(object_pairs_hook=_without_repeats)


def is_array(text: str) -> bool:
    return bool(_ARRAY.match(text))


def is_object(text: str) -> bool:
    return bool(_OBJECT.match(text))


def rows(text: str, name: object, shape: str) -> Iterator[Row]:
    """Each object with its place. `shape` tells the user what a right one looks like."""
    cursor = _Cursor(text, name, shape)
    if cursor.sees("["):
        return _array(cursor)
    if is_object(text) and not _is_lines(text, cursor.at):
        return _objects(cursor)
    return each_line(text, name, lambda line, place: (place, json_row(line, place, shape)))


def json_row(line: str, place: str, shape: str) -> dict[str, Any]:
    try:
        return _as_row(_checked(_DECODER.decode(line.strip()), line), place, shape)
    except (ValueError, RecursionError) as error:
        raise _invalid(error, place, shape) from None


def _is_lines(text: str, start: int) -> bool:
    """Whether the object at `start` is the first of JSON Lines, sound or broken."""
    end = text.find("\n", start)
    if end < 0 or (following := _after_space(text, end)) == len(text):
        try:
            return len(text) <= LINE_LIMIT and _is_sentence(_DECODER.decode(text.strip()))
        except (ValueError, RecursionError):
            return True
    if end - start <= LINE_LIMIT:
        try:
            return isinstance(_DECODER.decode(text[start:end].strip()), dict)
        except (ValueError, RecursionError):
            pass
    return text[following] == "{" and not text[max(start, end - 100) : end].rstrip().endswith(("[", ":", ","))


def _is_sentence(value: object) -> bool:
    """As against an object that holds sentences, which may have a `comment` of its own."""
    if not isinstance(value, dict):
        return False
    if isinstance(data := value.get("data"), dict) and ("annotations" in value or _is_sentence(data)):
        return True  # a task of Label Studio
    if not any(isinstance(value[key], str | None) for key in names_for("text", value)):
        return False
    firsts = (inner[0] for inner in value.values() if isinstance(inner, list) and inner)
    return (
        "quads" in value
        or isinstance(value.get("text"), str)
        or not any(_is_sentence(first) and _has_quads(first) for first in firsts)
    )


def _has_quads(row: dict[str, Any]) -> bool:
    return any(isinstance(row[key], list) for key in names_for("quads", row))


def _is_flat(row: dict[str, Any]) -> bool:
    return not any(isinstance(value, list | dict) for value in row.values())


def _after_space(text: str, at: int) -> int:
    return _SPACE.match(text, at).end()  # type: ignore[union-attr]


class _Cursor:
    """A position in a JSON text that moves forward value by value, and knows its line."""

    def __init__(self, text: str, name: object, shape: str) -> None:
        self._text, self._name, self.shape = text, name, shape
        self.at, self._line, self._count = 0, 1, 0
        self._pass(0)

    def place(self, entry: object = None, below: int = 0) -> str:
        return f"{self._name}:{self._line + below}" + ("" if entry is None else f" (entry {quoted(entry)})")

    def sees(self, marks: str | tuple[str, ...]) -> bool:
        return self._text.startswith(marks, self.at)

    def passes(self, mark: str) -> bool:
        """Moves past the mark if it is next."""
        if seen := self.sees(mark):
            self._pass(1)
        return seen

    @property
    def ended(self) -> bool:
        return self.at == len(self._text)

    def peek(self, entry: object = None) -> tuple[object, int]:
        """The next value and its length, which is 0 if it is too long for an entry."""
        for size in _WINDOWS:
            window = self._text[self.at : self.at + size]
            try:
                value, length = _DECODER.raw_decode(window)
                return _checked(value, window[:length]), length
            except json.JSONDecodeError as error:
                cut = error.pos > size - 10 or error.msg.startswith("Unterminated")
                if not (cut and self.at + size < len(self._text)):
                    raise _invalid(error, self.place(entry, error.lineno - 1), self.shape) from None
            except (ValueError, RecursionError) as error:
                raise _invalid(error, self.place(entry), self.shape) from None
        return None, 0

    def take(self, entry: object = None) -> tuple[str, object]:
        """The next value with its place."""
        place, (value, length) = self.place(entry), self.peek(entry)
        if not length:
            raise InputError(f"{place}: the entry is over {_WINDOWS[-1]:,} characters. Give each sentence its own.")
        if (count := self._count + 1) > COUNT_LIMIT:
            raise InputError(f"{self._name}: the file is over the limit of {COUNT_LIMIT:,} entries. Split it.")
        self._count = count
        self._pass(length)
        return place, value

    def items(self, closing: str) -> Iterator[int]:
        """Enters an array or an object, and stops before each of its items, which the caller takes."""
        self._pass(1)
        number = 0
        while not self.passes(closing):
            yield (number := number + 1)
            if not (self.passes(",") or self.sees(closing)):
                raise self.lacks(f"a comma or the closing {closing}")

    def lacks(self, what: str) -> InputError:
        return InputError(f"{self.place()}: this is not valid JSON ({what} is missing). Add it.")

    def _pass(self, length: int) -> None:
        end = _after_space(self._text, self.at + length)
        self.at, self._line = end, self._line + self._text.count("\n", self.at, end)


def _array(cursor: _Cursor) -> Iterator[Row]:
    for number in cursor.items("]"):
        place, value = cursor.take(number)
        yield place, _as_row(value, place, cursor.shape)
    if not cursor.ended:
        raise InputError(f"{cursor.place()}: more follows the array's closing ]. Put all sentences into one array.")


def _objects(cursor: _Cursor) -> Iterator[Row]:
    """Objects of any number of lines, one after another. Each is a sentence or holds sentences."""
    while not cursor.ended:
        value = cursor.peek()[0]
        holds = cursor.sees("{") and not (_is_sentence(value) or (isinstance(value, dict) and _is_flat(value)))
        for place, value in _held(cursor, _WRAPPERS) if holds else [cursor.take()]:
            yield place, _as_object(value, place, cursor.shape)
        cursor.passes(",")


def _held(cursor: _Cursor, depth: int) -> list[tuple[str, object]]:
    """The sentences under an object's one key that holds some, or else its values, whose keys are then ids."""
    values: dict[object, tuple[str, object]] = {}
    holders: dict[object, list[tuple[str, object]]] = {}
    for _ in cursor.items("}"):
        if not cursor.sees('"'):
            raise cursor.lacks("a key in double quotes")
        place, key = cursor.take()
        if not cursor.passes(":"):
            raise cursor.lacks("a colon")
        if key in values:
            raise _invalid(_RepeatedKey(key), place, cursor.shape)
        values[key], inner = (cursor.place(key), None), list[tuple[str, object]]()
        if cursor.sees("["):
            is_long = not cursor.peek(key)[1]  # too long for anything but the sentences
            for number in cursor.items("]"):
                place, value = cursor.take(number)
                inner.append((place, _as_row(value, place, cursor.shape) if is_long else value))
            if field_of(str(key)) == "text":
                inner = [(place, {"text": value} if isinstance(value, str) else value) for place, value in inner]
        elif depth and cursor.sees("{") and not _is_sentence(cursor.peek(key)[0]):
            values[key], inner = (cursor.place(key), {}), _held(cursor, depth - 1)
        else:
            values[key] = cursor.take(key)
        if any(_is_sentence(value) for _, value in inner):
            holders[key] = inner
    if not holders:
        return list(values.values())
    if len(keys := [*holders, *(key for key, (_, value) in values.items() if _is_sentence(value))]) > 1:
        raise InputError(
            f"{values[keys[1]][0]}: both {quoted(keys[0])} and {quoted(keys[1])} hold sentences. "
            "Join them into one array, or save each as a file of its own."
        )
    return holders[keys[0]]


def _checked(value: object, source: str) -> object:
    if source.count("[") + source.count("{") > DEPTH_LIMIT:
        level = [value]
        for _ in range(DEPTH_LIMIT):
            level = [i for v in level if isinstance(v, list | dict) for i in (v.values() if isinstance(v, dict) else v)]
        if any(isinstance(item, list | dict) for item in level):
            raise RecursionError
    if _SURROGATE.search(source):
        json.dumps(value, ensure_ascii=False).encode()  # refuses half of a pair
    return value


def _as_row(value: object, place: str, shape: str) -> dict[str, Any]:
    return {"text": value} if isinstance(value, str) else _as_object(value, place, shape)


def _as_object(value: object, place: str, shape: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise InputError(f"{place}: this is not a JSON object with a sentence. {shape}")
    return value


def _invalid(error: Exception, place: str, shape: str) -> InputError:
    if isinstance(error, RecursionError):
        return InputError(f"{place}: the nesting is over {DEPTH_LIMIT} levels deep. {shape}")
    if isinstance(error, _RepeatedKey):
        return InputError(f"{place}: a key is repeated, {quoted(error.args[0])}. Remove or rename one of the two.")
    return InputError(f"{place}: this is not valid JSON ({getattr(error, 'msg', error)}). {shape}")
