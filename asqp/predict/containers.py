"""The texts of what a program gives to `Model.predict`. Data frames are known by their methods, not by import."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from os import PathLike
from typing import Any

from asqp.data.formats.names import names_for
from asqp.errors import quoted


def texts_of(given: Any) -> Iterator[str]:
    """Of an iterable, a series, or the text column of a data frame or of a dict of columns."""
    if isinstance(given, str | bytes):
        raise TypeError("give a list of texts, such as [text], and not one text.")
    if isinstance(given, PathLike):
        raise TypeError("give a list of texts and not a path, such as path.read_text().splitlines().")
    if hasattr(given, "collect_schema") and hasattr(given, "collect"):  # a lazy frame of polars
        given = given.collect()
    if isinstance(given, Mapping) and _has_columns(given):
        given = _column(given, list(given), "dict", "its values()")
    elif hasattr(given, "column_names") or hasattr(given, "columns"):
        names = list(given.column_names if hasattr(given, "column_names") else given.columns)
        given = given[names[0]] if len(names) == 1 else _column(given, names, "data frame", "frame[name]")
    if isinstance(given, str):
        return iter([given])
    return map(_checked, enumerate(_values(given)))


def _has_columns(mapping: Mapping[Any, Any]) -> bool:
    """Whether the keys are names. Otherwise they are the texts, as those of a `Counter` are."""
    keys = [key for key in mapping if isinstance(key, str)]
    named = names_for("text", keys)
    if not any(isinstance(mapping[key], Collection) for key in named or keys):
        return False
    if "text" in named:
        return True
    others = [key for key in keys if key not in named]
    are_words = all(re.fullmatch(r"[\w-]+", key, re.ASCII) for key in others)
    if all(isinstance(mapping[key], str) for key in named or keys):  # one row, or texts by their identifiers
        return are_words and (bool(named) or any(" " in mapping[key] for key in keys))
    sizes = {len(value) if isinstance(value, Collection) else None for value in mapping.values()}
    is_table = len(sizes) == 1 and sizes != {0} and all(len(key.split()) <= 3 for key in others)
    return (are_words or is_table) if named else (are_words and is_table)


def _column(table: Any, names: list[Any], kind: str, example: str) -> Any:
    """By the names that a file's column of texts may have."""
    if len(like := names_for("text", [name for name in names if isinstance(name, str)])) == 1:
        return table[like[0]]
    fault = "several could be the text" if like else "none is named `text`"
    raise TypeError(f"the {kind} has {quoted(names)}, and {fault}. Give the texts themselves, such as {example}.")


def _values(texts: Any) -> Iterable[object]:
    """A cell that is missing in a series is an empty text, as it is in a file."""
    if hasattr(texts, "isna"):  # pandas
        return ("" if is_missing else text for text, is_missing in zip(texts, texts.isna(), strict=True))
    if hasattr(texts, "is_null"):  # polars and Arrow
        cells = texts.to_pylist() if hasattr(texts, "to_pylist") else texts
        return ("" if text is None else text for text in cells)
    return iter(texts)


def _checked(entry: tuple[int, object]) -> str:
    index, text = entry
    if not isinstance(text, str):
        raise TypeError(f"text {index} is {quoted(text)} and not a string. Give '' for one that is missing.")
    return text
