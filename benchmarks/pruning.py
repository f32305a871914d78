"""What pruning would have saved and lost, from the dev curves of a sweep in which every cell finished.

    python launch/sweep.py sweeps/curves.yaml && python benchmarks/pruning.py sweeps/curves.yaml

One sweep has one winner. So the launcher's pruner is replayed over many strata, each a random half of the cells,
with each single seed and with all. No test score is read.
"""

import argparse
import random
from collections.abc import Sequence
from itertools import combinations
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from scipy.stats import spearmanr

from asqp.config.spec import Prune
from asqp.config.sweep_file import load_sweep
from asqp.plan.grid import Cell
from asqp.plan.plan import make_plan
from asqp.scheduling.pruning import judge
from asqp.store import open_store
from asqp.store.store import END, Record

STRATA = 200


class Curve(NamedTuple):
    """Of one run."""

    #: By the share of training, the end included.
    dev: dict[float, float]
    seconds: float


class Replay(NamedTuple):
    #: Of the training time.
    saved: float
    winner_survives: bool
    #: Final dev F1 of the best cell, less that of the best survivor.
    lost: float


def replay(curves: dict[Cell, list[Curve]], prune: Prune) -> Replay:
    records = {cell: [Record({rung: c.dev[rung] for rung in prune.rungs}) for c in its] for cell, its in curves.items()}
    verdicts = judge([list(curves)], prune, records.__getitem__)
    seconds = {cell: sum(curve.seconds for curve in its) for cell, its in curves.items()}
    finals = {cell: fmean(curve.dev[END] for curve in its) for cell, its in curves.items()}
    lost = max(finals.values()) - max(final for cell, final in finals.items() if not verdicts[cell].pruned)
    return Replay(
        1 - sum(seconds[cell] * verdicts[cell].reach for cell in curves) / sum(seconds.values()), not lost, lost
    )


def strata(curves: dict[Cell, list[Curve]], seeds: Sequence[Sequence[int]]) -> list[dict[Cell, list[Curve]]]:
    halves = [random.Random(n).sample(list(curves), len(curves) // 2) for n in range(STRATA)]
    return [{cell: [curves[cell][n] for n in chosen] for cell in half} for half in halves for chosen in seeds]


def print_replays(curves: dict[Cell, list[Curve]], rungs: Sequence[float]) -> None:
    seeds = range(len(next(iter(curves.values()))))
    samples = {"all seeds": strata(curves, [seeds]), "one seed": strata(curves, [[n] for n in seeds])}
    for chosen in (*combinations(rungs, 1), *combinations(rungs, 2)):
        for keep in (0.5, 0.25):
            prune, parts = Prune(chosen, keep), []
            for name, sample in samples.items():
                saved, survives, lost = zip(*(replay(stratum, prune) for stratum in sample), strict=True)
                parts.append(
                    f"{name}: saved {fmean(saved):.0%}, winner survives {fmean(survives):.0%}, "
                    f"lost {fmean(lost):.2f} (at most {max(lost):.1f})"
                )
            whole = replay(curves, prune)
            print(f"rungs {list(chosen)} keep {keep}", *parts, f"whole sweep: lost {whole.lost:.1f}", sep=" | ")


def print_bias(curves: dict[Cell, list[Curve]], rungs: Sequence[float]) -> None:
    """A number of orders is favoured at a rung if it stands further above the others there than at the end."""
    finals = [fmean(curve.dev[END] for curve in its) for its in curves.values()]
    for share in (*rungs, END):
        means = {cell: fmean(curve.dev[share] for curve in its) for cell, its in curves.items()}
        groups: dict[str, list[float]] = {}
        for cell, mean in means.items():
            settings = cell.settings.effective()
            groups.setdefault(f"top {settings['top_k']}" if "top_k" in settings else settings["order"], []).append(mean)
        shown = ", ".join(f"{name} {fmean(scores):.1f}" for name, scores in groups.items())
        print(f"at {share}: {shown}; rank correlation with the end {spearmanr(list(means.values()), finals)[0]:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("file", type=Path)
    parser.add_argument("--workdir", type=Path, default=Path("runs"))
    options = parser.parse_args()
    plan, store = make_plan(load_sweep(options.file, 0)), open_store(options.workdir)
    curves: dict[Cell, list[Curve]] = {}
    for run in plan.runs:
        if (found := store.measurements(run.key)).keys() < {*plan.spec.prune.rungs, END}:
            parser.error(f"{plan.labels[run.cell]} has not finished in {options.workdir}. Run the sweep with keep: 1.")
        dev = {share: at["scores"]["dev_f1"] for share, at in found.items()}
        curves.setdefault(run.cell, []).append(Curve(dev, found[END]["train_seconds"]))
    for cell, its in curves.items():
        print(plan.labels[cell], *("/".join(f"{curve.dev[at]:.1f}" for curve in its) for at in sorted(its[0].dev)))
    print_replays(curves, plan.spec.prune.rungs)
    print_bias(curves, plan.spec.prune.rungs)


if __name__ == "__main__":
    main()
