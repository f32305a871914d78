"""The backbone that joins the packed layers."""

from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any

import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from asqp.model.backbone import Decoding, Reading, T5Backbone
from asqp.model.packed.decoding import PackedDecoding
from asqp.model.packed.layers import cross_attention, drop, feed_forward, keys_of, position_bias, self_attention
from asqp.model.packed.layout import Grid, prefixes
from asqp.model.packed.loss import OutputLoss
from asqp.model.packed.products import linear


class PackedT5Backbone(T5Backbone):
    def read(self, sources: list[list[int]], targets: Sequence[Sequence[list[int]]]) -> Reading:
        decoder, rate, found = self.model.decoder, self._dropout(), prefixes(targets, self.start)
        ids = list(chain(*sources))
        # One look-up, since the gradient of each is as large as the table.
        embedded = self.model.shared(torch.tensor(ids + found.tokens))
        memory, words = self._encode(embedded[: len(ids)], sources)
        by_target, by_sentence = Grid(found.paths), Grid.of_lengths(found.counts)
        width = by_target.width
        bias = position_bias(decoder, width, width) + torch.full((width, width), -torch.inf).triu(1)

        def block(layers: Any, states: Tensor) -> Tensor:
            states = self_attention(layers[0], states, by_target, bias, rate)
            sentences = keys_of(layers[1].EncDecAttention, memory, words, words.bias)
            return feed_forward(layers[2], cross_attention(layers[1], states, by_sentence, sentences, rate), rate)

        states = self._through(decoder, block, embedded[len(ids) :])
        return Reading(
            states, torch.repeat_interleave(torch.tensor(found.counts)), torch.tensor([*chain(*found.paths)])
        )

    def cross_entropy(self, states: Tensor, tokens: Tensor) -> Tensor:
        return OutputLoss.apply(self._scaled(states), self.model.lm_head.weight, tokens)

    def begin(self, sources: list[list[int]]) -> Decoding:
        memory, words = self._encode(self.model.shared(torch.tensor([*chain(*sources)])), sources)
        return PackedDecoding(self.model.decoder, self.start, memory, words)

    def _linear(self, states: Tensor, weight: Tensor) -> Tensor:
        return linear(states.flatten(0, -2), weight).unflatten(0, states.shape[:-1])

    def _encode(self, embedded: Tensor, sources: list[list[int]]) -> tuple[Tensor, Grid]:
        encoder, rate, grid = self.model.encoder, self._dropout(), Grid.of_lengths([len(row) for row in sources])
        bias = position_bias(encoder, grid.width, grid.width) + grid.bias

        def block(layers: Any, states: Tensor) -> Tensor:
            return feed_forward(layers[1], self_attention(layers[0], states, grid, bias, rate), rate)

        return self._through(encoder, block, embedded), grid

    def _through(self, stack: Any, block: Callable[[Any, Tensor], Tensor], embedded: Tensor) -> Tensor:
        states = drop(embedded, self._dropout())
        for each in stack.block:
            if each.gradient_checkpointing and each.training:
                states = checkpoint(block, each.layer, states, use_reentrant=False)
            else:
                states = block(each.layer, states)
        return drop(stack.final_layer_norm(states), self._dropout() * (self._drops_last or not stack.is_decoder))

    def _dropout(self) -> float:
        return self.model.config.dropout_rate if self.model.training else 0.0
