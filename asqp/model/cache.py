"""Keeping the last model that was read, so that the next run on it starts from a copy."""

import copy
from pathlib import Path
from typing import Any

import torch

from asqp.model.backbone import Backbone, has_bf16
from asqp.model.load import backbone_of, prepared_device, read_model
from asqp.model.memory import release
from asqp.model.static.backbone import StaticT5Backbone
from asqp.model.static.workspace import WorkspaceCache


class ModelCache:
    """A model that is trained waits on the CPU. One that stays `frozen` waits on its device, and lends its weights.

    The static engine's workspace and graphs wait here too, so a backbone is done with once the next is taken.
    """

    def __init__(self) -> None:
        self._key: object = None
        self._model: Any = None
        self._tokenizer: Any = None
        self._workspaces = WorkspaceCache()
        #: Whether the last backbone was one of the static engine, with a workspace.
        self.is_static = False

    def backbone(self, name: str, dropout: float | None, device: str, frozen: bool, engine: str = "auto") -> Backbone:
        """Equal to what `load` gives."""
        place, self.is_static = prepared_device(device), False
        if (key := (name, dropout, device, frozen, _stamps(Path(name)))) != self._key:
            self.clear()
            model, self._tokenizer = read_model(name, dropout, frozen and has_bf16(place))
            self._model, self._key = model.to(place) if frozen else model, key
        # `Backbone.define_token` writes to these even in a frozen model.
        tables = {self._model.get_input_embeddings().weight, self._model.get_output_embeddings().weight}
        weights = {
            id(weight): torch.nn.Parameter(
                weight.detach().to(place, copy=not frozen or weight in tables), weight.requires_grad
            )
            for weight in self._model.parameters()
        }
        backbone = backbone_of(copy.deepcopy(self._model, weights), self._tokenizer, place, engine, self._workspaces)
        self.is_static = isinstance(backbone, StaticT5Backbone)
        return backbone

    def clear(self) -> None:
        if self._model is not None:
            self._key = self._model = self._tokenizer = self._workspaces.current = None
            release()


def _stamps(folder: Path) -> list[tuple[str, int]]:
    """So that a folder which was saved again is read again."""
    return sorted((path.name, path.stat().st_mtime_ns) for path in folder.glob("*")) if folder.is_absolute() else []
