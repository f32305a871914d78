"""The forward and backward pass of a static update."""

from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor

from asqp.model.batching import Item
from asqp.model.losses.loss import Loss
from asqp.model.static.backbone import StaticT5Backbone
from asqp.model.static.batch import pack, staged, unpack
from asqp.model.static.graphs import generator_of
from asqp.model.static.network import Network
from asqp.model.static.shapes import Shape, shape_for
from asqp.model.static.weights import copy_all, weight_groups


class StaticUpdate:
    """Leaves a batch's gradients on the model's own weights, for any optimiser.

    The optimiser's few operators stay outside the graphs. So a graph changes no weight, knows no learning rate, and
    serves every run of its shape.
    """

    def __init__(self, backbone: StaticT5Backbone, recompute: bool = False, loss: Loss | None = None) -> None:
        """The frozen weights are read now, and the trained ones for each batch. The default loss is cross-entropy."""
        self._loss, self._loss_key = loss, loss and (type(loss), loss.options)
        self._start, self._recompute, self._workspace = backbone.start, recompute, backbone.workspace()
        groups, gradients = weight_groups(backbone.model), self._workspace.gradients
        self._trained = {name: groups[name] for name in self._workspace.trained}
        self._gradients = list(gradients.tensors.values())
        self._pairs = [
            pair for name, group in self._trained.items() for pair in zip(group, gradients.views[name], strict=True)
        ]

    def gradients(self, parts: Sequence[Sequence[Item]], shapes: Sequence[Shape], seed: int) -> Tensor:
        """Gives the mean loss of the parts' target tokens, still on the device. `seed` is that of dropout."""
        loss = self._workspace.within_memory(partial(self._accumulate, parts, shapes, seed))
        for weight, gradient in self._pairs:
            weight.grad = gradient
        return loss

    def _accumulate(self, parts: Sequence[Sequence[Item]], shapes: Sequence[Shape], seed: int) -> Tensor:
        workspace = self._workspace
        generator_of(workspace.device).manual_seed(seed)
        workspace.weights.load(self._trained)
        tokens = sum(len(target) for part in parts for item in part for target in item.targets)
        loss = workspace.buffer("loss", [1], torch.float32)
        results = [loss, *self._gradients]
        for n, part in enumerate(parts):
            shape = shape_for(part, shapes)
            packed = staged(pack(part, shape, self._start, tokens), workspace.device)
            inputs = workspace.buffer("batch", packed.shape, packed.dtype).copy_(packed, non_blocking=True)
            step = partial(self._pass, inputs, shape, results, adds=n > 0)
            if self._recompute:  # it saves the generator's state, which a capture forbids
                step()
            else:
                workspace.graphs.run((shape, n > 0, inputs.data_ptr(), loss.data_ptr(), self._loss_key), step, results)
        return loss.clone()

    def _pass(self, inputs: Tensor, shape: Shape, results: list[Tensor], adds: bool) -> None:
        """It touches nothing outside the workspace. A batch's first part overwrites `results`, and the others add."""
        weights = self._workspace.weights.tensors
        leaves = {name: weights[name].detach().requires_grad_() for name in self._trained}
        network = Network(self._workspace.architecture, weights | leaves, training=True, recompute=self._recompute)
        loss = network.loss(unpack(inputs, shape), self._loss)
        found = [loss.detach()[None], *torch.autograd.grad(loss, list(leaves.values()))]
        if adds:
            torch._foreach_add_(results, found)
        else:
            copy_all(results, found)
