"""A loss."""

from pydantic import Field

import asqp


@asqp.register("smoothing")
class LabelSmoothing(asqp.Loss):
    """Cross-entropy against labels that give a little of their weight to the other tokens."""

    class Options(asqp.Options):
        epsilon: float = Field(0.1, ge=0, lt=1)

    def __call__(self, logits, labels):
        logs = logits.log_softmax(-1)  # [tokens, classes]
        right = logs.gather(1, labels[:, None])[:, 0]
        possible = logits.isfinite()  # `recipe: fast` bars most classes with -inf
        average = logs.masked_fill(~possible, 0).sum(-1) / possible.sum(-1)
        return -(1 - self.options.epsilon) * right - self.options.epsilon * average
