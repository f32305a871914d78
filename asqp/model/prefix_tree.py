"""Token sequences as a tree, so that what they begin with in common is computed once."""

import math
from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

import torch
from torch import Tensor

#: About how many tokens attend together. More waste work on hidden keys, and fewer copy the instruction's more often.
_CHUNK = 128


class PrefixTree(NamedTuple):
    """One node for each distinct beginning. A node stands before its descendants, and they stand together."""

    tokens: list[int]
    #: How many ancestors each node has, which is its position in its sequences.
    positions: list[int]
    #: For each sequence, the node of each of its tokens.
    paths: list[list[int]]


class Chunks(NamedTuple):
    """The nodes in stretches of equal length, each with the keys that it needs. The last may run past the tree."""

    #: [chunks, keys]: the ancestors of a chunk's first node, then the chunk itself.
    keys: Tensor
    #: [chunks, queries, keys]: whether a key is the query or one of its ancestors.
    visible: Tensor


def common_length(sequences: Sequence[Sequence[int]]) -> int:
    """How many tokens all the sequences begin with."""
    pairs = zip(min(map(list, sequences)), max(map(list, sequences)), strict=False)
    return sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], pairs))


def prefix_tree(sequences: Sequence[list[int]]) -> PrefixTree:
    tree = PrefixTree([], [], [[] for _ in sequences])
    last: list[int] = []
    path: list[int] = []
    for index in sorted(range(len(sequences)), key=sequences.__getitem__):
        sequence = sequences[index]
        shared, first = common_length([last, sequence]), len(tree.tokens)
        tree.tokens.extend(sequence[shared:])
        tree.positions.extend(range(shared, len(sequence)))
        last, path = sequence, [*path[:shared], *range(first, len(tree.tokens))]
        tree.paths[index] = path
    return tree


def chunks_of(tree: PrefixTree) -> Chunks:
    count = math.ceil(len(tree.tokens) / _CHUNK)
    size = math.ceil(len(tree.tokens) / count)
    positions = tree.positions + [0] * (count * size - len(tree.tokens))  # padding is roots without children
    ends, ancestors, rows = [len(positions)] * len(positions), list[int](), []
    for node, position in enumerate(positions):
        for closed in ancestors[position:]:
            ends[closed] = node
        del ancestors[position:]
        if node % size == 0:
            rows.append([*ancestors, *range(node, node + size)])
        ancestors.append(node)
    width = 16 * math.ceil(max(map(len, rows)) / 16)  # as fused attention wants its mask
    keys = torch.tensor([row + [0] * (width - len(row)) for row in rows])
    is_real = torch.arange(width) < torch.tensor([len(row) for row in rows])[:, None]
    queries = torch.arange(len(positions)).view(count, size, 1)
    return Chunks(keys, is_real[:, None] & (keys[:, None] <= queries) & (queries < torch.tensor(ends)[keys][:, None]))
