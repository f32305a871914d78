"""Dataset-level order (Hu et al. 2022): all sentences are written in the same orders."""

from collections.abc import Sequence

from asqp.data.quads import Example
from asqp.digests import shuffled
from asqp.registry import register
from asqp.targets.orders import ORDERS, Entropies, OrderStrategy, mean_entropies


@register("dlo")
class DatasetLevel(OrderStrategy):
    """The orders with the lowest mean entropy."""

    scores = "originals"
    per_sentence = False
    highest_first = False

    def choose(self, examples: Sequence[Example], entropies: Sequence[Entropies]) -> list[Sequence[str]]:
        ranked = sorted(ORDERS, key=mean_entropies(entropies).__getitem__, reverse=self.highest_first)
        return [ranked[: self.top_k]] * len(examples)


@register("dlo-max")
class DatasetLevelMax(DatasetLevel):
    highest_first = True


@register("dlo-random")
class DatasetLevelRandom(OrderStrategy):
    per_sentence = False

    def choose(self, examples: Sequence[Example], entropies: Sequence[Entropies]) -> list[Sequence[str]]:
        return [shuffled(ORDERS, "orders", self.seed)[: self.top_k]] * len(examples)
