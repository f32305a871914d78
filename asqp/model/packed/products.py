"""The matrix products of linear layers, by the library that is faster on this processor."""

import os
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


@cache
def multiplies_bf16() -> bool:
    """Whether the processor has instructions for it. Without them bf16 is many times slower than fp32."""
    return any(torch.cpu.get_capabilities().get(name) for name in ("avx512_bf16", "amx_bf16"))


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
    """In fp32, unless the user has asked to train in bf16. Order scoring and decoding record no gradients."""
    if torch.is_grad_enabled() and os.environ.get("ASQP_CPU_BF16") == "1" and multiplies_bf16():
        return torch.nn.functional.linear(states.bfloat16(), weight.bfloat16()).float()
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
