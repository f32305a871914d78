"""What the engines change, as far as a CPU can show it. `gpu.py` has the times on a GPU.

    python benchmarks/engines.py [shapes] [operators] [chat] [checkpoints]

It needs Rest15 and ACOS Laptop, and downloads T5-small, T5-base and SmolLM2-135M-Instruct.
"""

import argparse
import tempfile
import time
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from statistics import median
from typing import Any

import torch
from tracing import Trace

from asqp.config.settings import DECODER_DEFAULTS, Settings
from asqp.config.spec import DEFAULT_RUNGS
from asqp.config.sweep_file import load_sweep
from asqp.data.datasets import load_dataset
from asqp.data.subsets import training_subset
from asqp.model.allocator import keep_freed_memory
from asqp.model.backbone import Backbone, T5Backbone
from asqp.model.decode import generate
from asqp.model.entropy import score_orders
from asqp.model.load import load, silence
from asqp.model.static.shapes import Shape, shape_for
from asqp.model.train import Trainer
from asqp.plan.plan import make_plan
from asqp.plan.preparation import Preparation
from asqp.scheduling.schedule import Schedule
from asqp.store import open_store
from asqp.store.store import END
from asqp.targets.orders import choose_orders
from asqp.targets.templates import template_for
from asqp.tasks.attempt import run_task
from asqp.tasks.task import TaskContext

T5_SMALL, T5_BASE, CHAT = "google-t5/t5-small", "google-t5/t5-base", "HuggingFaceTB/SmolLM2-135M-Instruct"
SEEDS = (5, 10, 15, 20, 25)
_CHAT_UPDATES, _CHAT_SENTENCES, _CHAT_TOKENS = 3, 32, 24
_CHECKPOINTED = """
name: checkpoints
base: {dataset: rest15, fraction: 0.25, backbone: %s, recipe: %s, order: dlo-random, top_k: 3, epochs: %d, attack: none}
seeds: [5]
"""


def trainer_for(backbone: Backbone, settings: Settings, seed: int = 5) -> Trainer:
    data = load_dataset(settings.dataset)
    examples = training_subset(data.train, settings.fraction, seed)
    orders = choose_orders(settings.order, settings.top_k, seed, len(examples))
    codec = backbone.codec(template_for(settings.template, orders[0][0]), data.categories, settings.recipe == "fast")
    return Trainer(backbone, codec, settings, seed, examples, orders)


@cache
def _t5_small() -> Backbone:
    return load(T5_SMALL, device="cpu", engine="static")


def quarter_of_rest15(recipe: str, seed: int, backbone: Backbone | None = None, **changes: Any) -> Trainer:
    """Three orders, batches of 16, and 20 epochs."""
    values = {"fraction": 0.25, "order": "dlo-random", "top_k": 3, "recipe": recipe} | changes
    return trainer_for(backbone or _t5_small(), Settings.model_validate(values), seed)


def shapes_and_padding(trainer: Trainer) -> tuple[set[Shape], float]:
    """The shapes of a run's forward passes, and the padding that they add as a share of the real tokens."""
    parts = [part for batch in trainer._batches(0, trainer.steps) for part in trainer._parts(batch)]
    shapes = [shape_for(part, trainer.shapes()) for part in parts]
    real = sum(len(tokens) for part in parts for item in part for tokens in (item.source, *item.targets))
    return set(shapes), sum(shape.source_tokens + shape.target_tokens for shape in shapes) / real - 1


def shapes() -> None:
    for recipe in ("paper", "fast"):
        found = [shapes_and_padding(quarter_of_rest15(recipe, seed)) for seed in SEEDS]
        counts, padding = [len(its) for its, _ in found], [share for _, share in found]
        print(
            f"{recipe}: {min(counts)} to {max(counts)} shapes a run, {min(padding):.0%} to {max(padding):.0%} padding"
        )
    cells: list[dict[str, Any]] = [{"order": "paraphrase"}, *({"top_k": k} for k in (1, 3, 5, 10))]
    seen: set[Shape] = set()
    runs = [(cell | {"fraction": fraction}, seed) for fraction in (0.1, 0.25) for cell in cells for seed in SEEDS]
    for cell, seed in runs:
        seen.update(quarter_of_rest15("paper", seed, None, **cell).shapes())
    print(f"{len(runs)} runs like those of lowresource.yaml have {len(seen)} shapes between them")


