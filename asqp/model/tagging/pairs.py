"""The network of Extract-Classify that gives pairs of terms their categories and polarities."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from asqp.model.tagging.inputs import Row
from asqp.model.tagging.network import Network


class PairClassifier(Network):
    """A row is a sentence with all its pairs, so it is encoded once. A target has the labels of each pair."""

    def __init__(self, encoder: Any, labels: int) -> None:
        super().__init__(encoder)
        self.scores = self.linear(2 * self.width, labels)

    def losses(self, rows: Sequence[Row]) -> Tensor:
        labels = range(self.scores.out_features)
        gold = self.tensor([[float(n in row.target[pair]) for n in labels] for row in rows for pair in row.pairs])
        losses = functional.binary_cross_entropy_with_logits(self._logits(rows), gold, reduction="none").mean(1)
        return torch.stack([own.sum() for own in losses.split([len(row.pairs) for row in rows])])

    def predict(self, rows: Sequence[Row]) -> list[Any]:
        holds = iter((self._logits(rows) > 0).tolist())
        return [{pair: [n for n, yes in enumerate(next(holds)) if yes] for pair in row.pairs} for row in rows]

    def label_probabilities(self, rows: Sequence[Row]) -> list[float]:
        """Each row has one pair, and the number of one label as its target."""
        return [own[row.target] for row, own in zip(rows, self._logits(rows).sigmoid().tolist(), strict=True)]

    def _logits(self, rows: Sequence[Row]) -> Tensor:
        """[pairs, labels]. A term is the mean of its tokens. The first token is the implicit aspect, and the last the
        implicit opinion."""
        states, terms = self.encode(rows).states, []
        positions = torch.arange(states.shape[1], device=states.device)
        for row, own in zip(rows, states, strict=True):
            last = len(row.source), len(row.source) + 1
            spans = 1 + self.tensor([[aspect or (-1, 0), opinion or last] for aspect, opinion in row.pairs])
            inside = (spans[..., :1] <= positions) & (positions < spans[..., 1:])
            terms.append(((inside / inside.sum(-1, keepdim=True)) @ own).flatten(1))
        return self.scores(torch.cat(terms))
