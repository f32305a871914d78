"""A batch as index tensors. The host writes them into one array, which reaches the device in one copy."""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from asqp.model.batching import Item
from asqp.model.static.shapes import Shape

Indices = NDArray[np.int64]
#: The label of padding, which torch's cross-entropy leaves out.
IGNORED = -100


class Grid(NamedTuple):
    """Where a flat list of tokens stands in rows of equal width.

    Padding in a row points to padding in the list, and the other way round. Neither ever gets a gradient, so each
    of the two moves is also the backward pass of the other.
    """

    #: [rows * width]: the token in each cell.
    tokens: Tensor
    #: [tokens]: the cell of each token.
    cells: Tensor
    #: [rows]: the real tokens of each row. A row of padding counts one, so that its softmax has a term.
    lengths: Tensor

    @property
    def width(self) -> int:
        return len(self.tokens) // len(self.lengths)


class Batch(NamedTuple):
    #: The encoder's input ids, then the decoder's.
    ids: Tensor
    sources: Grid
    targets: Grid
    #: For each row of `targets`, its row of `sources`.
    source_of_target: Tensor
    #: For each target token, its row of `sources`.
    source_of_token: Tensor
    #: For each target token, its column of the logits.
    labels: Tensor
    #: The token id of each column. It is empty if the columns are all tokens.
    vocabulary: Tensor
    #: [sources, columns]: 1 where a source's targets cannot hold the token.
    barred: Tensor
    #: [1]: what the summed loss is divided by.
    divisor: Tensor


def pack(items: Sequence[Item], shape: Shape, start: int, divisor: int = 1) -> Indices:
    """The fields of `Batch` in a row. `start` is the decoder's first input."""
    sources, targets = [item.source for item in items], [target for item in items for target in item.targets]
    lengths = [len(target) for target in targets]
    owners = np.repeat(np.arange(len(items)), [len(item.targets) for item in items])
    labels = np.fromiter(chain(*targets), np.int64)
    vocabulary, barred = np.zeros(0, np.int64), np.zeros((0, 0), bool)
    if shape.vocabulary:
        vocabulary, barred = columns([item.vocabulary or set() for item in items], shape.vocabulary)
        labels = np.searchsorted(vocabulary, labels)
    parts = [
        padded([*chain(*sources)], shape.source_tokens),
        padded([token for target in targets for token in (start, *target[:-1])], shape.target_tokens),
        *grid([len(source) for source in sources], shape.source_tokens, shape.sources, shape.source_width),
        *grid(lengths, shape.target_tokens, shape.targets, shape.target_width),
        padded(owners, shape.targets),
        padded(np.repeat(owners, lengths), shape.target_tokens),
        padded(labels, shape.target_tokens, IGNORED),
        padded(vocabulary, shape.vocabulary),
        padded(barred.ravel(), shape.sources * shape.vocabulary),
        np.array([divisor]),
    ]
    return np.concatenate(parts, dtype=np.int64)


def unpack(packed: Tensor, shape: Shape) -> Batch:
    """Views of what `pack` gave, once it is on the device."""
    sizes = [
        shape.source_tokens + shape.target_tokens,
        *(shape.sources * shape.source_width, shape.source_tokens, shape.sources),
        *(shape.targets * shape.target_width, shape.target_tokens, shape.targets),
        *(shape.targets, shape.target_tokens, shape.target_tokens),
        *(shape.vocabulary, shape.sources * shape.vocabulary, 1),
    ]
    ids, *parts = packed.split(sizes)
    batch = Batch(ids, Grid(*parts[:3]), Grid(*parts[3:6]), *parts[6:])
    return batch._replace(barred=batch.barred.view(shape.sources, shape.vocabulary))


def grid(lengths: Sequence[int], tokens: int, rows: int, width: int) -> list[Indices]:
    """The fields of `Grid`. The last token and the last cell of each row must be padding."""
    real = np.flatnonzero(np.arange(width) < np.array(lengths)[:, None])
    in_cells = np.full(rows * width, tokens - 1)
    in_cells[real] = np.arange(len(real))
    return [in_cells, padded(real, tokens, width - 1), padded(lengths, rows, 1)]


def columns(allowed: Sequence[set[int]], size: int) -> tuple[Indices, NDArray[np.bool_]]:
    """The tokens of all the sets in rising order, and for each set which of `size` columns it lacks."""
    listed = np.fromiter(chain(*allowed), np.int64)
    tokens, places = np.unique(listed, return_inverse=True)
    barred = np.ones((len(allowed), size), bool)
    barred[np.repeat(np.arange(len(allowed)), [len(each) for each in allowed]), places] = False
    return tokens, barred


def padded(values: Sequence[int] | NDArray[np.generic], size: int, padding: int = 0) -> Indices:
    array = np.full(size, padding, np.int64)
    array[: len(values)] = values
    return array


def staged(array: NDArray[np.generic], device: torch.device) -> Tensor:
    """The array as a tensor that a `non_blocking` copy can take to the device. From pageable memory it would wait."""
    tensor = torch.from_numpy(array)
    return tensor.pin_memory() if device.type == "cuda" else tensor


def upload(array: NDArray[np.generic], device: torch.device) -> Tensor:
    return staged(array, device).to(device, non_blocking=True)
