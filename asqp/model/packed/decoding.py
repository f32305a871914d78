"""Generating with the packed layers. A sentence's keys are held once, however many rows are written for it."""

from typing import Any

import torch
from torch import Tensor

from asqp.model.packed.layers import Keys, cross_attention, feed_forward, keys_of, position_bias
from asqp.model.packed.layout import Grid
from asqp.model.packed.products import project

#: The keys of finished sentences are dropped once less than this share of the sentences is left.
_LIVE = 0.75


class PackedDecoding:
    def __init__(self, decoder: Any, start: int, memory: Tensor, words: Grid) -> None:
        self._decoder, self._start = decoder, start
        self._sentences = [
            keys_of(block.layer[1].EncDecAttention, memory, words, words.bias) for block in decoder.block
        ]
        self._owners = torch.arange(words.rows)
        self._grid = Grid.of_lengths([1] * words.rows)
        empty = memory.new_empty(2, words.rows, decoder.config.num_heads, 0, decoder.config.d_kv)
        #: For each block, the keys and values of what is written: [2, rows, heads, tokens, size].
        self._past = [empty] * len(decoder.block)
        #: The row of `_past` that each row goes on from.
        self._parents = self._owners

    def step(self, tokens: Tensor | None) -> Tensor:
        states = self._decoder.embed_tokens(torch.full_like(self._owners, self._start) if tokens is None else tokens)
        bias = position_bias(self._decoder, 1, self._past[0].shape[3] + 1)
        for n, block in enumerate(self._decoder.block):
            states = states + self._attend(n, block.layer[0].SelfAttention, block.layer[0].layer_norm(states), bias)
            states = cross_attention(block.layer[1], states, self._grid, self._sentences[n], 0)
            states = feed_forward(block.layer[2], states, 0)
        self._parents = torch.arange(len(states))
        return self._decoder.final_layer_norm(states)

    def keep(self, rows: Tensor, same_sentences: bool) -> None:
        """The rows of a sentence stay adjacent, and the sentences in their order."""
        self._parents = self._parents[rows]
        if same_sentences:
            return
        self._owners, held = self._owners[rows], self._grid.rows
        live, renumbered = self._owners.unique(return_inverse=True)
        if len(live) < _LIVE * held:
            self._sentences = [Keys(*(part.index_select(0, live) for part in keys)) for keys in self._sentences]
            self._owners, held = renumbered, len(live)
        self._grid = Grid.of_lengths(self._owners.bincount(minlength=held).tolist())

    def _attend(self, block: int, attention: Any, normed: Tensor, bias: Tensor) -> Tensor:
        shape = len(normed), attention.n_heads, 1, -1
        new = torch.stack([project(each, normed).view(shape) for each in (attention.k, attention.v)])
        keys, values = self._past[block] = torch.cat([self._past[block].index_select(1, self._parents), new], dim=3)
        scores = project(attention.q, normed).view(shape) @ keys.mT + bias
        return project(attention.o, (scores.softmax(-1) @ values).flatten(1))
