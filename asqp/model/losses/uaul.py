"""Uncertainty-aware unlikelihood learning (Hu et al. 2023), which the Bi-SADA paper calls MUL."""

from typing import TYPE_CHECKING

from pydantic import Field

from asqp.config.options import Options as BaseOptions
from asqp.model.losses.loss import Loss
from asqp.registry import register

if TYPE_CHECKING:
    from torch import Tensor


@register("uaul")
class UncertaintyAwareUnlikelihood(Loss):
    """Each token is predicted from several dropout samples of its last state. A sample's wrong choice is a negative."""

    class Options(BaseOptions):
        samples: int = Field(5, ge=1, le=100)
        dropout: float = Field(0.4, ge=0, lt=1)
        #: With these limits, no exponential below overflows in fp32.
        scale: float = Field(10.0, gt=0, le=40)
        margin: float = Field(-0.6, ge=-1, le=1)

    is_static = True
    samples_states = True

    def sample(self, states: "Tensor") -> "Tensor":
        import torch

        copies = states.unsqueeze(-2).expand(*states.shape[:-1], self.options.samples, -1)
        return torch.native_dropout(copies.contiguous(), self.options.dropout, True)[0]

    def __call__(self, logits: "Tensor", labels: "Tensor") -> "Tensor":
        """`logits` are [tokens, samples, classes]."""
        scale, margin, logs = self.options.scale, self.options.margin, logits.log_softmax(-1)
        gold = logs.gather(2, labels[:, None, None].expand(-1, logs.shape[1], 1))[..., 0]  # [tokens, samples]
        top, chosen = logs.max(-1)
        negatives = ((scale * (top.exp() + margin)).exp() * (chosen != labels[:, None])).sum(1)
        unlikelihood = (negatives * (-scale * gold.exp()).exp().sum(1)).log1p()
        entropy = -(logs.exp() * logs.clamp(min=-1e4)).sum((1, 2))  # a barred class has the logarithm -inf
        return unlikelihood - gold.mean(1) + entropy
