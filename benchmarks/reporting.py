"""Time and peak memory of `asqp report`, with all its files, on made-up logs of a Rest15-sized test set.

python benchmarks/reporting.py [RUNS ...]
"""

import json
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from itertools import cycle, islice
from pathlib import Path
from statistics import median

import psutil
from simulated import PROBES, grid, write_sweep

from asqp.data.datasets import load_dataset
from asqp.targets.orders import ORDERS

SEEDS, SENTENCES = 5, 537


def write_table(path: Path) -> Path:
    """Predictions for the test sentences and two rewrites of each, in which each sentence's first quad is missed."""
    columns = [
        "split",
        "index",
        "probe",
        "sentence",
        "source",
        "gold",
        "predicted",
        "hits",
        "predicted_quads",
        "gold_quads",
    ]
    rows = []
    for index, example in enumerate(islice(cycle(load_dataset("sample").train), SENTENCES)):
        quads = example.to_json()["quads"]
        rest = [json.dumps(quads), json.dumps(quads[1:]), len(quads[1:]), len(quads[1:]), len(quads)]
        rows.append(["test", index, None, example.text, None, *rest])
        rows += [["adv", index, probe, example.text, example.text, *rest] for probe in PROBES[:2]]
    path.write_text(json.dumps({"columns": columns, "data": rows}))
    return path


def measure(runs: int, folder: Path) -> tuple[float, float]:
    """Seconds as the median of three, and MB. No run is pruned, and all eight figures are drawn at any size."""
    cells = grid(
        {},
        dataset=["rest15", "rest16", "acos-laptop", "acos-rest"],
        backbone=["google-t5/t5-base", "google/flan-t5-base", "google-t5/t5-small"],
        augment=["none", "hard", "normal", "bisada"],
        fraction=[0.25, 1.0],
        order=["paraphrase", "dlo", "ilo", *ORDERS[::2][:11]],
        top_k=[1, 3, 5, 10],
    )[: runs // SEEDS]
    baseline = {"order": "paraphrase", "augment": "none"}
    table = write_table(folder / "table.json")
    write_sweep(folder / "logs", cells, lambda cell: cell.get("top_k", 0) / 40, baseline, table=table)
    seconds, memory = zip(*(_timed(folder) for _ in range(3)), strict=True)
    assert len(cells) * SEEDS == runs and "95% interval" in (folder / "report/f1.md").read_text()
    assert len(list(folder.glob("report/figures/*.pdf"))) == 8
    return median(seconds), max(memory)


def _timed(folder: Path) -> tuple[float, float]:
    """Memory is that of the command and its children together, read ten times a second."""
    command = [sys.executable, "-m", "asqp", "report", str(folder / "logs"), "--to", str(folder / "report")]
    started, peak = time.perf_counter(), 0
    process = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, sum(each.memory_info().rss for each in (process, *process.children())))
        time.sleep(0.1)
    assert process.returncode == 0
    return time.perf_counter() - started, peak / 1e6


def main(*sizes: str) -> None:
    print("| Runs | Time | Peak memory |\n| --: | --: | --: |")
    for runs in map(int, sizes or (200, 1000, 2000, 4000)):
        with tempfile.TemporaryDirectory() as folder:
            seconds, memory = measure(runs, Path(folder))
        print(f"| {runs:,} | {seconds:.1f} s | {memory:.0f} MB |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
