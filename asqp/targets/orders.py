"""The 24 orders of a quad's elements, and the strategies that choose among them."""

from collections.abc import Mapping, Sequence
from itertools import permutations
from statistics import fmean
from typing import NamedTuple

from asqp.digests import shuffled

ORDERS = tuple("-".join(order) for order in permutations(("ac", "at", "ot", "sp")))
BASELINES = ("paraphrase", "gas")
SCORED_STRATEGIES = ("dlo", "ilo", "dlo-max", "ilo-max")
STRATEGIES = (*SCORED_STRATEGIES, "dlo-random", "ilo-random")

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


def choose_orders(
    strategy: str, top_k: int, seed: int, sentences: int, entropies: Sequence[Entropies] = ()
) -> list[tuple[str, ...]]:
    """The orders that each of `sentences` training sentences is written in.

    `ilo` and `ilo-max` need the entropies of every sentence. `dlo` and `dlo-max` rank the mean of those given.
    """
    if strategy not in STRATEGIES:
        return [(strategy,)] * sentences
    if strategy == "dlo-random":
        return [tuple(shuffled(ORDERS, "orders", seed)[:top_k])] * sentences
    if strategy == "ilo-random":
        return [tuple(shuffled(ORDERS, "orders", seed, index)[:top_k]) for index in range(sentences)]

    def best(scores: Entropies) -> tuple[str, ...]:
        return tuple(sorted(ORDERS, key=scores.__getitem__, reverse=strategy.endswith("-max"))[:top_k])

    if strategy.startswith("dlo"):
        return [best(mean_entropies(entropies))] * sentences
    return [best(scores) for scores in entropies]
