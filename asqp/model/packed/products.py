"""The matrix products of linear layers, in fp32, by the library that is faster on this processor."""

from collections.abc import Callable
from functools import cache
from typing import Any

import torch
from torch import Tensor

Project = Callable[[Any, Tensor], Tensor]

#: What oneDNN chooses a weight's layout for.
_USUAL_ROWS = 64


@cache
def mkl_is_slow() -> bool:
    """torch multiplies with MKL, which on AMD processors with AVX-512 has under half the speed of oneDNN."""
    return (
        torch.backends.mkl.is_available()
        and hasattr(torch.ops.mkldnn, "_linear_pointwise")
        and torch.backends.cpu.get_cpu_capability() == "AVX512"
        and "AMD" in torch.cpu.get_capabilities().get("cpu_name", "")
    )


def _by_onednn(rows: Tensor) -> bool:
    return mkl_is_slow() and bool(torch.backends.mkldnn.enabled) and rows.dtype == torch.float32


def product(rows: Tensor, weight: Tensor) -> Tensor:
    """`rows @ weight.T`, for use where no gradient is recorded."""
    if not _by_onednn(rows):
        return rows @ weight.T
    return torch.ops.mkldnn._linear_pointwise(rows, weight, None, "none", [], "")


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, rows: Tensor, weight: Tensor) -> Tensor:
        context.save_for_backward(rows, weight)
        return product(rows, weight)

    @staticmethod
    def backward(context: Any, outer: Tensor) -> tuple[Tensor | None, Tensor | None]:
        (rows, weight), (of_rows, of_weight) = context.saved_tensors, context.needs_input_grad
        return product(outer, weight.T) if of_rows else None, product(outer.T, rows.T) if of_weight else None


def linear(states: Tensor, weight: Tensor) -> Tensor:
    if not _by_onednn(states) or states.dim() != 2:
        return torch.nn.functional.linear(states, weight)
    return _Linear.apply(states, weight) if torch.is_grad_enabled() else product(states, weight)


def project(layer: Any, states: Tensor) -> Tensor:
    """T5's linear layers have no bias. One with an adapter runs its own way."""
    return linear(states, layer.weight) if type(layer) is torch.nn.Linear else layer(states)


class LaidOut:
    """A `project` for many products with weights that stay as they are, such as the steps of one decoding.

    oneDNN copies a weight into its own layout for each product, which takes as long as multiplying a few rows by it.
    This keeps the copies.
    """

    def __init__(self) -> None:
        self._weights: dict[torch.nn.Linear, Tensor] = {}

    def __call__(self, layer: Any, states: Tensor) -> Tensor:
        if type(layer) is not torch.nn.Linear or not _by_onednn(states) or torch.is_grad_enabled():
            return project(layer, states)
        if layer not in self._weights:
            self._weights[layer] = torch.ops.mkldnn._reorder_linear_weight(layer.weight, _USUAL_ROWS)
        return product(states, self._weights[layer])
