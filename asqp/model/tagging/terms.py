"""The networks that tag terms."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torchcrf import CRF

from asqp.model.tagging.inputs import Row
from asqp.model.tagging.network import DROPOUT, Encoded, Network


class TermTagger(Network):
    """A target is the tags of the sentence's tokens."""

    def __init__(self, encoder: Any, tags: int, head: str, boundary: int = 0) -> None:
        """`head` is `linear`, `crf` or `tfm`. `boundary` is the tag of the special tokens around the sentence."""
        super().__init__(encoder)
        heads = encoder.config.num_attention_heads
        self.layer = None
        if head == "tfm":
            self.layer = nn.TransformerEncoderLayer(self.width, heads, 4 * self.width, DROPOUT, batch_first=True)
        self.scores, self._boundary = self.linear(self.width, tags), boundary
        self.crf = CRF(tags, batch_first=True) if head == "crf" else None

    def losses(self, rows: Sequence[Row]) -> Tensor:
        return self.tag_losses(self.encode(rows), [row.target for row in rows])

    def predict(self, rows: Sequence[Row]) -> list[Any]:
        return self.tags(self.encode(rows))

    def tag_losses(self, encoded: Encoded, targets: Sequence[Sequence[int]]) -> Tensor:
        """Of each row: the negative log-likelihood of its sequence under a CRF, or else the mean over its tokens."""
        scores, tagged = self._scores(encoded), encoded.tagged
        tags = self.padded([[self._boundary, *tags, self._boundary] for tags in targets], width=tagged.shape[1])
        if self.crf:
            return -self.crf(scores, tags, tagged, reduction="none")
        losses = functional.cross_entropy(scores.flatten(0, 1), tags.flatten(), reduction="none").view_as(tags)
        return (losses * tagged).sum(1) / tagged.sum(1)

    def tags(self, encoded: Encoded) -> list[list[int]]:
        scores, lengths = self._scores(encoded), encoded.tagged.sum(1).tolist()
        best = self.crf.decode(scores, encoded.tagged) if self.crf else scores.argmax(-1).tolist()
        return [tags[1 : length - 1] for tags, length in zip(best, lengths, strict=True)]

    def _scores(self, encoded: Encoded) -> Tensor:
        states = self.layer(encoded.states, src_key_padding_mask=~encoded.mask) if self.layer else encoded.states
        return self.scores(states)


class GatedTagger(TermTagger):
    """TAS-BERT. A target is the tags if the row's label holds for the sentence, and else `None`."""

    def __init__(self, encoder: Any, tags: int, head: str) -> None:
        super().__init__(encoder, tags, head)
        self.holds = self.linear(self.width, 2)

    def losses(self, rows: Sequence[Row]) -> Tensor:
        encoded, holds = self.encode(rows), self.tensor([int(row.target is not None) for row in rows])
        tag_losses = self.tag_losses(encoded, [row.target or [0] * len(row.source) for row in rows])
        return tag_losses + functional.cross_entropy(self.holds(encoded.pooled), holds, reduction="none")

    def predict(self, rows: Sequence[Row]) -> list[Any]:
        encoded = self.encode(rows)
        holds = self.holds(encoded.pooled).argmax(-1).bool()
        tags = iter(self.tags(Encoded(*(part[holds] for part in encoded))) if holds.any() else ())
        return [next(tags) if each else None for each in holds.tolist()]

    def label_probabilities(self, rows: Sequence[Row]) -> list[float]:
        return list(self.holds(self.encode(rows).pooled).softmax(-1)[:, 1].tolist())


class Extractor(TermTagger):
    """Of Extract-Classify. A target is the tags, and whether an aspect is implicit and whether an opinion is."""

    def __init__(self, encoder: Any, tags: int) -> None:
        super().__init__(encoder, tags + 1, "crf", boundary=tags)
        self.implicit_aspect, self.implicit_opinion = self.linear(self.width, 2), self.linear(self.width, 2)

    def losses(self, rows: Sequence[Row]) -> Tensor:
        encoded, implicit = self.encode(rows), self.tensor([row.target[1:] for row in rows]).long()
        losses = functional.cross_entropy(self._implicit(encoded).flatten(0, 1), implicit.flatten(), reduction="none")
        return self.tag_losses(encoded, [row.target[0] for row in rows]) + losses.view(-1, 2).sum(1)

    def predict(self, rows: Sequence[Row]) -> list[Any]:
        encoded = self.encode(rows)
        found = zip(self.tags(encoded), self._implicit(encoded).argmax(-1).bool().tolist(), strict=True)
        return [([tag % self._boundary for tag in tags], *implicit) for tags, implicit in found]

    def _implicit(self, encoded: Encoded) -> Tensor:
        """[rows, aspect and opinion, no and yes]."""
        is_last = functional.one_hot(encoded.mask.sum(1) - 1, encoded.mask.shape[1])
        last = (encoded.states * is_last[..., None]).sum(1)
        return torch.stack([self.implicit_aspect(encoded.pooled), self.implicit_opinion(last)], dim=1)
