"""Doing a job. This needs the store and torch, and runs as well in a plain process as under Ray."""

import math
import time
from collections import Counter
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import torch

from asqp.data.quads import Example
from asqp.files import publishing
from asqp.metrics.summary import summarise
from asqp.model.backbone import Backbone, load_backbone
from asqp.model.codec import Codec
from asqp.model.entropy import score_orders
from asqp.model.evaluate import evaluate
from asqp.model.train import Trainer
from asqp.sweep.job import Evaluation, Job, Scoring, Workplace
from asqp.sweep.store import END, Store, example_key
from asqp.targets.orders import SCORED_STRATEGIES, choose_orders
from asqp.targets.templates import template_for


def run_scoring(scoring: Scoring, place: Workplace) -> None:
    backbone = _load(scoring.scorer, None, place)
    examples = map(Example.from_json, scoring.rows)
    scores = {example_key(example): score_orders(backbone, example) for example in examples}
    Store(place.workdir).add_order_scores(scoring.key, scores)


def run_job(job: Job, place: Workplace, report: Callable[[float], None] = lambda _: None) -> None:
    """`report` is told the share of the training that is done."""
    store, settings = Store(place.workdir), job.settings
    rows = store.rows(job.train)
    orders = _orders(job, rows, store)
    backbone = _load(job.backbone, settings.dropout, place, frozen=bool(settings.lora))
    codec = backbone.codec(template_for(settings.template, orders[0][0]), job.categories, settings.recipe == "fast")
    trainer = Trainer(backbone, codec, settings, job.seed, list(map(Example.from_json, rows)), orders)

    saved = store.checkpoints(job.training_key)
    measured = [store.measurements(key) for key in job.evaluations]
    # A rung's score is not worth training again for, if nothing hangs on it and the final weights are there.
    rungs = [] if END in saved and not job.ranked else [rung for rung in job.rungs if rung < job.stop]
    stops = [rung for rung in rungs if any(rung not in found for found in measured)] + [job.stop]

    for reached, share in pairwise([0.0, *stops]):
        if ahead := [at for at in saved if reached < at <= share]:
            path = store.checkpoint(job.training_key, ahead[-1])
            trainer.restore(torch.load(path, map_location="cpu", weights_only=True))
        until = math.ceil(round(share * trainer.steps, 6))
        trainer.train(until, lambda step: report(step / trainer.steps))
        if share not in saved:
            with publishing(store.checkpoint(job.training_key, share)) as file:
                torch.save(trainer.state(), file)
        for key, evaluation in job.evaluations.items():
            if share not in store.measurements(key):
                _measure(trainer, codec, orders, evaluation, store, key, share)


def _load(source: str, dropout: float | None, place: Workplace, frozen: bool = False) -> Backbone:
    torch.set_num_threads(place.threads)
    if place.gpu and not torch.cuda.is_available():
        raise RuntimeError(
            f"the run has a GPU, and torch {torch.__version__} cannot use it. "
            "Install a CUDA build of torch that suits the driver, or --set resources.gpu=0."
        )
    return load_backbone(source, dropout, "cuda" if place.gpu else "cpu", frozen)


def _orders(job: Job, rows: list[dict[str, Any]], store: Store) -> list[tuple[str, ...]]:
    settings, entropies = job.settings, []
    if settings.order in SCORED_STRATEGIES:
        scores = store.order_scores(job.scorer_key)
        scored = rows if settings.order.startswith("ilo") else [row for row in rows if "kind" not in row]
        keys = [example_key(Example.from_json(row)) for row in scored]
        if not scores.keys() >= set(keys):
            raise RuntimeError("its orders could not be scored. The cause is in orders.log.")
        entropies = [scores[key].entropies(settings.entropy) for key in keys]
    return choose_orders(settings.order, settings.top_k, job.seed, len(rows), entropies)


def _measure(
    trainer: Trainer,
    codec: Codec,
    orders: list[tuple[str, ...]],
    evaluation: Evaluation,
    store: Store,
    key: str,
    share: float,
) -> None:
    """Score dev at a rung. Test and adversarial sentences are seen only at the end."""
    started, predictions = time.perf_counter(), []
    for split in evaluation.splits if share == END else ["dev"]:
        rows = store.rows(evaluation.splits[split])
        found = evaluate(trainer.backbone, codec, list(map(Example.from_json, rows)), evaluation.beams, orders[0][0])
        for index, (row, prediction) in enumerate(zip(rows, found, strict=True)):
            predictions.append(
                {
                    "split": split,
                    "index": row.get("source_index", index),
                    "sentence": row["text"],
                    "source": row.get("source"),
                    "probe": row.get("kind"),
                    "gold": row["quads"],
                    "predicted": [quad and quad._asdict() for quad in prediction.quads],
                    "counts": prediction.counts,
                    "published_counts": prediction.published,
                    "cut_off": prediction.cut_off,
                }
            )
    if share == END:
        store.add_predictions(key, predictions)
    progress = trainer.progress
    measurement = {
        "scores": summarise(predictions),
        "step": progress.step,
        "updates": trainer.steps,
        "train_sentences": len(orders),
        "train_examples": progress.examples,
        "train_cut_off": trainer.cut_off,
        "train_seconds": progress.seconds,
        "eval_seconds": time.perf_counter() - started,
        "loss": progress.curve(),
        "orders": dict(Counter(order for chosen in orders for order in chosen).most_common()),
        "device": torch.cuda.get_device_name() if trainer.backbone.device.type == "cuda" else "cpu",
        "threads": torch.get_num_threads(),
    }
    store.add_measurement(key, share, measurement)
