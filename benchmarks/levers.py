"""What each lever adds to dev F1 on 25% of Rest15, and what it costs.

    python benchmarks/levers.py [NAME ...] [--seeds 5,10,15] [--cpu 1] [--executor process] [--time-budget 2h]

It runs what is missing of the named levers, and prints the table of all that have finished. The sweep's test split is
a copy of dev, so the test set is never scored, and the report's test of a difference applies to dev.
"""

import argparse
from pathlib import Path
from statistics import fmean
from typing import Any

import asqp
from asqp.data.datasets import load_dataset
from asqp.data.write import json_line
from asqp.report.build import load_results
from asqp.report.compare import Side, compare
from asqp.report.comparisons import interval
from asqp.report.results import Results

BASE = {"fraction": 0.25, "backbone": "google-t5/t5-small", "recipe": "fast", "order": "dlo", "top_k": 3}
#: Every model makes as many updates, so `base` is the control of the levers that add sentences.
BASE |= {"steps": 400, "batch_size": 12, "lr": 1e-3, "votes": True, "attack": "none"}
LEVERS: dict[str, dict[str, Any]] = {
    "base": {},
    "no-votes": {"votes": False, "constrained": True},
    "unanimous": {"vote_share": 0.7},
    "longer": {"steps": 800},
    "six-orders": {"top_k": 6},
    "ensemble": {"ensemble": 3},
    "self-training": {"unlabelled": "rest"},
    "taught": {"unlabelled": "rest", "ensemble": 3, "label_confidence": 0.6},
    "bisada": {"augment": "bisada"},
    "mvp": {"method": "mvp"},
    "mvp-ensemble": {"method": "mvp", "ensemble": 3},
    "uaul": {"loss": "uaul"},
    "flan-small": {"backbone": "google/flan-t5-small"},
    "t5-base": {"backbone": "google-t5/t5-base", "lr": 5e-4},
    "flan-base": {"backbone": "google/flan-t5-base", "lr": 5e-4},
}


def sweep(workdir: Path, cpu: int) -> dict[str, Any]:
    data, folder = load_dataset("rest15"), workdir.resolve() / "rest15-dev"
    folder.mkdir(parents=True, exist_ok=True)
    for split, examples in {"train": data.train, "dev": data.dev, "test": data.dev}.items():
        (folder / f"{split}.jsonl").write_text("".join(json_line(e.to_json()) for e in examples), encoding="utf-8")
    return {
        "name": "levers",
        "base": BASE | {"dataset": str(folder)},
        "include": [changes for changes in LEVERS.values() if changes],
        "labels": [{"when": changes or {"fraction": 0.25}, "name": name} for name, changes in LEVERS.items()],
        "keep_weights": "all",
        "resources": {"cpu": cpu},
    }


def row(results: Results, name: str) -> str | None:
    cells = {label: cell for cell, label in results.labels.items()}
    runs = results.finished.filter(cell=cells[name])
    if runs.is_empty():
        return None
    gain = ""
    if name != "base":
        found = compare(Side("a", results, cells[name]), Side("b", results, cells["base"]), "test_f1", lambda _: None)
        gain = f"{found['difference']:+.2f} {interval(found)}".strip()
    minutes = min(results.logs[key].summary["train_seconds"] for key in runs["key"]) / 60  # the least disturbed
    return f"| {name} | {len(runs)} | {fmean(runs['test_f1']):.2f} | {gain} | {minutes:.1f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(LEVERS))
    parser.add_argument("--seeds", default="5,10,15")
    parser.add_argument("--cpu", type=int, default=1)
    parser.add_argument("--executor", default="ray")
    parser.add_argument("--time-budget")
    parser.add_argument("--workdir", type=Path, default=Path("runs/levers"))
    options = parser.parse_args()
    if options.names:
        own = {name: getattr(options, name) for name in ("seeds", "executor", "time_budget")}
        asqp.run(sweep(options.workdir, options.cpu), options.workdir, only={"label": options.names}, **own)

    results = load_results(options.workdir, "levers", lambda _: None)
    print("| Lever | Seeds | Dev F1 | Gain | Minutes of training |\n| --- | --: | --: | --- | --: |")
    print(*filter(None, (row(results, name) for name in LEVERS)), sep="\n")


if __name__ == "__main__":
    main()
