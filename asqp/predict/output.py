"""Writing what a model found as JSON Lines or CSV, with the input's columns that are kept."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import repeat
from typing import BinaryIO

from asqp.data.formats.names import plain
from asqp.data.write import csv_line, json_line
from asqp.predict.review import COLUMNS, Review

_KEYS = ("text", "quads", "rejected", "pieces", "cut_off")


def write_reviews(
    reviews: Iterable[Review], stream: BinaryIO, as_csv: bool, marked: bool, kept: Sequence[Mapping[str, object]] = ()
) -> Counter[str]:
    """`kept` has a row for each review, or none. Gives how many reviews have `pieces`, `cut_off` and `rejected`.

    A `marked` CSV file has a byte-order mark, without which Excel garbles accents.
    """
    names = _output_names(dict.fromkeys(name for row in kept for name in row), COLUMNS if as_csv else _KEYS)
    rows: Iterator[Mapping[str, object]] = iter(kept) if kept else repeat({})
    remarks: Counter[str] = Counter()
    if as_csv:
        stream.write(csv_line([COLUMNS[0], *names.values(), *COLUMNS[1:]]).encode("utf-8-sig" if marked else "utf-8"))
    for number, (review, row) in enumerate(zip(reviews, rows, strict=False), 1):
        if as_csv:
            cells = [_cell(row.get(name)) for name in names]
            text = "".join(csv_line([first, *cells, *rest]) for first, *rest in review.to_rows(number))
        else:
            text = json_line({own: row.get(name) for name, own in names.items()} | review.to_json())
        stream.write(text.encode())
        stream.flush()
        applies = {"pieces": review.pieces > 1, "cut_off": review.cut_off, "rejected": bool(review.rejected)}
        remarks.update(filter(applies.get, applies))
    return remarks


def _output_names(columns: Iterable[str], own: Iterable[str]) -> dict[str, str]:
    """A column with a name of the output's own, such as a product's `category`, gets `input_` before it."""
    names, taken = {name: name for name in columns}, set(map(plain, own))
    for name in [name for name in names if plain(name) in taken]:
        while names[name] in names:
            names[name] = f"input_{names[name]}"
    return names


def _cell(value: object) -> object:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, dict | list | bool) else value