def operators() -> None:
    static = load(T5_BASE, device="cpu", engine="static")
    for name, backbone in (("plain", T5Backbone(static.model, static.tokenizer, static.device)), ("static", static)):
        trainer = quarter_of_rest15("paper", 5, backbone)
        trainer.train(1)
        with Trace() as trace:
            trainer.train(2)
        print(f"An update of T5-base, {name} as on a GPU: {len(trace.calls)} operators")


def chat() -> None:
    """The engines take turns on the same batches, with the defaults of a chat model."""
    for dataset in ("rest15", "acos-laptop"):
        settings = Settings.model_validate(DECODER_DEFAULTS | {"dataset": dataset, "fraction": 0.25})
        backbones = [load(CHAT, device="cpu", frozen=True, engine=engine) for engine in ("plain", "static")]
        _compare(f"{dataset}, scoring 24 orders", [_scoring(backbone, dataset) for backbone in backbones])
        _compare(f"{dataset}, decoding", [_decoding(backbone, dataset) for backbone in backbones])
        trainers = [trainer_for(backbone, settings) for backbone in backbones]
        for step in range(1, _CHAT_UPDATES + 1):
            for trainer in trainers:
                trainer.train(step)
        _compare(f"{dataset}, an update", [trainer.progress.seconds / _CHAT_UPDATES for trainer in trainers])
        for trainer in trainers:
            print(f"  losses on {trainer.backbone.engine}:", *(f"{loss:.5f}" for loss in trainer.progress.losses))


def _scoring(backbone: Backbone, dataset: str) -> float:
    seconds = []
    for example in load_dataset(dataset).train[:5]:
        started = time.perf_counter()
        score_orders(backbone, example)
        seconds.append(time.perf_counter() - started)
    return median(seconds)


def _decoding(backbone: Backbone, dataset: str) -> float:
    data = load_dataset(dataset)
    codec: Any = backbone.codec(template_for("markers", "dlo"), data.categories, False)
    codec.length_limit, started = lambda _: _CHAT_TOKENS, time.perf_counter()
    generate(backbone, codec, [example.text for example in data.dev[:_CHAT_SENTENCES]])
    return time.perf_counter() - started


def _compare(title: str, seconds: Sequence[float]) -> None:
    plain, static = seconds
    print(f"{title}: {plain:.2f} s plain, {static:.2f} s static, {plain / static:.1f} times as fast", flush=True)


def checkpoints() -> None:
    """Whole runs, with their decoding: straight through, and as three jobs that pause at the default rungs."""
    for backbone, recipe, epochs, stops in (
        (T5_SMALL, "fast", 5, [END]),
        (T5_SMALL, "fast", 5, [*DEFAULT_RUNGS, END]),
        (T5_BASE, "paper", 2, [END]),
    ):
        with tempfile.TemporaryDirectory() as name:
            (file := Path(name) / "sweep.yaml").write_text(_CHECKPOINTED % (backbone, recipe, epochs))
            plan, store = make_plan(load_sweep(file, 0)), open_store(Path(name) / "runs")
            segment = Schedule(plan, store.records(run.key for run in plan.runs)).take()
            assert segment
            task, started = Preparation(plan, store).task(segment), time.perf_counter()
            context = TaskContext(workdir=store.workdir, logs=Path(name), threads=2, gpu=False)
            tasks = [run_task(task.model_copy(update={"stop": stop}), context) for stop in stops]
            whole = time.perf_counter() - started
        size, writing, waiting = (
            sum(getattr(spent, field) for spent in tasks) for field in ("saved_bytes", "write_seconds", "save_seconds")
        )
        print(
            f"{backbone}, {recipe}, {len(stops) - 1} pauses: {whole:.0f} s. {size / 1e9:.1f} GB of checkpoints took "
            f"{writing:.1f} s to write ({writing / whole:.1%}), and the run waited {waiting:.1f} s "
            f"({waiting / whole:.1%}).",
            flush=True,
        )


def main() -> None:
    parts = {part.__name__: part for part in (shapes, operators, chat, checkpoints)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", default=list(parts))
    names = parser.parse_args().parts
    silence()
    keep_freed_memory()
    torch.set_num_threads(2)
    for name in names:
        parts[name]()


if __name__ == "__main__":
    main()
