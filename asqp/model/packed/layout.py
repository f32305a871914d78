"""Where the tokens of a batch stand. Linear layers see one flat list of them, and attention sees rows."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import torch
from torch import Tensor


class Grid:
    """Rows of places in a flat list. Each place is in one row at least."""

    def __init__(self, rows: Sequence[Sequence[int]]) -> None:
        self.rows, self.width = len(rows), max(1, *map(len, rows))
        self._places = torch.tensor([place for row in rows for place in (*row, *[0] * (self.width - len(row)))])
        cells = {place: n * self.width + column for n, row in enumerate(rows) for column, place in enumerate(row)}
        self._cells = torch.tensor([cells[place] for place in range(len(cells))])
        padding = torch.arange(self.width) >= torch.tensor([len(row) for row in rows])[:, None]
        #: Added to attention scores, it hides the padding among keys.
        self.bias = torch.zeros(padding.shape).masked_fill(padding, -torch.inf)[:, None, None]

    @staticmethod
    def of_lengths(lengths: Sequence[int]) -> "Grid":
        return Grid([range(start, end) for start, end in pairwise(accumulate(lengths, initial=0))])

    def spread(self, flat: Tensor, heads: int) -> Tensor:
        """[places, size] as [rows, heads, width, size / heads]."""
        return flat.index_select(0, self._places).view(self.rows, self.width, heads, -1).transpose(1, 2)

    def gather(self, spread: Tensor) -> Tensor:
        """The inverse of `spread`."""
        return spread.transpose(1, 2).reshape(self.rows * self.width, -1).index_select(0, self._cells)


class Prefixes(NamedTuple):
    """The distinct beginnings of each sentence's targets. Targets that begin alike are computed once that far."""

    #: The last token of each.
    tokens: list[int]
    #: How many each sentence has.
    counts: list[int]
    #: For each target, the beginning before each of its tokens.
    paths: list[list[int]]


def prefixes(targets: Sequence[Sequence[list[int]]], start: int) -> Prefixes:
    found = Prefixes([], [], [])
    for of_sentence in targets:
        known: dict[tuple[int, int], int] = {}
        for target in of_sentence:
            path, place = [], -1
            for token in (start, *target[:-1]):
                if (place := known.setdefault((place, token), len(found.tokens))) == len(found.tokens):
                    found.tokens.append(token)
                path.append(place)
            found.paths.append(path)
        found.counts.append(len(known))
    return found
