"""Content keys, and shuffles that are the same on every machine and Python version."""

import hashlib
import json
from collections.abc import Iterable
from typing import TypeVar

T = TypeVar("T")


def digest(value: object) -> str:
    """96 bits of the SHA-256 of a JSON value."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:24]


def shuffled(items: Iterable[T], *seed: object) -> list[T]:
    """The items in an order that depends on the seed and their number alone."""
    prefix = json.dumps(seed)
    ranked = sorted(enumerate(items), key=lambda pair: hashlib.sha256(f"{prefix}{pair[0]}".encode()).digest())
    return [item for _, item in ranked]
