"""Doing a job. This needs the store and torch, and runs as well in a plain process as under Ray."""

import time
from collections.abc import Callable
from typing import Any

import torch

from asqp.data.quads import Example
from asqp.hardware import has_gpu_driver
from asqp.metrics.summary import summarise
from asqp.model.allocator import return_freed_memory
from asqp.model.backbone import Backbone
from asqp.model.cache import ModelCache
from asqp.model.codec import Codec
from asqp.model.entropy import score_orders
from asqp.model.evaluate import counted
from asqp.model.memory import is_out_of_memory, release
from asqp.model.predict import DecodingOptions, by_frequency, predict
from asqp.model.train import Trainer
from asqp.store.store import END, Store, example_key
from asqp.targets.orders import SCORED_STRATEGIES, choose_orders
from asqp.targets.templates import template_for
from asqp.tasks.attempt import OutOfTime, is_late
from asqp.tasks.checkpoints import Checkpoints
from asqp.tasks.task import Evaluation, Job, Scoring, Spent, TaskContext

_SHELF = ModelCache()


def run_scoring(scoring: Scoring, place: TaskContext) -> None:
    backbone = _load(scoring.scorer, None, place, engine=scoring.engine)
    examples = map(Example.from_json, scoring.rows)
    scores = {example_key(example): score_orders(backbone, example) for example in examples}
    Store(place.workdir).add_order_scores(scoring.key, scores)


def run_job(
    job: Job,
    place: TaskContext,
    report: Callable[[float], None] = lambda _: None,
    note: Callable[[str], None] = lambda _: None,
) -> Spent:
    """`report` is told the share of the training that is done, and `note` what the user should know.

    Raises `OutOfTime`, with its work saved, once the deadline has passed.
    """
    try:
        return _run_within_memory(job, place, report, note)
    except (RuntimeError, MemoryError) as error:
        if not is_out_of_memory(error):
            raise
        raise MemoryError(
            f"the run does not fit, even one sentence at a time ({str(error).partition('. ')[0]}). "
            "Give it more resources, or use lora or gradient_checkpointing."
        ) from error
    finally:
        if place.gpu:
            release()
        return_freed_memory()


def _run_within_memory(
    job: Job, place: TaskContext, report: Callable[[float], None], note: Callable[[str], None]
) -> Spent:
    """The static engine holds a copy of the weights, so under `auto` a run that it cannot fit gets the plain one."""
    try:
        return _run(job, place, report, note)
    except (RuntimeError, MemoryError) as error:
        if not (is_out_of_memory(error) and job.engine == "auto" and _SHELF.is_static):
            raise
    _SHELF.clear()  # only now, since the exception holds the model
    spent = _run(job.model_copy(update={"engine": "plain"}), place, report, note)
    spent.engine_note = f"The GPU has too little memory for {job.backbone} on the static engine, so it runs on plain."
    return spent


def _run(job: Job, place: TaskContext, report: Callable[[float], None], note: Callable[[str], None]) -> Spent:
    store, settings, spent = Store(place.workdir), job.settings, Spent()
    store.refresh(*job.evaluations)
    rows = store.rows(job.train)
    orders = training_orders(job, rows, store, place)
    backbone = _load(job.backbone, settings.dropout, place, frozen=bool(settings.lora), engine=job.engine)
    codec = backbone.codec(template_for(settings.template, orders[0][0]), job.categories, settings.recipe == "fast")
    trainer = Trainer(backbone, codec, settings, job.seed, list(map(Example.from_json, rows)), orders)
    checkpoints = Checkpoints(store, job, trainer, spent, note)

    measured = [store.measurements(key) for key in job.evaluations]
    # A rung's score is not worth training again for, if nothing hangs on it and the final weights are there.
    skip = END in store.checkpoints(job.training_key) and not job.ranked
    rungs = [] if skip else [rung for rung in job.rungs if rung < job.stop]

    with checkpoints.in_background():
        for share in [rung for rung in rungs if any(rung not in found for found in measured)] + [job.stop]:
            checkpoints.resume(share)
            _train(trainer, checkpoints, share, place, report, spent, note)
            if share == job.stop:
                checkpoints.save_share(share)
            else:
                checkpoints.pass_rung(share)
            for key, evaluation in job.evaluations.items():
                if job.repeat or share not in store.measurements(key):
                    predictions, measurement = _measure(trainer, codec, orders, evaluation, store, share)
                    checkpoints.wait()  # so that a run never counts as finished without its weights
                    if job.repeat:
                        store.add_repeat(key, measurement)
                    else:
                        if share == END:
                            store.add_predictions(key, predictions)
                        store.add_measurement(key, share, measurement)
                    spent.decode_seconds += measurement["eval_seconds"]
                    spent.evaluated.append((key, share))
    spent.engine_note = backbone.engine_note()
    return spent


