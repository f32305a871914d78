"""The output layer and the cross-entropy in one step, which never holds all logits or a second copy of them."""

from typing import Any

import torch
from torch import Tensor

from asqp.model.packed.products import product

_ROWS = 768


class OutputLoss(torch.autograd.Function):
    """Summed over the rows. The gradients are found with the loss, a few rows at a time."""

    @staticmethod
    def forward(context: Any, states: Tensor, weight: Tensor, tokens: Tensor) -> Tensor:
        loss, of_states, of_weight = states.new_zeros(()), [], None
        pieces = -(-len(states) // _ROWS)
        for rows, gold in zip(states.tensor_split(pieces), tokens.tensor_split(pieces), strict=True):
            scores, at = product(rows, weight), (torch.arange(len(gold)), gold)
            loss -= torch.log_softmax(scores, -1, out=scores)[at].sum()
            scores.exp_()[at] -= 1  # now the gradient of the logits
            of_states.append(product(scores, weight.T))
            if context.needs_input_grad[1]:
                more = product(scores.T, rows.T)
                of_weight = more if of_weight is None else of_weight.add_(more)
        context.save_for_backward(torch.cat(of_states), of_weight)
        return loss

    @staticmethod
    def backward(context: Any, outer: Tensor) -> tuple[Tensor, Tensor | None, None]:
        of_states, of_weight = context.saved_tensors
        return of_states * outer, None if of_weight is None else of_weight.mul_(outer), None
