"""Each dev sentence's counts at a rung, short enough for the launcher to hold those of every run."""

import base64
import zlib
from collections.abc import Iterable, Sequence

from asqp.metrics.f1 import Counts


def packed(sentences: str, counts: Iterable[Sequence[int]]) -> str:
    """`sentences` is the key of the stored dev sentences."""
    data = bytes(min(number, 255) for each in counts for number in each)
    return f"{sentences[:8]}:{base64.b64encode(zlib.compress(data)).decode()}"


def unpacked(text: str) -> dict[tuple[str, int], Counts]:
    """By the set of sentences and the place in it."""
    sentences, _, code = text.partition(":")
    data = zlib.decompress(base64.b64decode(code))
    return {(sentences, n): Counts(*data[3 * n : 3 * n + 3]) for n in range(len(data) // 3)}
