"""How far a seed moves F1 by the sentences that it draws, and how far by the training on them.

    python benchmarks/draws.py FILE --seeds 5,10,15,20 [--trainings 2] [--executor process] [KEY=VALUE ...]

FILE is a sweep of one cell. Each seed draws its fraction, and an ensemble's members are the trainings on that draw.
"""

import argparse
import json
import math
from pathlib import Path
from statistics import fmean, variance

from scipy.stats import chi2, f

import asqp
from asqp.report.build import load_results


def spreads(scores: list[list[float]]) -> str:
    """A one-way analysis of variance, with Williams' 95% interval for the deviation between draws."""
    draws, each = len(scores), len(scores[0])
    between, within = each * variance(map(fmean, scores)), fmean(map(variance, scores))

    def deviation(mean_square: float) -> float:
        return math.sqrt(max(0.0, mean_square) / each)

    low, high = (
        deviation((between - within * f.ppf(q, draws - 1, draws * (each - 1))) * (draws - 1) / chi2.ppf(q, draws - 1))
        for q in (0.975, 0.025)
    )
    return (
        f"mean {fmean(map(fmean, scores)):.2f}, standard deviation between draws {deviation(between - within):.2f} "
        f"[{low:.2f}, {high:.2f}], and between trainings on one draw {math.sqrt(within):.2f}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("file", type=Path)
    parser.add_argument("changes", nargs="*", metavar="KEY=VALUE")
    parser.add_argument("--seeds", required=True)
    parser.add_argument("--trainings", type=int, default=2)
    parser.add_argument("--executor", default="ray")
    parser.add_argument("--workdir", type=Path, default=Path("runs/draws"))
    options = parser.parse_intermixed_args()
    changes = [*options.changes, f"ensemble={options.trainings}", "name=draws"]
    asqp.run(options.file, options.workdir, set=changes, seeds=options.seeds, executor=options.executor)

    results = load_results(options.workdir, "draws", lambda _: None)
    runs = results.finished.sort("seed").select("seed", "key").rows()
    members = {seed: json.loads(results.logs[key].summary["members"]) for seed, key in runs}
    for split in ("dev", "test"):
        scores = {seed: [member[f"{split}_f1"] for member in its] for seed, its in members.items()}
        for seed, its in scores.items():
            print(f"Seed {seed}, {split} F1:", *(f"{score:.2f}" for score in its))
        if len(scores) > 1:
            print(f"{split}: {spreads(list(scores.values()))}")


if __name__ == "__main__":
    main()
