"""The numbers that the environment sets for `api:` teachers. They change no rewrite, so they are not settings."""

import os
from contextlib import suppress

from asqp.errors import InputError, quoted


def number_from(variable: str, default: float, low: float, high: float) -> float:
    text = os.environ.get(variable) or str(default)
    with suppress(ValueError):
        if low <= float(text) <= high:
            return float(text)
    raise InputError(f"{variable}: {quoted(text)} is not allowed. Give a number from {low:g} to {high:g}.")
