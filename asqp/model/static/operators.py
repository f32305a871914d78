"""The fused operators that the static layers are made of.

On a CPU torch has no fused kernel for the norm, or for attention in training, and spells each out in 20 to 30
operators. Shorter forms stand in there.
"""

from functools import cache
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional


def has_fused_kernels(device: torch.device) -> bool:
    return device.type != "cpu"


def dropout(states: Tensor, rate: float) -> Tensor:
    return torch.native_dropout(states, rate, True)[0] if rate else states


def rms_norm(states: Tensor, weight: Tensor, epsilon: float) -> Tensor:
    """Of [tokens, width], in fp32."""
    if has_fused_kernels(states.device):
        return functional.rms_norm(states, weight.shape, weight, epsilon)
    return _RmsNorm.apply(states, weight, epsilon)


def attention(queries: Tensor, keys: Tensor, values: Tensor, bias: Tensor, rate: float) -> Tensor:
    """Takes [rows, width, heads, size] and gives [rows * width, heads * size]. T5 does not scale its scores.

    `bias` is [rows, heads, queries, keys].
    """
    (rows, width, heads, size), by_head = queries.shape, [part.transpose(1, 2) for part in (queries, keys, values)]
    if has_fused_kernels(queries.device) or not (rate or bias.requires_grad):
        mixed = functional.scaled_dot_product_attention(by_head[0], by_head[1], by_head[2], bias, rate, scale=1.0)
    else:
        queries, keys, values = (part.contiguous().flatten(0, 1) for part in by_head)
        weights = torch.baddbmm(bias.flatten(0, 1), queries, keys.mT).softmax(-1)
        mixed = torch.bmm(dropout(weights, rate), values).view(rows, heads, width, size)
    return mixed.transpose(1, 2).contiguous().view(rows * width, heads * size)


def move(states: Tensor, index: Tensor, inverse: Tensor) -> Tensor:
    """`states[index]`, whose gradient is gathered by `inverse`. torch would clear a tensor and add into it."""
    return _Move.apply(states, index, inverse) if states.requires_grad else states.index_select(0, index)


class _Move(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, states: Tensor, index: Tensor, inverse: Tensor) -> Tensor:
        context.save_for_backward(inverse)
        return states.index_select(0, index)

    @staticmethod
    def backward(context: Any, outer: Tensor) -> tuple[Tensor, None, None]:
        return outer.index_select(0, *context.saved_tensors), None, None


class _RmsNorm(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, states: Tensor, weight: Tensor, epsilon: float) -> Tensor:
        length = torch.linalg.vector_norm(states, dim=1, keepdim=True)
        scale = torch.addcmul(_constant(epsilon, 1), length, length, value=1 / len(weight)).rsqrt_()
        context.save_for_backward(states, weight, scale)
        return (states * scale).mul_(weight)

    @staticmethod
    def backward(context: Any, outer: Tensor) -> tuple[Tensor, Tensor | None, None]:
        """This is the fused gradient of a layer norm whose mean is zero, with the term for that mean added back."""
        states, weight, scale = context.saved_tensors
        wanted = [True, context.needs_input_grad[1], False]
        of_states, of_weight, _ = torch.ops.aten.native_layer_norm_backward(
            outer, states, weight.shape, _constant(0.0, len(scale)), scale, weight, None, wanted
        )
        return of_states.addcmul_(scale, torch.mv(outer, weight)[:, None], value=1 / len(weight)), of_weight, None


@cache
def _constant(value: float, rows: int) -> Tensor:
    return torch.full((rows, 1), value)
