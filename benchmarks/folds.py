"""How often the test of a difference fires under cross-validation, with no effect and with a planted one.

python benchmarks/folds.py [TRIALS]

Each training sentence happens to help or to harm each cell a little, in every fold that trains on it. So the folds'
scores are correlated through their training sets, as real ones are. Two tests that ignore this run on the same trials.
"""

import sys
from statistics import fmean
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr
from scipy.stats import ttest_1samp
from simulated import Sentences, f1

from asqp.report.statistics import LEVEL, Score, difference, resample

#: Sentences, folds, seeds, and how much the draw of a training set moves a cell's skill.
ROWS = (
    (300, 5, 1, 0.0),
    (300, 5, 1, 0.12),
    (300, 5, 3, 0.12),
    (300, 10, 1, 0.12),
    (1000, 5, 1, 0.07),
    (300, 5, 1, 0.25),
)
_DEV_SHARE = 0.1


class Rates(NamedTuple):
    """The mean difference, and the share of trials in which each test fires."""

    difference: float
    ours: float
    #: A t-test that takes the folds for independent, and a bootstrap over the sentences.
    plain: float
    bootstrap: float


def cross_validated(data: Sentences, skill: float, folds: int, seeds: int, by_training: float) -> dict[int, Score]:
    size, random = len(data.gold), data.random
    fold_of, influence = np.arange(size) * folds // size, random.normal(0, by_training, size)
    skills = np.full((seeds, size), float(skill))
    for fold in range(folds):
        tested = np.flatnonzero(fold_of == fold)
        held_out = np.arange(tested[0], tested[-1] + 1 + round(_DEV_SHARE * size)) % size
        trained = np.delete(influence, held_out)
        skills[:, tested] += trained.sum() / len(trained) ** 0.5 + random.normal(0, 0.06, (seeds, 1))
    return {
        seed: Score(
            f1(run),
            resample(run.tolist(), "made-up")["test_f1"],
            size,
            [f1(run[:, fold_of == fold]) for fold in range(folds)],
            len(tested) / len(trained),
        )
        for seed, run in enumerate(data.cell(skills, seeds, by_seed=0))
    }


def simulate(trials: int, size: int, folds: int, seeds: int, by_training: float, effect: float = 0) -> Rates:
    random, outcomes = np.random.default_rng([size, folds, seeds]), []
    for _ in range(trials):
        data = Sentences(random, size)
        ours, theirs = (cross_validated(data, skill, folds, seeds, by_training) for skill in (effect, 0))
        found = difference([(ours, theirs)])
        assert found and found.p is not None
        by_fold = np.mean([np.subtract(ours[n].folds, theirs[n].folds) for n in ours], axis=0)
        resampled = np.mean([np.subtract(ours[n].resampled, theirs[n].resampled) for n in ours], axis=0)  # type: ignore[arg-type]
        bootstrap = 2 * ndtr(-abs(found.mean) / resampled.std(ddof=1))
        outcomes.append((found.mean, found.p, ttest_1samp(by_fold, 0).pvalue, bootstrap))
    means, *tests = zip(*outcomes, strict=True)
    return Rates(fmean(means), *(fmean(p < LEVEL for p in test) for test in tests))


def main(trials: str = "2000") -> None:
    print(
        "| Sentences | Folds | Seeds | Training noise | False positives | By a plain t-test | By a bootstrap alone "
        "| Planted effect | Found |"
    )
    print(f"|{' --: |' * 9}")
    for size, folds, seeds, by_training in ROWS:
        null, planted = (simulate(int(trials), size, folds, seeds, by_training, effect) for effect in (0, 0.6))
        print(
            f"| {size} | {folds} | {seeds} | {by_training * planted.difference / 0.6:.1f} | {null.ours:.1%} "
            f"| {null.plain:.1%} | {null.bootstrap:.1%} | {planted.difference:.1f} | {planted.ours:.0%} |",
            flush=True,
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
