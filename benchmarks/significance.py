"""How often the test of a difference fires on simulated runs, with no effect and with a planted one.

python benchmarks/significance.py [TRIALS]
"""

import sys
from statistics import fmean

import numpy as np
from scipy.special import ndtr
from simulated import Sentences, f1

from asqp.report.statistics import LEVEL, Score, difference, resample


def trial(
    random: np.random.Generator, size: int, seeds: int, effect: float, **noise: float
) -> tuple[float, float, float]:
    """On a new test set: the difference, its p-value, and the p-value of a sentence bootstrap alone."""
    data, cells = Sentences(random, size), []
    for skill in (effect, 0):
        runs = data.cell(skill, seeds, **noise)
        cells.append(
            {n: Score(f1(run), resample(run.tolist(), "made-up")["test_f1"], size) for n, run in enumerate(runs)}
        )
    found = difference([(cells[0], cells[1])])
    assert found and found.p is not None
    ours, theirs = (np.mean([score.resampled for score in cell.values()], axis=0) for cell in cells)  # type: ignore[arg-type]
    return found.mean, found.p, 2 * ndtr(-abs(found.mean) / np.std(ours - theirs))


def rates(trials: int, size: int, seeds: int, effect: float = 0, **noise: float) -> tuple[float, float, float]:
    """The mean difference, and the share of trials in which each of the two tests fires."""
    random = np.random.default_rng([size, seeds])
    means, ours, alone = zip(*(trial(random, size, seeds, effect, **noise) for _ in range(trials)), strict=True)
    return fmean(means), fmean(p < LEVEL for p in ours), fmean(p < LEVEL for p in alone)


def main(trials: str = "2000") -> None:
    print("| Sentences | Seeds | Seed noise | False positives | Bootstrap alone | Planted effect | Found |")
    print(f"|{' --: |' * 7}")
    for size, seeds, by_seed in (
        (80, 2, 0.06),
        (537, 2, 0.06),
        (537, 3, 0.06),
        (537, 5, 0.06),
        (537, 2, 0.25),
        (537, 3, 0.25),
        (537, 5, 0.25),
    ):
        _, false, alone = rates(int(trials), size, seeds, by_seed=by_seed)
        planted, power, _ = rates(int(trials), size, seeds, 0.3, by_seed=by_seed)
        runs = Sentences(np.random.default_rng(0), size).cell(0, 2000, by_seed)
        noise = np.std([f1(run) for run in runs])
        print(f"| {size} | {seeds} | {noise:.1f} | {false:.1%} | {alone:.1%} | {planted:.1f} | {power:.0%} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
