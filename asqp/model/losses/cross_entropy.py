"""The loss of both papers."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from asqp.model.losses.loss import Loss
from asqp.registry import register

if TYPE_CHECKING:
    from torch import Tensor

    from asqp.model.backbone import Backbone
    from asqp.model.batching import Item


@register("cross-entropy")
class CrossEntropy(Loss):
    is_static = True

    def __call__(self, logits: "Tensor", labels: "Tensor") -> "Tensor":
        return -logits.log_softmax(-1).gather(1, labels[:, None])[:, 0]

    def summed(self, backbone: "Backbone", items: Sequence["Item"]) -> "Tensor":
        """The same sum, without holding a row of logits for each token."""
        from asqp.model.train import summed_loss

        return summed_loss(backbone, items)
