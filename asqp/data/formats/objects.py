"""JSON, as lines or as one array: the project's own, PyABSA's and MEMD's."""

import json
import re
from collections.abc import Iterator
from typing import Any

from asqp.data.formats import COUNT_LIMIT, Record, lines, other_task
from asqp.data.quads import Quad
from asqp.errors import InputError, quoted

SHAPE = (
    'A line is {"text": "...", "quads": [{"aspect": ..., "category": ..., "opinion": ..., "polarity": ...}]}, '
    "with null for an implicit term."
)
DEPTH_LIMIT = 100
#: An entry of an array is looked for within so many characters, so that no more is ever parsed at once.
_WINDOWS = (4_000, 60_000, 1_000_000)
_SPACE = re.compile(r"\s*")
_ARRAY = re.compile(r'\s*\[\s*(\{\s*["}]|"(?:[^"\\\n]|\\.)*+"\s*(,|\]\s*\Z)|\]\s*\Z|\{?\s*\Z)')
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(row := dict(pairs)) < len(pairs):
        raise ValueError("a key is repeated")
    return row


_DECODER = json.JSONDecoder(object_pairs_hook=_without_repeats)


def is_array(text: str) -> bool:
    return bool(_ARRAY.match(text))


def rows(text: str, name: object, shape: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each object with its place. `shape` tells the user what a right one looks like."""
    if is_array(text):
        return _entries(text, name, shape)
    return ((place, json_row(line, place, shape)) for place, line in lines(text, name) if line.strip())


def json_row(line: str, place: str, shape: str) -> dict[str, Any]:
    try:
        return _checked(_DECODER.decode(line.strip()), line, place, shape)
    except (ValueError, RecursionError) as error:
        raise _invalid(error, place, shape) from None


def _entries(text: str, name: object, shape: str) -> Iterator[tuple[str, dict[str, Any]]]:
    at, line = 0, 1

    def pass_over(end: int) -> None:
        nonlocal at, line
        end = _SPACE.match(text, end).end()  # type: ignore[union-attr]
        at, line = end, line + text.count("\n", at, end)

    pass_over(text.index("[") + 1)
    number = 0
    while not text.startswith("]", at):
        if (number := number + 1) > COUNT_LIMIT:
            raise InputError(f"{name}: the array is over the limit of {COUNT_LIMIT:,} entries. Split it.")
        for size in _WINDOWS:
            place = f"{name}:{line} (entry {number})"
            try:
                row, length = _DECODER.raw_decode(text[at : at + size])
                yield place, _checked(row, text[at : at + length], place, shape)
                break
            except json.JSONDecodeError as error:
                cut = at + size < len(text) and (error.pos > size - 10 or error.msg.startswith("Unterminated"))
                if not cut:
                    raise _invalid(error, f"{name}:{line + error.lineno - 1} (entry {number})", shape) from None
            except (ValueError, RecursionError) as error:
                raise _invalid(error, place, shape) from None
        else:
            raise InputError(f"{place}: the entry is over {_WINDOWS[-1]:,} characters. Give each sentence its own.")
        pass_over(at + length)
        if not text.startswith((",", "]"), at):
            raise InputError(f"{name}:{line}: this is not valid JSON (a comma or the closing ] is missing). Add it.")
        pass_over(at + text.startswith(",", at))
    pass_over(at + 1)
    if at < len(text):
        raise InputError(f"{name}:{line}: more follows the array's closing ]. Put all sentences into one array.")


def _checked(row: object, source: str, place: str, shape: str) -> dict[str, Any]:
    if source.count("[") + source.count("{") > DEPTH_LIMIT:
        level = [row]
        for _ in range(DEPTH_LIMIT):
            level = [i for v in level if isinstance(v, list | dict) for i in (v.values() if isinstance(v, dict) else v)]
        if any(isinstance(value, list | dict) for value in level):
            raise RecursionError
    if _SURROGATE.search(source):
        json.dumps(row, ensure_ascii=False).encode()  # refuses half of a pair
    if isinstance(row, str):
        return {"text": row}
    if not isinstance(row, dict):
        raise InputError(f"{place}: this is not a JSON object. {shape}")
    return row


def _invalid(error: Exception, place: str, shape: str) -> InputError:
    if isinstance(error, RecursionError):
        return InputError(f"{place}: the nesting is over {DEPTH_LIMIT} levels deep. {shape}")
    return InputError(f"{place}: this is not valid JSON ({getattr(error, 'msg', error)}). {shape}")


def records(text: str, name: object, labelled: bool, predictions: bool) -> Iterator[Record]:
    for place, row in rows(text, name, SHAPE):
        sentence, quads = _first(row, "text", "raw_words", "sentence"), _first(row, "quads", "labels", "quadruples")
        if not labelled and isinstance(sentence, str):
            yield Record(place, sentence, [])
            continue
        if quads is None and (key := _first({name: name for name in row}, "triplets", "triples")):
            raise other_task(place, f"the sentence has `{key}`", 3)
        if not (isinstance(sentence, str) and isinstance(quads, list)):
            raise InputError(f"{place}: the line needs a string `text` and a list `quads`. {SHAPE}")
        found: list[Quad | None] = [_quad(quad, place) for quad in quads]
        if predictions and isinstance(rejected := row.get("rejected"), list):  # from `asqp predict`
            found += [None if quad is None else _quad(quad, place) for quad in rejected]
        yield Record(place, sentence, found)


def _first(row: dict[str, Any], *keys: str) -> Any:
    for key in keys:
        if key in row:
            return row[key]
    return None


def _quad(quad: object, place: str) -> Quad:
    if isinstance(quad, dict):
        polarity = _first(quad, "polarity", "sentiment")
        if polarity is not None and "aspect" in quad and ("category" in quad) != ("opinion" in quad):
            lacking = "opinion" if "category" in quad else "category"
            raise other_task(place, f"{quoted(quad)} has no {lacking}", 3)
        match _term(quad.get("aspect", 0)), quad.get("category"), _term(quad.get("opinion", 0)), polarity:
            case str() | None as aspect, str(category), str() | None as opinion, str() | int():
                return Quad(aspect, category, opinion, str(polarity))
    elif isinstance(quad, list) and len(quad) in (3, 5):
        raise other_task(place, f"{quoted(quad)} has {len(quad)} elements", len(quad))
    raise InputError(f"{place}: {quoted(quad)} is not a quad. {SHAPE}")


def _term(term: object) -> object:
    """MEMD gives the words beside their offsets."""
    words = term.get("term") if isinstance(term, dict) else None
    return " ".join(words) if isinstance(words, list) and all(isinstance(word, str) for word in words) else term
