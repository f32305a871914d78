"""A sweep that a program gives as Python values, as the nodes that its file would have."""

import os
from collections.abc import Mapping
from typing import Any

from asqp.config.nodes import DEPTH_LIMIT, SIZE_LIMIT, Node, key_path
from asqp.config.options import SCALARS
from asqp.data.datasets import BUILT_IN
from asqp.errors import InputError, quoted


def node_of(value: Any, origin: str, path: str = "", around: tuple[Any, ...] = ()) -> Node:
    """A copy whose places read like `ORIGIN: axes.top_k`. `around` has the lists and mappings that hold the value."""
    place = f"{origin}: {path}" if path else origin
    if not isinstance(value, Mapping | list | tuple | range):
        return Node(scalar := _scalar(value, place), place, len(str(scalar)) + 1)
    if any(value is outer for outer in around):
        raise InputError(f"{place}: the value contains itself. Give plain dicts and lists, as a file has them.")
    if len(around) >= DEPTH_LIMIT:
        raise InputError(f"{place}: the nesting is over {DEPTH_LIMIT} levels deep. Check the brackets.")
    parts, size, is_mapping = {}, 1, isinstance(value, Mapping)
    for key, item in value.items() if isinstance(value, Mapping) else enumerate(value):
        if is_mapping and not isinstance(key := _scalar(key, place), str):
            raise InputError(f"{place}: the key {quoted(key)} is not a string. Put it in quotes.")
        parts[key] = node_of(item, origin, key_path(path, str(key)) if is_mapping else path, (*around, value))
        if (size := size + parts[key].size) > SIZE_LIMIT:
            raise InputError(f"{place}: as a file, this would be over 1 MB. Give fewer values.")
    return Node(parts if is_mapping else list(parts.values()), place, size)


def _scalar(value: Any, place: str) -> Any:
    if isinstance(value, os.PathLike):
        text = os.fsdecode(value)
        return f"./{text}" if text in BUILT_IN else text
    if type(value).__module__ == "numpy" and getattr(value, "ndim", None) == 0:
        value = float(str(value)) if value.dtype.kind == "f" else value.item()  # `item` adds digits to a float32
    if type(value) not in SCALARS:
        raise InputError(
            f"{place}: a value of type {quoted(type(value).__name__)} is not allowed. "
            "Give a number, a string, a path, True, False, None, a list or a dict."
        )
    if isinstance(value, int) and abs(value) >= 10**31:
        raise InputError(f"{place}: the number has over 31 digits. Give a smaller one.")
    return value
