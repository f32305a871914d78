"""What planning and scheduling cost, with a stand-in for training that takes no time.

    python benchmarks/scheduling.py [--runs 200 2000]

All else is real: Ray Tune, Optuna, the store, the status file, and a W&B log for each run with as many predictions
as Rest15 and its attack have.
"""

import argparse
import json
import os
import random
import resource
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from itertools import cycle, islice, pairwise
from pathlib import Path
from typing import Any

import psutil
from utilisation import plan_in

from asqp.hardware import local_hardware
from asqp.store.store import END, Store
from asqp.tasks.evaluation import EvaluationTask
from asqp.tasks.task import Reporter, Spent, TaskContext

SENTENCES = {"dev": 209, "test": 537, "adv": 1046}


def sweep_text(runs: int) -> str:
    """Strata of ten cells with five seeds."""
    decays = [n / 1000 for n in range(runs // 50)]
    return f"""
base: {{dataset: sample, backbone: ./t5-base, lora: 1, fraction: 0.1}}
axes: {{weight_decay: {decays}, epochs: {list(range(1, 11))}}}
prune: {{rungs: [0.25, 0.5], keep: 0.5, within: [weight_decay]}}
resources: {{cpu: 1, gpu: 0}}
keep_weights: none
"""


class StandIn(EvaluationTask, frozen=True):
    def run(self, context: TaskContext, reporter: Reporter) -> Spent:
        store, started = context.store, time.time()
        for key, evaluation in self.evaluations.items():
            for share in {*(rung for rung in self.rungs if rung < self.stop), self.stop} - store.measurements(
                key
            ).keys():
                if share == END:
                    store.add_predictions(key, _predictions(store, evaluation.splits))
                scores = {"dev_f1": random.Random(f"{key}{share}").gauss(40, 3)}
                loss = [(step, 1 / step) for step in range(1, int(100 * share) + 1)]
                store.add_measurement(
                    key, share, {"scores": scores, "step": len(loss), "loss": loss, "eval_seconds": 0}
                )
        with (context.logs / f"ends-{os.getpid()}.txt").open("a") as times:
            print(started, time.time(), file=times)
        return Spent()


def handover_seconds(logs: Path) -> float:
    """The mean time from a task's end to the start of the next on its worker."""
    workers = ([line.split() for line in path.read_text().splitlines()] for path in logs.glob("ends-*.txt"))
    return statistics.fmean(float(then[0]) - float(first[1]) for tasks in workers for first, then in pairwise(tasks))


def _predictions(store: Store, splits: dict[str, str]) -> list[dict[str, Any]]:
    return [
        {"split": split, "index": index % SENTENCES["test"], "sentence": row["text"], "source": row.get("source")}
        | {"probe": row.get("kind"), "gold": row["quads"], "predicted": row["quads"][:1], "cut_off": False}
        | {"counts": [len(row["quads"][:1])] * 2 + [len(row["quads"])]}
        for split, key in splits.items()
        for index, row in enumerate(islice(cycle(store.rows(key)), SENTENCES[split]))
    ]


def launch_in(folder: Path, runs: int) -> dict[str, float]:
    """In a process of its own, for its peak memory."""
    from asqp.launcher.launch import launch
    from asqp.plan.preparation import Preparation

    real = Preparation.task
    tasks, service, own = [], [0], []

    def stand_in(*given: Any) -> StandIn:
        tasks.append((time.thread_time(), time.process_time()))
        return StandIn(**dict(real(*given)))

    Preparation.task = stand_in  # type: ignore[method-assign, assignment]

    def watch_service() -> None:
        while True:
            with suppress(psutil.Error):
                cores = [child for child in psutil.Process().children() if "wandb" in child.name()]
                service.append(sum(child.memory_info().rss for child in cores))
            own.append(psutil.Process().memory_info().rss)
            time.sleep(2)

    threading.Thread(target=watch_service, daemon=True).start()
    started = time.monotonic()
    tally = launch(plan_in(folder, sweep_text(runs)), folder / "runs", local_hardware()).tally
    assert tally["finished"] + tally["pruned"] == runs, tally
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    return {
        "seconds": time.monotonic() - started,
        "memory": peak,
        "service": max(service),
        "handover": handover_seconds(folder / "runs/sweeps/simulated/logs"),
        "halfway": own[len(own) // 2],
        **{name: (tasks[-1][n] - tasks[0][n]) / (len(tasks) - 1) for n, name in enumerate(("thread", "process"))},
    }


def planning_seconds(folder: Path, runs: int) -> float:
    """The whole command, from the start of Python: the median of five."""
    plan_in(folder, sweep_text(runs))
    times = []
    for _ in range(5):
        started = time.monotonic()
        command = [sys.executable, "-m", "asqp", "sweep", "sweep.yaml", "--dry-run", "--json"]
        assert json.loads(subprocess.check_output(command, cwd=folder))["runs"] == runs
        times.append(time.monotonic() - started)
    return statistics.median(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runs", type=int, nargs="*", default=[200, 2000], help="Multiples of 50.")
    parser.add_argument("--child", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    os.environ["WANDB_MODE"] = "offline"
    if options.child:
        return print(json.dumps(launch_in(options.child, options.runs[0])))
    with tempfile.TemporaryDirectory() as folder:
        print(f"Planning 10,000 runs: {planning_seconds(Path(folder), 10_000):.2f} s", flush=True)
    for runs in options.runs:
        with tempfile.TemporaryDirectory() as folder:
            command = [sys.executable, __file__, "--child", folder, "--runs", str(runs)]
            found = json.loads(subprocess.check_output(command))
            print(
                f"{runs:,} runs: {found['seconds']:.0f} s, {found['seconds'] / runs:.2f} s a run. Launcher "
                f"{found['memory'] / 1e6:.0f} MB at most and {found['halfway'] / 1e6:.0f} MB halfway, W&B's service "
                f"{found['service'] / 1e6:.0f} MB. A task takes {1000 * found['thread']:.0f} ms of the thread that "
                f"schedules, and {1000 * found['process']:.0f} ms with the one that writes logs. "
                f"A worker waits {found['handover']:.2f} s between two. "
                f"Planning them again once finished: {planning_seconds(Path(folder), runs):.2f} s",
                flush=True,
            )


if __name__ == "__main__":
    main()
