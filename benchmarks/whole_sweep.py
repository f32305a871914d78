"""A sweep the size of the `cpu` profile: asqp with `fast` and pruning, then baseline B under a plain Ray Tune grid.

    python benchmarks/whole_sweep.py FOLDER

B gets the subsets, the rewrites and the order scores for nothing, and writes no checkpoint, log or report. It runs one
seed, and its trials' time is multiplied by the number of seeds. Its best cell then runs the other seeds, untimed.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from statistics import fmean
from typing import Any

import psutil

from asqp.config.sweep_file import load_sweep
from asqp.data.quads import Example
from asqp.executors.local_ray import local_session
from asqp.hardware import local_hardware
from asqp.metrics.f1 import count, total
from asqp.plan.plan import Plan, Run, Segment, make_plan
from asqp.plan.preparation import Preparation
from asqp.store import open_store
from asqp.store.store import END
from asqp.targets.templates import template_for
from asqp.tasks.evaluation import EvaluationTask
from asqp.tasks.task import TaskContext

SWEEP = """
name: whole
base: {dataset: rest15, backbone: google-t5/t5-small, recipe: fast, top_k: 3, epochs: 3, batch_size: 9, lr: 1e-3,
       dropout: 0, eval_limit: 80}
axes: {order: [dlo, ilo, dlo-random], fraction: [0.04, 0.08], augment: [none, bisada]}
seeds: [5, 10]
prune: {rungs: [0.5], keep: 0.3}
resources: {cpu: 1}
"""


def trial_b(config: dict[str, Any]) -> dict[str, float]:
    import baselines
    import torch

    torch.set_num_threads(1)
    task, workdir = EvaluationTask.model_validate_json(config["task"]), Path(config["workdir"])
    store, settings, (evaluation,) = open_store(workdir), task.settings, task.evaluations.values()
    rows = store.rows(task.train)
    orders = task.orders(rows, TaskContext(workdir=workdir, logs=workdir, threads=1, gpu=False))
    template, (model, tokenizer) = template_for("markers", "dlo"), baselines.load(str(task.backbone), settings.dropout)
    pairs = baselines.pairs_of(list(map(Example.from_json, rows)), orders, template)
    baselines.train_b(model, tokenizer, pairs, settings, task.seed)
    scores = {}
    for split, key in evaluation.splits.items():
        examples = list(map(Example.from_json, store.rows(key)))
        texts = baselines.generate_b(model, tokenizer, [example.text for example in examples], settings.beams)
        scores[f"{split}_f1"] = total(
            count(example.quads, baselines.quads_b(tokenizer, template, task.categories, example.text, text))
            for example, text in zip(examples, texts, strict=True)
        ).f1
    return scores


def sweep_b(folder: Path, runs: list[Run], plan: Plan) -> dict[str, Any]:
    """The longest runs go first, as a careful user would list them."""
    preparation = Preparation(plan, open_store(folder / "runs"))
    runs = sorted(runs, key=lambda run: -preparation.training(run).sentences)
    tasks = {preparation.task(Segment([run], END)).model_dump_json(): run for run in runs}
    with local_session(local_hardware(), folder) as session:
        from ray import tune

        started = time.monotonic()
        results = tune.Tuner(
            trial_b,
            param_space={"task": tune.grid_search(list(tasks)), "workdir": str(folder / "runs")},
            tune_config=tune.TuneConfig(reuse_actors=True, trial_dirname_creator=lambda trial: trial.trial_id),
            run_config=tune.RunConfig(storage_path=str(session.scratch), verbose=0),
        ).fit()
        found: list[Any] = list(results)  # type: ignore[call-overload]
        scores = {tasks[r.config["task"]].key: {name: r.metrics[name] for name in ("dev_f1", "test_f1")} for r in found}
        return {"seconds": time.monotonic() - started, "scores": scores}


def watched(command: list[str]) -> dict[str, float]:
    """The command's seconds, and the peak of its processes' memory, with shared pages counted once."""
    environment = os.environ | {"WANDB_MODE": "offline", "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
    started, peak = time.monotonic(), 0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, env=environment) as process:
        while process.poll() is None:
            with suppress(psutil.Error):
                family = [top := psutil.Process(process.pid), *top.children(recursive=True)]
                peak = max(peak, sum(each.memory_full_info().pss for each in family))
            with suppress(subprocess.TimeoutExpired):
                process.wait(5)
    assert process.returncode == 0
    print(cost := {"seconds": time.monotonic() - started, "megabytes": peak / 1e6}, file=sys.stderr)
    return cost


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=lambda text: Path(text).resolve(), help="A new folder to work in.")
    parser.add_argument("--b", action="store_true", help="Only B's first seed, as the script calls itself.")
    folder, file = (options := parser.parse_args()).folder, options.folder / "whole.yaml"
    folder.mkdir(parents=True, exist_ok=options.b)
    file.write_text(SWEEP)
    plan = make_plan(load_sweep(file, 0))
    if options.b:
        firsts = [runs[0] for runs in plan.runs_of.values()]
        (folder / "b.json").write_text(json.dumps(sweep_b(folder, firsts, plan)))
        return

    ours = watched([sys.executable, "-m", "asqp", "sweep", str(file), "--workdir", str(folder / "runs")])
    theirs = watched([sys.executable, __file__, str(folder), "--b"])
    b, store = json.loads((folder / "b.json").read_text()), open_store(folder / "runs")
    theirs["seconds"] += (len(plan.spec.seeds) - 1) * b["seconds"]
    ends = {run.key: found[END]["scores"] for run in plan.runs if END in (found := store.measurements(run.key))}
    for who, cost, scores in (("asqp", ours, ends), ("B", theirs, b["scores"])):
        scored = {cell: [scores[run.key] for run in runs if run.key in scores] for cell, runs in plan.runs_of.items()}
        best = max(filter(scored.get, scored), key=lambda cell: fmean(each["dev_f1"] for each in scored[cell]))
        if missing := [run for run in plan.runs_of[best] if run.key not in scores]:
            scored[best] += sweep_b(folder, missing, plan)["scores"].values()
        tests = " and ".join(f"{each['test_f1']:.1f}" for each in scored[best])
        print(f"{who}: {cost['seconds']:.0f} s, {cost['megabytes']:.0f} MB, chose {plan.labels[best]}, test F1 {tests}")
    print(f"{theirs['seconds'] / ours['seconds']:.2f} x B")


if __name__ == "__main__":
    main()
