"""A worker's peak memory as it takes one run after another, and on ten times the data.

    python benchmarks/memory.py

Each run is T5-small with `fast` and three orders: five updates, a checkpoint, and decoding dev and test.
"""

import json
import resource
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from speed import apart

from asqp.config.sweep_file import load_sweep
from asqp.data.datasets import load_dataset
from asqp.model.allocator import keep_freed_memory
from asqp.plan.plan import Segment, make_plan
from asqp.plan.preparation import Preparation
from asqp.store import open_store
from asqp.store.store import END
from asqp.tasks.task import TaskContext

SWEEP = """
name: memory
base: {{dataset: ./data, backbone: google-t5/t5-small, recipe: fast, order: dlo-random, steps: 5, lr: 1e-3,
       attack: none, constrained: true}}
seeds: {seeds}
"""
SENTENCES = {"train": 834, "dev": 10, "test": 50}


def peaks(times: int, runs: int) -> list[int]:
    """In megabytes, after each run."""
    from asqp.tasks.attempt import run_task

    keep_freed_memory()
    found, rest15 = [], load_dataset("rest15")
    with tempfile.TemporaryDirectory() as scratch:
        (data := (folder := Path(scratch)) / "data").mkdir()
        for split, size in SENTENCES.items():
            rows = [example.to_json() for example in getattr(rest15, split)[:size]] * times
            (data / f"{split}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
        (folder / "sweep.yaml").write_text(SWEEP.format(seeds=list(range(runs))))
        plan = make_plan(load_sweep(folder / "sweep.yaml", 0))
        preparation, context = (
            Preparation(plan, open_store(folder)),
            TaskContext(workdir=folder, logs=folder, threads=2, gpu=False),
        )
        for run in plan.runs:
            with ThreadPoolExecutor(1) as thread:  # Tune gives each trial a new one
                thread.submit(run_task, preparation.task(Segment([run], END)), context).result()
            found.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1000)
    return found


def main() -> None:
    print("Peak MB after each of 12 runs:", *apart(partial(peaks, 1, 12), 2)[0][0])
    print("After one run on ten times the data:", *apart(partial(peaks, 10, 1), 2)[0][0])


if __name__ == "__main__":
    main()
