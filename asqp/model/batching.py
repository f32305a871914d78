"""What each update trains on. It is a function of the seed and the step, so training resumes exactly."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple, Protocol, TypeVar

from asqp.config.settings import Settings
from asqp.digests import shuffled

T = TypeVar("T")

# Sorting within windows of this many batches leaves little padding, and still mixes each epoch anew.
_WINDOW = 16


class Item(NamedTuple):
    """A sentence that is encoded once, with the targets that it is trained on."""

    source: list[int]
    targets: list[list[int]]
    vocabulary: set[int] | None

    @property
    def length(self) -> int:
        return max(map(len, self.targets))


class _Measured(Protocol):
    @property
    def source(self) -> list[int]: ...

    @property
    def length(self) -> int: ...


_Row = TypeVar("_Row", bound=_Measured)


def items_per_batch(settings: Settings) -> int:
    """`fast` keeps a sentence's targets together. Otherwise each target is an item of its own."""
    if settings.recipe == "fast":
        return max(1, int(settings.batch_size / settings.views + 0.5))
    return settings.batch_size


def total_steps(settings: Settings, sentences: int) -> int:
    items = sentences if settings.recipe == "fast" else sentences * settings.views
    return settings.steps or settings.epochs * -(-items // items_per_batch(settings))


def epoch_batches(items: Sequence[_Row], size: int, seed: int, epoch: int, by_length: bool = True) -> list[list[_Row]]:
    """Every item once. The batches come in random order, and hold items of like length if `by_length`."""
    mixed, span = shuffled(items, "items", seed, epoch), size * _WINDOW if by_length else size
    batches = []
    for start in range(0, len(mixed), span):
        window = sorted(mixed[start : start + span], key=lambda item: (item.length, len(item.source)))
        batches += [window[first : first + size] for first in range(0, len(window), size)]
    return shuffled(batches, "batches", seed, epoch)


def within_budget(values: Iterable[T], shape: Callable[[T], tuple[int, int]], budget: int) -> Iterator[list[T]]:
    """Consecutive groups of at most `budget` padded tokens. `shape` gives a value's rows and their length."""
    group: list[T] = []
    rows = width = 0
    for value in values:
        more, length = shape(value)
        if group and (rows + more) * max(width, length) > budget:
            yield group
            group, rows, width = [], 0, 0
        group.append(value)
        rows, width = rows + more, max(width, length)
    if group:
        yield group


def step_at(share: float, steps: int, before: int = 0) -> int:
    """The first update after which this share of a training is done. Its first `before` updates count for no share."""
    return before + math.ceil(round(share * (steps - before), 6))
