"""The checks that a `Node` of 0.4.0 made itself. Pydantic makes them now."""

from collections.abc import Collection
from typing import Any

from asqp.errors import InputError, suggestion


def items(self: Any, example: str) -> list[Any]:
    if not isinstance(self.value, list):
        raise self.wrong(f"a list, such as {example}")
    return self.value


def number(self: Any, wanted: str, low: float, high: float, whole: bool = False) -> Any:
    if type(self.value) not in ((int,) if whole else (int, float)) or not low <= self.value <= high:
        raise self.wrong(wanted)
    return self.value


def word(self: Any, options: Collection[str]) -> str:
    if not isinstance(self.value, str) or self.value not in options:
        raise InputError(f"{self.wrong('one of ' + ', '.join(options))}{suggestion(self.plain(), options)}")
    return self.value
