"""Generating with the packed layers. A sentence's keys are held once, however many rows are written for it."""

from typing import Any

import torch
from torch import Tensor

from asqp.model.packed.kv_cache import KVCache
from asqp.model.packed.layers import Keys, cross_attention, feed_forward, keys_of, position_bias
from asqp.model.packed.layout import Grid
from asqp.model.packed.products import LaidOut, Project, project

#: The keys of finished sentences are dropped once less than this share of the sentences is left.
_LIVE = 0.75
#: With fewer sentences, laying the weights out takes longer than it saves.
_MANY = 4


class PackedDecoding:
    def __init__(self, decoder: Any, start: int, memory: Tensor, words: Grid) -> None:
        self._decoder, self._start = decoder, start
        self._by: Project = LaidOut() if words.rows >= _MANY else project
        self._sentences = [
            keys_of(block.layer[1].EncDecAttention, memory, words, words.bias) for block in decoder.block
        ]
        self._owners = torch.arange(words.rows)
        self._grid = Grid.of_lengths([1] * words.rows)
        self._cache = KVCache(len(decoder.block), words.rows, decoder.config.num_heads, decoder.config.d_kv, memory)

    def step(self, tokens: Tensor | None) -> Tensor:
        states = self._decoder.embed_tokens(torch.full_like(self._owners, self._start) if tokens is None else tokens)
        self._cache.advance()
        bias = position_bias(self._decoder, 1, self._cache.tokens)
        for n, block in enumerate(self._decoder.block):
            states = states + self._attend(n, block.layer[0].SelfAttention, block.layer[0].layer_norm(states), bias)
            states = cross_attention(block.layer[1], states, self._grid, self._sentences[n], 0, self._by)
            states = feed_forward(block.layer[2], states, 0, self._by)
        return self._decoder.final_layer_norm(states)

    def keep(self, rows: Tensor, same_sentences: bool) -> None:
        """The rows of a sentence stay adjacent, and the sentences in their order."""
        self._cache.keep(rows)
        if same_sentences:
            return
        self._owners, held = self._owners[rows], self._grid.rows
        live, renumbered = self._owners.unique(return_inverse=True)
        if len(live) < _LIVE * held:
            self._sentences = [Keys(*(part.index_select(0, live) for part in keys)) for keys in self._sentences]
            self._owners, held = renumbered, len(live)
        self._grid = Grid.of_lengths(self._owners.bincount(minlength=held).tolist())

    def _attend(self, block: int, attention: Any, normed: Tensor, bias: Tensor) -> Tensor:
        by_slot, layers = normed.index_select(0, self._cache.rows), (attention.q, attention.k, attention.v)
        queries, *new = (self._by(each, by_slot).view(len(normed), attention.n_heads, -1) for each in layers)
        keys, values = self._cache.write(block, *new)
        mixed = (queries[:, :, None] @ keys.mT + bias).softmax(-1) @ values
        return self._by(attention.o, mixed.flatten(1)).index_select(0, self._cache.slots)
