"""The few sizes that a run's batches are padded to."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import combinations
from typing import NamedTuple

from asqp.model.batching import Item

MOST_SHAPES = 8
#: What a cell of attention's grid costs, as a share of a token that passes all layers.
_CELL_COST = 0.03


class Shape(NamedTuple):
    """The sizes of a padded batch. Linear layers see flat lists of tokens, and attention sees rows of equal width."""

    source_tokens: int
    target_tokens: int
    sources: int
    targets: int
    source_width: int
    target_width: int
    #: How many tokens the softmax ranges over, or 0 for all.
    vocabulary: int

    def holds(self, other: "Shape") -> bool:
        return all(mine >= theirs for mine, theirs in zip(self, other, strict=True))

    def joined(self, other: "Shape") -> "Shape":
        return Shape(*map(max, self, other))

    @property
    def cost(self) -> float:
        cells = self.sources * self.source_width + self.targets * self.target_width
        return self.source_tokens + self.target_tokens + _CELL_COST * cells


def rounded_up(size: int, least: int = 1, steps: int = 1) -> int:
    """The next size on a ladder with `steps` rungs between two powers of two. Runs meet on its rungs."""
    size = max(size, least)
    stride = max(1, 2 ** (size.bit_length() - 1) // steps)
    return math.ceil(size / stride) * stride


def shape_of(items: Sequence[Item]) -> Shape:
    """The smallest shape for a batch. Each list and each row has room for one token of padding, as `Grid` needs."""
    sources = [len(item.source) for item in items]
    targets = [len(target) for item in items for target in item.targets]
    vocabulary = set[int]().union(*(item.vocabulary or () for item in items))
    return Shape(
        source_tokens=rounded_up(sum(sources) + 1, 16, steps=2),
        target_tokens=rounded_up(sum(targets) + 1, 16, steps=2),
        sources=rounded_up(len(sources), steps=2),
        targets=rounded_up(len(targets), steps=2),
        # Fused attention pads a mask in each call unless its width is a multiple of 16.
        source_width=rounded_up(max(sources) + 1, 32),
        target_width=rounded_up(max(targets) + 1, 32),
        vocabulary=rounded_up(len(vocabulary), 512) if vocabulary else 0,
    )


def choose_shapes(batches: Iterable[Sequence[Item]]) -> list[Shape]:
    """At most `MOST_SHAPES` that hold all the batches, cheapest first. The two that lose least are joined in turn."""
    counts = Counter(map(shape_of, batches))

    def padding_added(pair: tuple[Shape, Shape]) -> float:
        cost = pair[0].joined(pair[1]).cost
        return sum(counts[shape] * (cost - shape.cost) for shape in pair)

    while len(counts) > MOST_SHAPES:
        first, second = min(combinations(sorted(counts), 2), key=padding_added)
        both = counts.pop(first) + counts.pop(second)
        counts[first.joined(second)] += both
    return sorted(counts, key=lambda shape: (shape.cost, shape))


def shape_for(items: Sequence[Item], shapes: Sequence[Shape]) -> Shape:
    """The first of `shapes` that holds the batch, or else its own."""
    own = shape_of(items)
    return next((shape for shape in shapes if shape.holds(own)), own)
