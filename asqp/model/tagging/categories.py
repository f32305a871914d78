"""HGCN (Cai et al. 2020): a sentence's categories and their polarities, by graphs of what occurs together."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from asqp.data.quads import POLARITIES
from asqp.model.tagging.inputs import Row
from asqp.model.tagging.network import Network

#: The authors' code compares the logit with this, and not the probability.
_LEAST_LOGIT = 0.5


class CategoryGraphs(Network):
    """A target is the numbers of each category of the sentence and of its polarity."""

    #: [1 + polarities, categories, categories]: the category graph, and then one for each polarity.
    graphs: Tensor

    def __init__(self, encoder: Any, categories: int) -> None:
        super().__init__(encoder)
        width = self.width
        self.register_buffer("graphs", torch.zeros(1 + len(POLARITIES), categories, categories))
        self.attention, self.presence = self.linear(width, categories), self.linear(width, categories)
        self.polarity = self.linear(width, len(POLARITIES))
        self.rounds = nn.ModuleList(_Round(self, graphs) for graphs in (len(POLARITIES), 1, len(POLARITIES)))

    def count(self, rows: Sequence[Row]) -> None:
        """Entry (i, j) is how often j, or j with the graph's polarity, occurs with i, over how often j does."""
        labels = self._labels(rows).permute(2, 0, 1)  # [polarities, rows, categories]
        present = labels.amax(0)
        together, diagonal = present.T @ torch.cat([present[None], labels]), present.sum(0) + 1
        together.diagonal(dim1=1, dim2=2).copy_(diagonal)
        self.graphs.copy_(together / diagonal)

    def losses(self, rows: Sequence[Row]) -> Tensor:
        (presence, polarities), labels = self._logits(rows), self._labels(rows)
        of_presence = functional.binary_cross_entropy_with_logits(presence, labels.amax(-1), reduction="none")
        return of_presence.sum(1) - (polarities.log_softmax(-1) * labels).sum((1, 2))

    def predict(self, rows: Sequence[Row]) -> list[Any]:
        presence, polarities = self._logits(rows)
        found = zip((presence >= _LEAST_LOGIT).tolist(), polarities.argmax(-1).tolist(), strict=True)
        return [[(n, polarity) for n, polarity in enumerate(best) if present[n]] for present, best in found]

    def label_probabilities(self, rows: Sequence[Row]) -> list[float]:
        """Each row's target has one label."""
        presence, polarities = self._logits(rows)
        return list((presence.sigmoid()[..., None] * polarities.softmax(-1) * self._labels(rows)).sum((1, 2)).tolist())

    def _labels(self, rows: Sequence[Row]) -> Tensor:
        """[rows, categories, polarities]: 1 for each that a sentence has."""
        labels = torch.zeros(len(rows), self.presence.out_features, len(POLARITIES))
        for n, row in enumerate(rows):
            for category, polarity in row.target:
                labels[n, category, polarity] = 1
        return labels.to(self.graphs.device)

    def _logits(self, rows: Sequence[Row]) -> tuple[Tensor, Tensor]:
        """[rows, categories] of presence, and [rows, categories, polarities]."""
        encoded = self.encode(rows)
        weights = self.attention(encoded.states).masked_fill(~encoded.mask[..., None], -torch.inf).softmax(1)
        categories = weights.mT @ encoded.states  # [rows, categories, width]
        sentiments = encoded.pooled[:, None].expand_as(categories)
        sentiments = self.rounds[0](categories, sentiments, self.graphs[1:])
        categories = self.rounds[1](categories, sentiments, self.graphs[:1])
        sentiments = self.rounds[2](categories, sentiments, self.graphs[1:])
        return (categories * self.presence.weight).sum(-1) + self.presence.bias, self.polarity(sentiments)


class _Round(nn.Module):
    """Merges each category's two states, spreads the result over each graph, and keeps the largest of those."""

    def __init__(self, network: Network, graphs: int) -> None:
        super().__init__()
        width = network.width
        self.merge, self.shared = network.linear(2 * width, width), network.linear(width, width)
        self.own, self.norm = nn.ModuleList(network.linear(width, width) for _ in range(graphs)), nn.LayerNorm(width)

    def forward(self, categories: Tensor, sentiments: Tensor, graphs: Tensor) -> Tensor:
        merged = self.merge(torch.cat([categories, sentiments], dim=-1)).tanh()
        spread = torch.stack([own(graph @ merged) for own, graph in zip(self.own, graphs, strict=True)])
        return self.norm(self.shared(functional.gelu(spread)).tanh().amax(0))
