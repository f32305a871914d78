"""T5's layers over a flat list of tokens. Each takes the module of transformers that holds its weights."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from asqp.model.packed.layout import Grid
from asqp.model.packed.products import Project, project

_DRAWS = 2**16


class Keys(NamedTuple):
    """What attention looks at. Keys and values are [rows, heads, width, size]."""

    keys: Tensor
    values: Tensor
    bias: Tensor


def drop(states: Tensor, rate: float) -> Tensor:
    """Dropout from 16 random bits an element, seeded from torch's generator."""
    if not rate:
        return states
    bits = np.random.SFC64(int(torch.randint(2**62, ()))).random_raw(states.numel() // 4 + 1).view(np.uint16)
    dropped = min(round(rate * _DRAWS), _DRAWS - 1)
    mask = (bits[: states.numel()] >= dropped).astype(np.float32)
    mask *= _DRAWS / (_DRAWS - dropped)
    return states * torch.from_numpy(mask).view(states.shape)


def keys_of(attention: Any, states: Tensor, grid: Grid, bias: Tensor) -> Keys:
    keys, values = (grid.spread(project(each, states), attention.n_heads) for each in (attention.k, attention.v))
    return Keys(keys.contiguous(), values.contiguous(), bias)


def attend(attention: Any, states: Tensor, grid: Grid, keys: Keys, rate: float, by: Project = project) -> Tensor:
    scores = grid.spread(by(attention.q, states), attention.n_heads) @ keys.keys.mT + keys.bias
    return drop(by(attention.o, grid.gather(drop(scores.softmax(-1), rate) @ keys.values)), rate)


def self_attention(layer: Any, states: Tensor, grid: Grid, bias: Tensor, rate: float) -> Tensor:
    attention, normed = layer.SelfAttention, layer.layer_norm(states)
    return states + attend(attention, normed, grid, keys_of(attention, normed, grid, bias), rate)


def cross_attention(
    layer: Any, states: Tensor, grid: Grid, sentences: Keys, rate: float, by: Project = project
) -> Tensor:
    """A row of `grid` holds all that is written for one sentence, so its keys serve every order and beam."""
    return states + attend(layer.EncDecAttention, layer.layer_norm(states), grid, sentences, rate, by)


def feed_forward(layer: Any, states: Tensor, rate: float, by: Project = project) -> Tensor:
    dense, normed = layer.DenseReluDense, layer.layer_norm(states)
    if hasattr(dense, "wi"):
        inner = dense.act(by(dense.wi, normed))
    else:
        inner = dense.act(by(dense.wi_0, normed)) * by(dense.wi_1, normed)
    return states + drop(by(dense.wo, drop(inner, rate)), rate)


def position_bias(stack: Any, queries: int, keys: int) -> Tensor:
    """For the last `queries` of `keys` positions. All layers of a stack use that of the first."""
    attention = stack.block[0].layer[0].SelfAttention
    return attention.compute_bias(queries, keys, past_seen_tokens=keys - queries).contiguous()
