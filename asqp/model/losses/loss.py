"""What the setting `loss` names."""

from abc import abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from asqp.errors import WrongResult
from asqp.registry import LOSSES, Component

if TYPE_CHECKING:
    from torch import Tensor

    from asqp.model.backbone import Backbone
    from asqp.model.batching import Item


class Loss(Component):
    """What the method `generate` minimises. Training takes the mean over the target tokens of a batch."""

    registry = LOSSES
    #: Whether the static engine can compute it: none of its operators waits for a value or takes its shape from one.
    is_static: ClassVar[bool] = False
    #: Whether `sample` takes the place of the model's last dropout. The logits are then [tokens, samples, classes].
    samples_states: ClassVar[bool] = False

    @abstractmethod
    def __call__(self, logits: "Tensor", labels: "Tensor") -> "Tensor":
        """The loss [tokens] of each target token, from `logits` [tokens, classes] and the right classes [tokens].

        There is no padding. Under `recipe: fast`, a class that the token's sentence cannot have has the logit -inf.
        """

    def sample(self, states: "Tensor") -> "Tensor":
        """[..., samples, width] from the states [..., width] that the output layer would read."""
        raise NotImplementedError

    def summed(self, backbone: "Backbone", items: Sequence["Item"]) -> "Tensor":
        """Over all target tokens of the items."""
        import torch

        from asqp.model.vocabulary import Vocabulary

        inputs = [item.source for item in items], [item.targets for item in items]
        reading = backbone.read_samples(*inputs, self.sample) if self.samples_states else backbone.read(*inputs)
        tokens = torch.tensor([t for item in items for target in item.targets for t in target], device=backbone.device)
        vocabulary = Vocabulary(backbone, [item.vocabulary for item in items])
        logits = vocabulary.logits(reading.states, reading.sentences).index_select(0, reading.places)
        losses = self(logits, vocabulary.columns(tokens))
        if (shape := getattr(losses, "shape", None)) != tokens.shape:
            code = type(self).__call__.__code__
            raise WrongResult(
                f"{type(self).__name__} gave {type(losses).__name__ if shape is None else f'the shape {list(shape)}'} "
                f'for {len(tokens)} tokens. Return a tensor with one loss for each token, as reduction="none" does.'
                f" (at {Path(code.co_filename).name}:{code.co_firstlineno})"
            )
        return losses.sum()
