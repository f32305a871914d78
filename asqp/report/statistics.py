"""Whether a difference between cells is more than the noise of seeds and of the test sample."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from statistics import fmean, variance

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtr, stdtrit

from asqp.digests import digest
from asqp.metrics.summary import FULL_COVERAGE

LEVEL = 0.05
RESAMPLES = 1000
Array = NDArray[np.float32]


@dataclass(frozen=True)
class Score:
    """One run's score, and what it would be on each resample of its `sentences` test sentences."""

    value: float
    resampled: Array | None = None
    sentences: int = 0


#: A cell's scores, by seed.
Seeds = Mapping[int, Score]


@dataclass(frozen=True)
class Difference:
    mean: float
    seeds: int
    #: The 95% interval and the two-sided p-value. They need two seeds, and the counts of each sentence.
    low: float | None = None
    high: float | None = None
    p: float | None = None


def resample(counts: Sequence[Sequence[int]], test_set: str) -> dict[str, Array]:
    """`test_f1`, and with an attack `adv_f1` and `gap`, on each resample. `counts` is from `sentence_counts`.

    All runs on a test set see the same resamples, so that their differences are paired by sentence.
    """
    hits, predicted, gold, *attacked = np.array(counts, dtype=np.float32)
    columns = [hits, predicted + gold]
    if attacked:
        covered = attacked[3] > 0
        compared = covered | (100 * covered.mean() >= FULL_COVERAGE)
        columns += [attacked[0], attacked[1] + attacked[2], hits * compared, (predicted + gold) * compared]
    sums = np.stack(columns) @ _weights(test_set, len(hits))
    test, *others = np.where(sums[1::2] > 0, 200 * sums[::2] / np.maximum(sums[1::2], 1), np.float32(100))
    return {"test_f1": test} | ({"adv_f1": others[0], "gap": others[1] - others[0]} if others else {})


@lru_cache(maxsize=8)
def _weights(test_set: str, sentences: int) -> Array:
    """(sentences, resamples): how often each sentence is drawn."""
    random = np.random.default_rng(int(digest([test_set, sentences]), 16))
    weights = np.empty((RESAMPLES, sentences), np.float32)
    for row in weights:
        row[:] = np.bincount(random.integers(sentences, size=sentences), minlength=sentences)
    return weights.T


def difference(pairs: Sequence[tuple[Seeds, Seeds]]) -> Difference | None:
    """The mean of first minus second over pairs of cells, on the seeds that all of them have.

    Its variance is that over seeds plus that over resamples, with Satterthwaite's degrees of freedom.
    """
    if not (seeds := sorted(set.intersection(*(set(cell) for pair in pairs for cell in pair)))):
        return None
    by_seed = [fmean(ours[seed].value - theirs[seed].value for ours, theirs in pairs) for seed in seeds]
    mean, count = fmean(by_seed), len(seeds)
    if count < 2:
        return Difference(mean, count)
    resampled = np.zeros(RESAMPLES)
    scores = [(ours[seed], theirs[seed]) for ours, theirs in pairs for seed in seeds]
    for one, other in scores:
        if one.resampled is None or other.resampled is None or min(one.sentences, other.sentences) < 2:
            return Difference(mean, count)
        resampled += one.resampled - other.resampled
    of_seeds, of_sentences = variance(by_seed) / count, float(np.var(resampled / len(scores), ddof=1))
    if (total := of_seeds + of_sentences) < 1e-12:  # the same counts for every seed and sentence
        return Difference(mean, count, mean, mean, float(abs(mean) < 1e-9))
    sentences = min(score.sentences for pair in scores for score in pair)
    freedom = total**2 / (of_seeds**2 / (count - 1) + of_sentences**2 / (sentences - 1))
    margin = float(stdtrit(freedom, 1 - LEVEL / 2)) * total**0.5
    return Difference(mean, count, mean - margin, mean + margin, 2 * float(stdtr(freedom, -abs(mean) / total**0.5)))


def holm(p_values: Sequence[float | None]) -> list[float | None]:
    """Holm's adjusted p-values. `None` is no test, and is not counted."""
    ranked = sorted((p, index) for index, p in enumerate(p_values) if p is not None)
    adjusted: list[float | None] = [None] * len(p_values)
    highest = 0.0
    for rank, (p, index) in enumerate(ranked):
        adjusted[index] = highest = min(1.0, max(highest, (len(ranked) - rank) * p))
    return adjusted
