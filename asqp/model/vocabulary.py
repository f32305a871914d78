"""Logits over only the tokens that each sentence's target can hold."""

from collections.abc import Sequence

import torch
from torch import Tensor

from asqp.model.backbone import Backbone


class Vocabulary:
    """The tokens of a batch: one output layer over their union, and a mask per sentence.

    Logits are indexed by column. Where no sentence is restricted, a column is a token id.
    """

    def __init__(self, backbone: Backbone, allowed: Sequence[set[int] | None]) -> None:
        self._backbone = backbone
        self._ids: Tensor | None = None
        if sets := [tokens for tokens in allowed if tokens is not None]:
            listed = torch.tensor([token for tokens in sets for token in tokens])
            ids, columns = listed.unique(return_inverse=True)
            barred = torch.ones(len(sets), len(ids), dtype=torch.bool)
            barred[torch.repeat_interleave(torch.tensor([len(tokens) for tokens in sets])), columns] = False
            self._ids, self._barred = ids.to(backbone.device), barred.to(backbone.device)

    def logits(self, states: Tensor, sentences: Tensor) -> Tensor:
        """[rows, ..., columns], where `sentences` says which sentence each row of `states` belongs to."""
        logits = self._backbone.logits(states, self._ids)
        if self._ids is None:
            return logits
        return logits.masked_fill(self._barred[sentences].view(len(logits), *[1] * (logits.ndim - 2), -1), -torch.inf)

    def columns(self, tokens: Tensor) -> Tensor:
        return tokens if self._ids is None else torch.searchsorted(self._ids, tokens)

    def tokens(self, columns: Tensor) -> Tensor:
        return columns if self._ids is None else self._ids[columns]
