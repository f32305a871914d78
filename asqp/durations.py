"""A length of time in a few characters."""

import re

_UNITS = {"s": 1, "m": 60, "min": 60, "h": 3600, "d": 86_400}
_PART = r"([0-9]{1,9}(?:\.[0-9]{1,9})?) ?(min|[smhd]) ?"


def duration(seconds: float) -> str:
    minutes = round(seconds / 60)
    if minutes >= 90:
        return f"{minutes / 60:.1f} h"
    return f"{minutes} min" if seconds >= 90 else f"{seconds:.0f} s"


def seconds_in(text: str) -> float | None:
    """Of a text such as `90m`, `1.5h` or `1d12h`. `None` if it is no such text."""
    if not re.fullmatch(f"({_PART})+", text := text.strip().lower()):
        return None
    return sum(float(number) * _UNITS[unit] for number, unit in re.findall(_PART, text))
