"""The backbone of the engines `static` and `graphs`."""

from collections.abc import Sequence
from typing import Any

import torch

from asqp.model.backbone import Reading, T5Backbone
from asqp.model.batching import Item
from asqp.model.static.batch import pack, unpack, upload
from asqp.model.static.network import Network
from asqp.model.static.shapes import rounded_up, shape_of
from asqp.model.static.weights import Architecture, joined, weight_groups
from asqp.model.static.workspace import Workspace, WorkspaceCache

#: Padded sentence tokens in a decoding batch, over all its rows.
_DECODING_BUDGETS = {"cpu": 4096, "cuda": 32768}
LEAST_WIDTH = 32


class StaticT5Backbone(T5Backbone):
    """The model stays that of transformers, and holds the weights. `Trainer` and `decode` take static steps for it."""

    def __init__(
        self,
        model: Any,
        tokenizer: Any,
        device: torch.device,
        graphs: bool = False,
        workspaces: WorkspaceCache | None = None,
    ) -> None:
        super().__init__(model, tokenizer, device)
        self._graphs, self.workspaces = graphs, workspaces or WorkspaceCache()

    @property
    def engine(self) -> str:
        workspace = self.workspaces.current
        return "graphs" if self._graphs and workspace and workspace.graphs.enabled else "static"

    def engine_note(self) -> str | None:
        workspace = self.workspaces.current
        if workspace and workspace.graphs.refusal:
            return f"{workspace.graphs.refusal}, so runs go on without graphs."
        return None

    def workspace(self) -> Workspace:
        """One that holds the model's weights as they are now."""
        groups, dtype = weight_groups(self.model), torch.bfloat16 if self._bf16 else torch.float32
        workspace = self.workspaces.get(Architecture.of(self.model), groups, dtype, self._graphs)
        workspace.weights.load(groups)
        return workspace

    def read(self, sources: list[list[int]], targets: Sequence[Sequence[list[int]]]) -> Reading:
        """In fp32 and with no workspace, as order scoring needs it."""
        items = [Item(source, list(its), None) for source, its in zip(sources, targets, strict=True)]
        shape, real = shape_of(items), sum(len(target) for its in targets for target in its)
        batch = unpack(upload(pack(items, shape, self.start), self.device), shape)
        network = Network(Architecture.of(self.model), joined(weight_groups(self.model)), self.model.training)
        return Reading(network.read(batch)[:real], batch.source_of_token[:real], torch.arange(real, device=self.device))

    def decoding_load(self, rows: int, tokens: int) -> tuple[int, int]:
        """Rounded up, so that a full batch has a power of two of sentences and needs no padding."""
        return rounded_up(rows), rounded_up(tokens + 1, LEAST_WIDTH)

    def decoding_budget(self) -> int:
        return _DECODING_BUDGETS.get(self.device.type, _DECODING_BUDGETS["cpu"])
