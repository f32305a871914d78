"""Dev F1 of `sweeps/frugal.yaml`'s cell, or of a variant, under each way of decoding. It never reads the test set.

    python benchmarks/frugal.py [--threads 1] [--seed 5] [KEY=VALUE ...]

Order scores and rewrites are kept in the work directory. Nothing else is stored.
"""

import argparse
import time
from pathlib import Path

import torch

from asqp.config.sweep_file import load_sweep
from asqp.data.quads import Example
from asqp.metrics.f1 import count, total
from asqp.model.allocator import keep_freed_memory
from asqp.model.decode import generate_guided
from asqp.model.load import load, silence
from asqp.model.predict import DecodingOptions, predict, vote
from asqp.model.train import Trainer
from asqp.plan.plan import Segment, make_plan
from asqp.plan.preparation import Preparation
from asqp.store import open_store
from asqp.store.store import END
from asqp.targets.orders import by_frequency
from asqp.targets.templates import template_for
from asqp.tasks.evaluation import EvaluationTask
from asqp.tasks.task import TaskContext

FILE = Path(__file__).parent.parent / "sweeps/frugal.yaml"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("changes", nargs="*")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--seed", default="5")
    parser.add_argument("--workdir", type=Path, default=Path("runs"))
    options = parser.parse_args()
    silence()
    keep_freed_memory()
    torch.set_num_threads(options.threads)

    plan, store = make_plan(load_sweep(FILE, 0, None, options.changes, options.seed)), open_store(options.workdir)
    task = Preparation(plan, store).task(Segment(plan.runs, END))
    assert isinstance(task, EvaluationTask)
    settings, rows, dev = task.settings, store.rows(task.train), plan.inputs.dataset(task.settings.dataset).dev
    context = TaskContext(workdir=store.workdir, logs=store.files.folder, threads=options.threads, gpu=False)
    orders, backbone = task.orders(rows, context), load(str(task.backbone), settings.dropout)
    codec = backbone.codec(template_for(settings.template, orders[0][0]), task.categories, settings.recipe == "fast")
    trainer = Trainer(backbone, codec, settings, task.seed, list(map(Example.from_json, rows)), orders)
    trainer.train()

    started, texts, used = time.perf_counter(), [example.text for example in dev], list(by_frequency(orders))
    outputs = {
        name: [
            answer.quads for answer in predict(backbone, codec, texts, DecodingOptions(used, constrained=constrained))
        ]
        for name, constrained in (("free", False), ("constrained", True))
    }
    views = generate_guided(backbone, codec, texts, [[order] for order in used[: settings.views]])
    for share in (0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9):
        outputs[f"votes>{share}"] = [list(vote([view.quads for view in its], share)) for its in views]
    scores = {
        name: total(count(example.quads, quads) for example, quads in zip(dev, found, strict=True)).f1
        for name, found in outputs.items()
    }
    unparsed = sum(quads.count(None) for quads in outputs["free"])
    print(
        f"{' '.join(options.changes) or 'as it is'}, seed {task.seed}: trained {trainer.progress.seconds:.0f} s, "
        f"decoded {time.perf_counter() - started:.0f} s, {unparsed} unparsed",
        *(f"{name} {f1:.1f}" for name, f1 in scores.items()),
        sep=", ",
    )


if __name__ == "__main__":
    main()
