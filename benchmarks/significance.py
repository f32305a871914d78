"""How often the test of a difference fires on simulated runs, with no effect and with a planted one.

python benchmarks/significance.py [TRIALS]

Two other tests run on the same trials: a sentence bootstrap alone, and the sum of both variances with Satterthwaite's
degrees of freedom, which releases before 0.5 used.
"""

import sys
from statistics import fmean
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, stdtr
from simulated import Sentences, f1

from asqp.report.statistics import LEVEL, Score, difference, resample

#: Test sentences, seeds, and how much whole runs differ.
ROWS = (
    (80, 2, 0.06),
    (537, 2, 0.06),
    (537, 3, 0.06),
    (537, 5, 0.06),
    (537, 2, 0.25),
    (537, 3, 0.25),
    (537, 5, 0.25),
)


class Outcome(NamedTuple):
    """A difference, and a figure for each test: its p-value in one trial, or the share of trials in which it fires."""

    difference: float
    ours: float
    bootstrap: float
    satterthwaite: float


def trial(random: np.random.Generator, size: int, seeds: int, effect: float, **noise: float) -> Outcome:
    """Two cells on a new test set."""
    data, cells = Sentences(random, size), []
    for skill in (effect, 0):
        runs = data.cell(skill, seeds, **noise)
        cells.append(
            {n: Score(f1(run), resample(run.tolist(), "made-up")["test_f1"], size) for n, run in enumerate(runs)}
        )
    found = difference([(cells[0], cells[1])])
    assert found and found.p is not None
    ours, theirs = (np.mean([score.resampled for score in cell.values()], axis=0) for cell in cells)  # type: ignore[arg-type]
    of_sentences = np.var(ours - theirs, ddof=1)
    of_seeds = np.var([cells[0][n].value - cells[1][n].value for n in range(seeds)], ddof=1) / seeds
    total = of_seeds + of_sentences
    freedom = total**2 / (of_seeds**2 / (seeds - 1) + of_sentences**2 / (size - 1))
    below = -abs(found.mean)
    return Outcome(found.mean, found.p, 2 * ndtr(below / of_sentences**0.5), 2 * stdtr(freedom, below / total**0.5))


def simulate(trials: int, size: int, seeds: int, effect: float = 0, **noise: float) -> Outcome:
    """The mean difference, and the share of trials in which each test fires."""
    random = np.random.default_rng([size, seeds])
    means, *tests = zip(*(trial(random, size, seeds, effect, **noise) for _ in range(trials)), strict=True)
    return Outcome(fmean(means), *(fmean(p < LEVEL for p in test) for test in tests))


def rates(trials: int, size: int, seeds: int, effect: float = 0, **noise: float) -> tuple[float, float, float]:
    """The mean difference, and the share of trials in which our test and the bootstrap alone fire."""
    return simulate(trials, size, seeds, effect, **noise)[:3]


def main(trials: str = "10000") -> None:
    print(
        "| Sentences | Seeds | Seed noise | False positives | Satterthwaite | Bootstrap alone "
        "| Planted effect | Found | By Satterthwaite |"
    )
    print(f"|{' --: |' * 9}")
    for size, seeds, by_seed in ROWS:
        null, planted = (simulate(int(trials), size, seeds, effect, by_seed=by_seed) for effect in (0, 0.3))
        runs = Sentences(np.random.default_rng(0), size).cell(0, 2000, by_seed)
        noise = np.std([f1(run) for run in runs])
        print(
            f"| {size} | {seeds} | {noise:.1f} | {null.ours:.1%} | {null.satterthwaite:.1%} | {null.bootstrap:.1%} "
            f"| {planted.difference:.1f} | {planted.ours:.0%} | {planted.satterthwaite:.0%} |",
            flush=True,
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
