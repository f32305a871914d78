"""Instance-level order (Hu et al. 2022): each sentence is written in orders of its own."""

from collections.abc import Sequence

from asqp.data.quads import Example
from asqp.digests import shuffled
from asqp.registry import register
from asqp.targets.orders import ORDERS, Entropies, OrderStrategy


@register("ilo")
class InstanceLevel(OrderStrategy):
    """The orders with the lowest entropy for the sentence."""

    scores = "all"
    highest_first = False

    def choose(self, examples: Sequence[Example], entropies: Sequence[Entropies]) -> list[Sequence[str]]:
        return [sorted(ORDERS, key=own.__getitem__, reverse=self.highest_first)[: self.top_k] for own in entropies]


@register("ilo-max")
class InstanceLevelMax(InstanceLevel):
    highest_first = True


@register("ilo-random")
class InstanceLevelRandom(OrderStrategy):
    def choose(self, examples: Sequence[Example], entropies: Sequence[Entropies]) -> list[Sequence[str]]:
        return [shuffled(ORDERS, "orders", self.seed, index)[: self.top_k] for index in range(len(examples))]
