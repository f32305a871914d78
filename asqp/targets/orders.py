"""The 24 orders of a quad's elements, and what a strategy that chooses among them is."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import permutations
from statistics import fmean
from typing import ClassVar, Literal, NamedTuple

from asqp.data.quads import Example
from asqp.errors import InputError, WrongResult, quoted
from asqp.registry import ORDER_STRATEGIES, Component

ORDERS = tuple("-".join(order) for order in permutations(("ac", "at", "ot", "sp")))
BASELINES = ("paraphrase", "gas")
_FIXED = frozenset((*ORDERS, *BASELINES))

Entropies = Mapping[str, float]


class OrderScores(NamedTuple):
    """For one sentence and each of `ORDERS`: the target's entropy in nats, summed, and its number of tokens."""

    sums: list[float]
    lengths: list[int]

    def entropies(self, how: str = "mean") -> dict[str, float]:
        rows = zip(ORDERS, self.sums, self.lengths, strict=True)
        return {order: total / length if how == "mean" else total for order, total, length in rows}


def mean_entropies(entropies: Sequence[Entropies]) -> dict[str, float]:
    """Each order's mean over sentences, lowest first."""
    means = {order: fmean(sentence[order] for sentence in entropies) for order in ORDERS}
    return dict(sorted(means.items(), key=lambda item: item[1]))


def by_frequency(orders: Iterable[Sequence[str]]) -> dict[str, int]:
    """How many training sentences each order has, the most first."""
    return dict(Counter(order for chosen in orders for order in chosen).most_common())


def is_strategy(order: str) -> bool:
    """Whether a value of the setting `order` names a strategy, and not one order or a baseline."""
    return order not in _FIXED


class OrderStrategy(Component):
    """Chooses the orders in which each training sentence is written. It has `self.top_k` and `self.seed`."""

    registry = ORDER_STRATEGIES
    #: Whose entropies `choose` is given: nobody's, those of the `originals` without their rewrites, or `all`.
    scores: ClassVar[Literal["originals", "all"] | None] = None
    #: Whether sentences may get different orders. A template without markers cannot tell those apart.
    per_sentence: ClassVar[bool] = True
    top_k: int
    seed: int

    @abstractmethod
    def choose(self, examples: Sequence[Example], entropies: Sequence[Entropies]) -> Sequence[Sequence[str]]:
        """For each example, `top_k` different orders such as `at-ot-ac-sp`. An entry of `entropies` has all 24."""

    @classmethod
    def check(cls, name: str) -> None:
        if not is_strategy(name):
            raise InputError(f"{quoted(name)} is a built-in order. Give your strategy another name.")
        if cls.scores not in (None, "originals", "all"):
            raise InputError(f'{name} has scores = {quoted(cls.scores)}. Write None, "originals" or "all".')

    def checked_choice(self, examples: Sequence[Example], entropies: Sequence[Entropies]) -> list[tuple[str, ...]]:
        chosen, name = list(self.choose(examples, entropies)), type(self).__name__
        if len(chosen) != len(examples):
            raise WrongResult(f"{name}.choose gave {len(chosen)} lists of orders for {len(examples)} examples.")
        for orders in chosen:
            if len(orders) != self.top_k or len(set(orders).intersection(ORDERS)) != self.top_k:
                raise WrongResult(
                    f"{name}.choose gave {quoted(orders)}. Give {self.top_k} different ones of asqp.ORDERS."
                )
        return list(map(tuple, chosen))


def choose_orders(
    strategy: str, top_k: int, seed: int, sentences: int, entropies: Sequence[Entropies] = ()
) -> list[tuple[str, ...]]:
    """The orders that each of so many sentences is written in, for a strategy that does not read the sentences."""
    if not is_strategy(strategy):
        return [(strategy,)] * sentences
    chooser: OrderStrategy = ORDER_STRATEGIES[strategy].create(top_k=top_k, seed=seed)
    return chooser.checked_choice([Example("")] * sentences, entropies)
