"""Reading examples from JSON Lines, or from the benchmarks' `sentence####[[...]]` lines."""

import ast
import json
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unicodedata import normalize

from asqp.data.quads import POLARITIES, Example, Quad
from asqp.errors import InputError, quoted
from asqp.files import read_text

_JSON_SHAPE = (
    'A line is {"text": "...", "quads": [{"aspect": ..., "category": ..., "opinion": ..., "polarity": ...}]}, '
    "with null for an implicit term."
)
_TUPLE_SHAPE = "A line is sentence####[[aspect, category, polarity, opinion], ...], with NULL for an implicit term."
_LINE_LIMIT = 100_000


def read_examples(path: Path, *, predictions: bool = False) -> list[Example]:
    """Every example of a file, whose format is recognised from its first line.

    A file of `predictions` may hold any polarity and an empty category: those are wrong answers, not bad input.
    """
    lines = list(numbered_lines(path))
    if not lines:
        raise InputError(f"{path}: the file has no sentences. {_JSON_SHAPE}")
    first = lines[0][1]
    parse = _tuple_line if "####" in first and not first.endswith("}") else _json_line
    examples = []
    for place, line in lines:
        example = parse(line, place)
        _check(example, place, predictions)
        examples.append(Example(normalize("NFC", example.text), example.quads))
    return examples


def numbered_lines(path: Path) -> Iterator[tuple[str, str]]:
    """`FILE:LINE` and the text of each line that is not blank."""
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if len(line) > _LINE_LIMIT:
            raise InputError(
                f"{path}:{number}: the line is over {_LINE_LIMIT:,} characters. Write one sentence per line."
            )
        if line.strip():
            yield f"{path}:{number}", line.strip()


def json_row(line: str, place: str, shape: str) -> dict[str, Any]:
    """One line of JSON Lines. `shape` tells the user what a right one looks like."""

    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(row := dict(pairs)) < len(pairs):
            raise ValueError("a key is repeated")
        return row

    try:
        row = json.loads(line, object_pairs_hook=without_repeats)
        json.dumps(row, ensure_ascii=False).encode()  # refuses half of a surrogate pair
    except (ValueError, RecursionError) as error:
        cause = error.msg if isinstance(error, json.JSONDecodeError) else error
        raise InputError(f"{place}: this is not valid JSON ({cause}). {shape}") from None
    if not isinstance(row, dict):
        raise InputError(f"{place}: this is not a JSON object. {shape}")
    return row


def _json_line(line: str, place: str) -> Example:
    row = json_row(line, place, _JSON_SHAPE)
    if not isinstance(row.get("text"), str) or not isinstance(row.get("quads"), list):
        raise InputError(f"{place}: the line needs a string `text` and a list `quads`. {_JSON_SHAPE}")
    quads = []
    for quad in row["quads"]:
        match quad:
            case {"aspect": str() | None, "category": str(), "opinion": str() | None, "polarity": str()}:
                quads.append(Quad(*(quad[element] for element in Quad._fields)).tidied())
            case _:
                raise InputError(f"{place}: {quoted(quad)} is not a quad. {_JSON_SHAPE}")
    return Example(row["text"], tuple(quads))


def _tuple_line(line: str, place: str) -> Example:
    text, separator, labels = line.rpartition("####")
    try:
        with warnings.catch_warnings(action="ignore"):  # a backslash in a term is no concern
            rows = ast.literal_eval(labels.strip())
        json.dumps(rows, ensure_ascii=False).encode()
    except (ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
        rows = None
    if not separator or not isinstance(rows, list):
        raise InputError(f"{place}: the line does not end in #### and a list of quads. {_TUPLE_SHAPE}")
    quads = []
    for row in rows:
        match row:
            case [str(aspect), str(category), str(polarity), str(opinion)]:
                quads.append(Quad(_term(aspect), category, _term(opinion), polarity).tidied())
            case _:
                raise InputError(f"{place}: {quoted(row)} is not a list of four strings. {_TUPLE_SHAPE}")
    return Example(text.strip(), tuple(quads))


def _term(text: str) -> str | None:
    return None if text.strip() == "NULL" else text


def _check(example: Example, place: str, predictions: bool) -> None:
    if not example.text.strip():
        raise InputError(f"{place}: the sentence is empty. Fill it in or remove the line.")
    for quad in () if predictions else example.quads:
        if quad.polarity not in POLARITIES:
            raise InputError(f"{place}: {quoted(quad.polarity)} is not a polarity. Use positive, neutral or negative.")
        if not quad.category:
            raise InputError(f"{place}: a quad has an empty category. Fill it in.")