def _train(
    trainer: Trainer,
    checkpoints: Checkpoints,
    share: float,
    place: TaskContext,
    report: Callable[[float], None],
    spent: Spent,
    note: Callable[[str], None],
) -> None:
    progress, until = trainer.progress, checkpoints.step_of(share)
    first, seconds, micro_batch = progress.step, progress.seconds, progress.micro_batch

    def after_step(step: int) -> None:
        nonlocal micro_batch
        if micro_batch != progress.micro_batch:
            micro_batch = progress.micro_batch
            note(f"out of memory at step {step}. It goes on with the same batch, {micro_batch} at a time.")
        if step < until and is_late(place):
            checkpoints.save_step()
            raise OutOfTime(spent)
        if step < until:
            checkpoints.end_step()
        report(step / trainer.steps)

    try:
        trainer.train(until, after_step, checkpoints.before_change)
    finally:
        spent.trained += (progress.step - first) / trainer.steps
        spent.train_seconds += progress.seconds - seconds


def _load(
    source: str, dropout: float | None, place: TaskContext, frozen: bool = False, engine: str = "auto"
) -> Backbone:
    torch.set_num_threads(place.threads)
    gpu = place.gpu and (has_gpu_driver() or not place.logical_gpus)
    if gpu and not torch.cuda.is_available():
        raise RuntimeError(
            f"the run has a GPU, and torch {torch.__version__} cannot use it. "
            "Install a CUDA build of torch that suits the driver, or --set resources.gpu=0."
        )
    return _SHELF.backbone(source, dropout, "cuda" if gpu else "cpu", frozen, engine)


def training_orders(job: Job, rows: list[dict[str, Any]], store: Store, place: TaskContext) -> list[tuple[str, ...]]:
    """Orders are scored before any job starts, except for what a search's trial is the first to need."""
    settings, entropies = job.settings, []
    if settings.order in SCORED_STRATEGIES:
        scores = store.order_scores(job.scorer_key)
        scored = rows if settings.order.startswith("ilo") else [row for row in rows if "kind" not in row]
        keys = [example_key(Example.from_json(row)) for row in scored]
        if missing := {key: row for key, row in zip(keys, scored, strict=True) if key not in scores}:
            if job.scorer is None:
                raise RuntimeError("its orders could not be scored. The cause is in orders.log.")
            scoring = Scoring(key=job.scorer_key, scorer=job.scorer, rows=list(missing.values()), engine=job.engine)
            run_scoring(scoring, place)
            scores = store.order_scores(job.scorer_key)
        entropies = [scores[key].entropies(settings.entropy) for key in keys]
    return choose_orders(settings.order, settings.top_k, job.seed, len(rows), entropies)


def _measure(
    trainer: Trainer,
    codec: Codec,
    orders: list[tuple[str, ...]],
    evaluation: Evaluation,
    store: Store,
    share: float,
) -> tuple[list[dict[str, Any]], dict[str, Any]]:
    """The predictions and the measurement. A rung scores dev: test and adversarial sentences are seen at the end."""
    started, predictions, used = time.perf_counter(), [], by_frequency(orders)
    method = DecodingOptions(list(used), evaluation.beams, evaluation.constrained, evaluation.views, evaluation.vote_share)
    for split in evaluation.splits if share == END else ["dev"]:
        rows = store.rows(evaluation.splits[split])
        examples = list(map(Example.from_json, rows))
        answers = predict(trainer.backbone, codec, [example.text for example in examples], method)
        for index, (row, example, answer) in enumerate(zip(rows, examples, answers, strict=True)):
            prediction = counted(codec, example, answer, orders[0][0])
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
                | ({} if answer.confidence is None else {"confidence": answer.confidence})
            )
    progress, seconds = trainer.progress, time.perf_counter() - started
    measurement = {
        "scores": summarise(predictions),
        "step": progress.step,
        "updates": trainer.steps,
        "train_sentences": len(orders),
        "train_examples": progress.examples,
        "train_cut_off": trainer.cut_off,
        "train_seconds": progress.seconds,
        "eval_seconds": seconds,
        "loss": progress.curve(),
        "orders": used,
        "device": torch.cuda.get_device_name() if trainer.backbone.device.type == "cuda" else "cpu",
        "engine": trainer.backbone.engine,
        "threads": torch.get_num_threads(),
    }
    if progress.micro_batch:
        measurement["micro_batch"] = progress.micro_batch
    return predictions, measurement
