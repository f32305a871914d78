"""An encoder with a head."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from asqp.model.backbone import has_bf16
from asqp.model.batching import within_budget
from asqp.model.memory import in_halves
from asqp.model.tagging.inputs import Row

#: Padded tokens in one pass.
TOKEN_BUDGET = 4096
DROPOUT = 0.1


class Encoded(NamedTuple):
    #: [rows, tokens, width], and [rows, width] for each input as a whole. Both are in fp32, after dropout.
    states: Tensor
    pooled: Tensor
    #: [rows, tokens]: the real tokens, and of those the sentence's with one special token on each side.
    mask: Tensor
    tagged: Tensor


class Network(nn.Module, ABC):
    def __init__(self, encoder: Any) -> None:
        super().__init__()
        self.encoder, self.dropout = encoder, nn.Dropout(DROPOUT)
        self.width: int = encoder.config.hidden_size

    @abstractmethod
    def losses(self, rows: Sequence[Row]) -> Tensor:
        """One for each row."""

    @abstractmethod
    def predict(self, rows: Sequence[Row]) -> list[Any]:
        """For each row, a value of the kind of its target."""

    def label_probabilities(self, rows: Sequence[Row]) -> list[float]:
        """Of a network that decides on categories and polarities: for each row, that of the one that it asks about."""
        raise NotImplementedError

    def count(self, rows: Sequence[Row]) -> None:
        """Takes what it needs from all training rows, before the first update."""

    @torch.inference_mode()
    def predict_all(self, rows: Sequence[Row], by: Callable[[Sequence[Row]], list[Any]] | None = None) -> list[Any]:
        """As `predict`, or as another of its methods, in batches of like length."""
        self.eval()
        work = by or self.predict
        by_length, found = sorted(range(len(rows)), key=lambda n: rows[n].length), dict[int, Any]()
        for batch in within_budget(by_length, lambda n: (1, rows[n].length), TOKEN_BUDGET):
            found.update(zip(batch, in_halves(lambda part: work([rows[n] for n in part]), batch), strict=True))
        return [found[n] for n in range(len(rows))]

    def encode(self, rows: Sequence[Row]) -> Encoded:
        config, width = self.encoder.config, max(row.length for row in rows)
        ids = self.padded([[row.frame.first, *row.source, *row.frame.after] for row in rows], config.pad_token_id or 0)
        positions = torch.arange(width, device=ids.device)
        mask = positions < self.tensor([row.length for row in rows])[:, None]
        inputs = {"input_ids": ids, "attention_mask": mask}
        if getattr(config, "type_vocab_size", 0) > 1:
            inputs["token_type_ids"] = self.padded(
                [[0] * (1 + len(row.source)) + [*row.frame.segments] for row in rows]
            )
        with self._precision():
            output = self.encoder(**inputs)
        states = output.last_hidden_state.float()
        pooled = states[:, 0] if getattr(output, "pooler_output", None) is None else output.pooler_output.float()
        tagged = positions < self.tensor([len(row.source) + 2 for row in rows])[:, None]
        return Encoded(self.dropout(states), self.dropout(pooled), mask, tagged)

    def linear(self, inputs: int, outputs: int) -> nn.Linear:
        """A new layer that starts as BERT's own did."""
        layer = nn.Linear(inputs, outputs)
        nn.init.normal_(layer.weight, std=0.02)
        nn.init.zeros_(layer.bias)
        return layer

    def tensor(self, values: Any) -> Tensor:
        return torch.tensor(values, device=self.encoder.device)

    def padded(self, rows: Sequence[Sequence[int]], padding: int = 0, width: int = 0) -> Tensor:
        width = max(width, *map(len, rows))
        return self.tensor([[*row, *[padding] * (width - len(row))] for row in rows])

    def _precision(self) -> AbstractContextManager[Any]:
        device = self.encoder.device
        return torch.autocast(device.type, torch.bfloat16, enabled=has_bf16(device))
