"""What each pruning rule would have saved and lost, from the dev curves of sweeps in which every cell finished.

    python launch/sweep.py sweeps/curves.yaml && python launch/sweep.py sweeps/curves-rest16.yaml
    python benchmarks/pruning.py sweeps/curves.yaml --check sweeps/curves-rest16.yaml

One sweep has one winner. So the launcher's pruner is replayed over many strata, each a random half of the cells.
Of each rule, the settings are chosen on the first sweep and tried on the second. No test score is read.
"""

import argparse
import random
from collections.abc import Iterator, Sequence
from itertools import combinations, product
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from scipy.stats import spearmanr

from asqp.config.spec import DEFAULT_RUNGS, WILCOXON_RUNGS, Prune
from asqp.config.sweep_file import load_sweep
from asqp.plan.grid import Cell
from asqp.plan.plan import make_plan
from asqp.scheduling.pruning import judge
from asqp.store import open_store
from asqp.store.store import END, Record

STRATA = 200
#: A rule's settings are those that save the most, of those that keep the winner so often.
SURVIVAL = 0.97
RULES: dict[str, list[dict[str, Any]]] = {
    "percentile": [{"keep": keep} for keep in (0.25, 0.5, 0.6, 0.75)],
    "halving": [{"keep": keep} for keep in (0.33, 0.5)],
    "wilcoxon": [{"p": p} for p in (0.2, 0.1, 0.05, 0.01, 0.001)],
}


class Curve(NamedTuple):
    """Of one run."""

    record: Record
    updates: int

    def dev(self, share: float) -> float:
        return self.record.scores[share] if share < END else self.record.final or 0


Curves = dict[Cell, list[Curve]]


class Replay(NamedTuple):
    #: Of the updates.
    saved: float
    winner_survives: float
    #: Final dev F1 of the best cell, less that of the best survivor.
    lost: float
    most_lost: float

    def __str__(self) -> str:
        return f"{self.saved:.0%} | {self.winner_survives:.0%} | {self.lost:.2f} | {self.most_lost:.1f}"


def replay(curves: Curves, prune: Prune) -> Replay:
    verdicts = judge([list(curves)], prune, lambda cell: [curve.record for curve in curves[cell]])
    updates = {cell: sum(curve.updates for curve in its) for cell, its in curves.items()}
    finals = {cell: fmean(curve.dev(END) for curve in its) for cell, its in curves.items()}
    lost = max(finals.values()) - max(final for cell, final in finals.items() if not verdicts[cell].pruned)
    done = sum(updates[cell] * verdicts[cell].reach for cell in curves)
    return Replay(1 - done / sum(updates.values()), not lost, lost, lost)


def replays(curves: Curves, prune: Prune, one_seed: bool = False, cells: int | None = None) -> Replay:
    seeds = range(len(next(iter(curves.values()))))
    strata = [random.Random(n).sample(list(curves), cells or len(curves) // 2) for n in range(STRATA)]
    found = [
        replay({cell: [curves[cell][n] for n in chosen] for cell in stratum}, prune)
        for stratum, chosen in product(strata, [[n] for n in seeds] if one_seed else [list(seeds)])
    ]
    saved, survives, lost, _ = zip(*found, strict=True)
    return Replay(fmean(saved), fmean(survives), fmean(lost), max(lost))


def candidates(rule: str, rungs: Sequence[float]) -> Iterator[Prune]:
    for count, options in product(range(1, len(rungs) + 1), RULES[rule]):
        yield from (Prune(chosen, rule=rule, **options) for chosen in combinations(rungs, count))


def in_words(prune: Prune) -> str:
    own = f"p: {prune.p}" if prune.rule == "wilcoxon" else f"keep: {prune.keep}"
    return f"`{{rule: {prune.rule}, rungs: {list(prune.rungs)}, {own}}}`"


def print_rules(curves: Curves, rungs: Sequence[float], check: Curves | None, every: bool) -> None:
    """The defaults, and each rule's choice. With `every`, also all settings that no other of their rule beats."""
    shown = [Prune(DEFAULT_RUNGS), Prune(WILCOXON_RUNGS, rule="wilcoxon")]
    for rule in RULES:
        found = {prune: replays(curves, prune) for prune in candidates(rule, rungs)}
        shown.append(max(found, key=lambda prune: (min(found[prune].winner_survives, SURVIVAL), found[prune].saved)))
        best = 0.0
        for prune in sorted(found, key=found.__getitem__, reverse=True) if every else ():
            if found[prune].winner_survives > best:
                best = found[prune].winner_survives
                shown.append(prune)
    print("| `prune` | Sweep | Updates saved | Winner survives | F1 lost | At most | One seed | And two cells |")
    for prune in dict.fromkeys(shown):
        for name, its in {"first": curves, "check": check}.items():
            if its:
                alone, pairs = (replays(its, prune, True, cells).winner_survives for cells in (None, 2))
                print(f"| {in_words(prune)} | {name} | {replays(its, prune)} | {alone:.0%} | {pairs:.0%} |")


def print_bias(curves: Curves, rungs: Sequence[float]) -> None:
    """A number of orders is favoured at a rung if it stands further above the others there than at the end."""
    finals = [fmean(curve.dev(END) for curve in its) for its in curves.values()]
    for share in (*rungs, END):
        means = {cell: fmean(curve.dev(share) for curve in its) for cell, its in curves.items()}
        groups: dict[str, list[float]] = {}
        for cell, mean in means.items():
            settings = cell.settings.effective()
            groups.setdefault(f"top {settings['top_k']}" if "top_k" in settings else settings["order"], []).append(mean)
        shown = ", ".join(f"{name} {fmean(scores):.1f}" for name, scores in groups.items())
        print(f"at {share}: {shown}; rank correlation with the end {spearmanr(list(means.values()), finals)[0]:.2f}")


def recorded(file: Path, workdir: Path) -> tuple[Curves, Sequence[float]]:
    plan, store, curves = make_plan(load_sweep(file, 0)), open_store(workdir), Curves()
    for run in plan.runs:
        if (record := store.record(run.key)).final is None or not record.counts.keys() >= {*plan.spec.prune.rungs}:
            raise SystemExit(f"{plan.labels[run.cell]} lacks scores in {workdir}. Run {file} in a new work directory.")
        curves.setdefault(run.cell, []).append(Curve(record, store.measurements(run.key)[END]["updates"]))
    return curves, plan.spec.prune.rungs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("file", type=Path)
    parser.add_argument("--check", type=Path, metavar="FILE", help="Another sweep with the same rungs.")
    parser.add_argument("--every", action="store_true", help="Show the whole trade between saving and losing.")
    parser.add_argument("--workdir", type=Path, default=Path("runs"))
    options = parser.parse_args()
    curves, rungs = recorded(options.file, options.workdir)
    print_rules(curves, rungs, options.check and recorded(options.check, options.workdir)[0], options.every)
    print_bias(curves, rungs)


if __name__ == "__main__":
    main()
