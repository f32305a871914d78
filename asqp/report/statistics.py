"""Whether a difference between cells is more than the noise of seeds and of the test sample."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from statistics import fmean, variance

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import brentq
from scipy.special import stdtrit

from asqp.digests import digest
from asqp.metrics.summary import FULL_COVERAGE

LEVEL = 0.05
RESAMPLES = 1000
#: Two scores in percent differ by no more, so no interval reaches further.
_WIDEST = 100.0
#: A smaller p-value is given as this.
_LEAST_P = 1e-30
Array = NDArray[np.float32]


@dataclass(frozen=True)
class Score:
    """One run's score, and what it would be on each resample of its `sentences` test sentences."""

    value: float
    resampled: Array | None = None
    sentences: int = 0
    #: Under cross-validation: the score of each fold, and the size of a fold's test set over that of its training set.
    folds: Sequence[float] = ()
    test_over_train: float = 0.0


#: A cell's scores, by seed.
Seeds = Mapping[int, Score]


@dataclass(frozen=True)
class Difference:
    mean: float
    seeds: int
    #: The 95% interval and the two-sided p-value. They need two seeds or folds, and the counts of each sentence.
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

    The margin is Banerjee's for a sum of two variances, that over seeds and that over test sentences: each is scaled
    by the t quantile of its own degrees of freedom. Unlike a pooled estimate of those, this holds its level when a
    few seeds happen to agree. Under cross-validation it is Nadeau and Bengio's, for which one seed will do.
    """
    if not (seeds := sorted(set.intersection(*(set(cell) for pair in pairs for cell in pair)))):
        return None
    by_seed = [fmean(ours[seed].value - theirs[seed].value for ours, theirs in pairs) for seed in seeds]
    mean, count = fmean(by_seed), len(seeds)
    by_fold = _by_fold(pairs, seeds)
    if count < 2 and by_fold is None:
        return Difference(mean, count)
    resampled, sizes = np.zeros((count, RESAMPLES)), []
    for ours, theirs in pairs:
        for row, seed in enumerate(seeds):
            one, other = ours[seed], theirs[seed]
            sizes += [one.sentences, other.sentences]
            if one.resampled is None or other.resampled is None or min(sizes[-2:]) < 2:
                return Difference(mean, count)
            resampled[row] += (one.resampled - other.resampled) / len(pairs)
    of_bootstrap = float(np.var(resampled.mean(0), ddof=1))
    # The parts are variances of the mean, each with the number of values that it was estimated from.
    if by_fold is None:
        # One run's luck with single sentences is in the variance over seeds already, so only what seeds share is added.
        parts = [(variance(by_seed) / count, count), (_shared_variance(resampled), min(sizes))]
    else:
        ratio = fmean(cell[seed].test_over_train for pair in pairs for cell in pair for seed in seeds)
        parts = [(_over_folds(by_fold, ratio), by_fold.shape[1])]
    if of_bootstrap + sum(part for part, _ in parts) < 1e-12:  # the same counts for every seed and sentence
        return Difference(mean, count, mean, mean, float(abs(mean) < 1e-9))

    def margin(level: float) -> float:
        """Never below the bootstrap's alone, which an estimate from a few values may be by chance."""
        *own, least = (
            -float(stdtrit(size - 1, level / 2)) * part**0.5 for part, size in (*parts, (of_bootstrap, min(sizes)))
        )
        return float(max(math.hypot(*own), least))

    reach = margin(LEVEL)
    low, high = max(mean - reach, min(mean, -_WIDEST)), min(mean + reach, max(mean, _WIDEST))
    return Difference(mean, count, low, high, _level_at(abs(mean), margin))


def _by_fold(pairs: Sequence[tuple[Seeds, Seeds]], seeds: Sequence[int]) -> NDArray[np.float64] | None:
    """(seeds, folds): the mean difference of the pairs, if the cells are cross-validated."""
    if not all(cell[seed].folds for pair in pairs for cell in pair for seed in seeds):
        return None
    each = [[np.subtract(ours[seed].folds, theirs[seed].folds) for seed in seeds] for ours, theirs in pairs]
    return np.asarray(np.mean(each, axis=0))


def _over_folds(by_fold: NDArray[np.float64], test_over_train: float) -> float:
    """Folds share most of their training sentences, so their mean varies more than that of independent values.

    What a seed does to all of its folds alike does not show in their spread, and is added.
    """
    seeds, folds = by_fold.shape
    of_seeds = _shared_variance(by_fold.T) / seeds if seeds > 1 else 0.0
    return (1 / folds + test_over_train) * float(np.var(by_fold.mean(0), ddof=1)) + of_seeds


def _shared_variance(rows: NDArray[np.float64]) -> float:
    """The mean covariance of two different rows."""
    covariance = np.cov(rows)
    return max(0.0, float(covariance.sum() - covariance.trace()) / (len(rows) * (len(rows) - 1)))


def _level_at(size: float, margin: Callable[[float], float]) -> float:
    """The p-value: the level at which the margin is as large as the difference."""
    if margin(1) >= size:
        return 1.0
    if margin(_LEAST_P) <= size:
        return _LEAST_P
    return math.exp(brentq(lambda log_p: margin(math.exp(log_p)) - size, math.log(_LEAST_P), 0))


def holm(p_values: Sequence[float | None]) -> list[float | None]:
    """Holm's adjusted p-values. `None` is no test, and is not counted."""
    ranked = sorted((p, index) for index, p in enumerate(p_values) if p is not None)
    adjusted: list[float | None] = [None] * len(p_values)
    highest = 0.0
    for rank, (p, index) in enumerate(ranked):
        adjusted[index] = highest = min(1.0, max(highest, (len(ranked) - rank) * p))
    return adjusted
