"""The device memory that static steps read and write. It outlives a run, and so do the graphs that point into it."""

import math
import threading
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TypeVar

import torch
from torch import Tensor

from asqp.model.memory import fits
from asqp.model.static.graphs import Graphs
from asqp.model.static.weights import Architecture, Groups, JoinedTensors

R = TypeVar("R")

#: A buffer that has to grow moves, and the graphs on it are of no more use. So even the smallest has these bytes.
_LEAST_BYTES = 2**21
#: The most that buffers hold while they are not in use.
_KEPT_BYTES = 2**31


class Workspace:
    """For all models of one architecture, with the same weights trained. Steps read a copy of a model's weights."""

    def __init__(self, architecture: Architecture, groups: Groups, dtype: torch.dtype, graphs: bool) -> None:
        self.architecture, self.device = architecture, groups["embedding"][0].device
        self.signature = self.signature_of(architecture, groups, dtype, graphs)
        self.weights = JoinedTensors(groups, dtype)
        self.trained = [name for name, group in groups.items() if group[0].requires_grad]
        self.graphs = Graphs(self.device, graphs)
        self._buffers: dict[str, Tensor] = {}

    @staticmethod
    def signature_of(architecture: Architecture, groups: Groups, dtype: torch.dtype, graphs: bool) -> object:
        """It is equal for models that can use one workspace in turn."""
        tensors = [(name, group[0].shape, group[0].device, group[0].requires_grad) for name, group in groups.items()]
        return architecture, tensors, dtype, graphs

    @cached_property
    def gradients(self) -> JoinedTensors:
        """Of the trained weights, in fp32."""
        return JoinedTensors({name: list(self.weights.views[name]) for name in self.trained}, torch.float32)

    def buffer(self, name: str, shape: Sequence[int], dtype: torch.dtype) -> Tensor:
        """A tensor in the memory that this name had before, if that is large enough. Its values are left as found."""
        size = math.prod(shape) * dtype.itemsize
        if name not in self._buffers or len(self._buffers[name]) < size:
            self._buffers.pop(name, None)  # so that its memory can be part of the new one
            self._buffers[name] = torch.empty(max(size, _LEAST_BYTES), dtype=torch.uint8, device=self.device)
        return self._buffers[name][:size].view(dtype).view(*shape)

    def trim(self, most_bytes: int = _KEPT_BYTES) -> None:
        """Lets go of the largest buffers. A tensor that `buffer` gave stays valid for as long as it is held."""
        while sum(map(len, self._buffers.values())) > most_bytes:
            del self._buffers[max(self._buffers, key=lambda name: len(self._buffers[name]))]

    def within_memory(self, work: Callable[[], R]) -> R:
        """What `work` gives. If memory runs out, it starts again without all that is only kept for speed."""
        if (result := fits(work, can_shrink=True)) is not None:
            return result
        self.trim(0)
        try:
            with self.graphs.making_room():
                return work()
        finally:
            self.trim(0)


class WorkspaceCache:
    """Holds the workspace that was used last. Backbones that share a cache must take turns."""

    def __init__(self) -> None:
        self.current: Workspace | None = None
        #: Held while decoding, which a program may ask of one model from several threads.
        self.lock = threading.Lock()

    def get(self, architecture: Architecture, groups: Groups, dtype: torch.dtype, graphs: bool) -> Workspace:
        if not self.current or self.current.signature != Workspace.signature_of(architecture, groups, dtype, graphs):
            self.current = None  # frees its memory first
            self.current = Workspace(architecture, groups, dtype, graphs)
        return self.current
