"""Scoring runs: on dev at each rung, and on the test and adversarial sentences at the end."""

import json
import sys
import time
from collections.abc import Callable, Sequence
from typing import Any

from pydantic import BaseModel

from asqp.data.quads import Answer, Example, wording
from asqp.metrics.f1 import count, total
from asqp.metrics.summary import at_thresholds, summarise, transfer_counts
from asqp.store.store import END
from asqp.targets.orders import by_frequency
from asqp.tasks.peak_memory import watched_memory
from asqp.tasks.training import Training, TrainingTask


def transfer_split(number: int) -> str:
    """What a run's rows call a test set of `test_on`, from 1."""
    return f"transfer{number}"


class ScoredRun(BaseModel, frozen=True, extra="allow"):
    """One of the runs that share a training. Its extras are its own values of the evaluation's settings."""

    #: The keys of the stored sentences of `dev`, `test`, and perhaps `adv` and those of `test_on`.
    splits: dict[str, str]
    #: For each test set of `test_on`, how many of its sentences are left out because the run trains on them.
    overlaps: tuple[int, ...] = ()


class EvaluationTask(TrainingTask, frozen=True):
    """It does what is missing of its training itself, so that a model need not be written and read to be scored."""

    #: By each run's key.
    evaluations: dict[str, ScoredRun]
    rungs: list[float]
    #: Whether pruning decides on the scores at the rungs.
    ranked: bool
    #: Whether its runs have finished, and it is trained again for its weights.
    repeat: bool = False

    def _drive(self, training: Training) -> None:
        if self.settings.select == "best-dev":  # runs share such a training only if they score dev alike
            training.select_by(lambda: _dev_f1(training, next(iter(self.evaluations.values()))))
        with watched_memory(training.context.device()) as peak:
            self._evaluate(training, peak)

    def _evaluate(self, training: Training, peak_memory: Callable[[], int]) -> None:
        store = training.context.store
        store.refresh(*self.evaluations)
        measured = [store.measurements(key) for key in self.evaluations]
        # A rung's score is not worth training again for, if nothing hangs on it and the final weights are there.
        rungs = [] if store.has_weights(self.key) and not self.ranked else [r for r in self.rungs if r < self.stop]
        for share in [rung for rung in rungs if any(rung not in found for found in measured)] + [self.stop]:
            training.advance(share)
            for key, run in self.evaluations.items():
                if not self.repeat and share in store.measurements(key):
                    continue
                predictions, measurement = measure(training, run, share)
                measurement["peak_memory"] = peak_memory()
                training.checkpoints.wait()  # so that a run never counts as finished without its weights
                if self.repeat:
                    store.add_repeat(key, measurement)
                else:
                    if share == END:
                        store.add_predictions(key, predictions)
                    store.add_measurement(key, share, measurement)
                training.spent.decode_seconds += measurement["eval_seconds"]
                training.spent.evaluated.append((key, share))


def measure(training: Training, run: ScoredRun, share: float) -> tuple[list[dict[str, Any]], dict[str, Any]]:
    """The predictions and the measurement. A rung scores dev: test and adversarial sentences are seen at the end."""
    started, predictions, thresholds = time.perf_counter(), [], None
    for split in run.splits if share == END else ["dev"]:
        for_card = share == END and split == "dev" and "test" in run.splits
        rows, answers = _answered(training, run, split, with_confidence=for_card)
        predictions += [
            _prediction(training, split, n, *pair) for n, pair in enumerate(zip(rows, answers, strict=True))
        ]
        if for_card:
            thresholds = at_thresholds(list(map(Example.from_json, rows)), answers)
    if not all("confidence" in row for row in predictions):  # a table has the same columns in every row
        predictions = [{name: row[name] for name in row if name != "confidence"} for row in predictions]
    context = training.context
    measurement = {
        "scores": summarise(predictions),
        "step": training.logged_step(),
        "updates": training.updates,
        "train_sentences": len(training.examples),
        "train_seconds": training.record["seconds"],
        "eval_seconds": time.perf_counter() - started,
        "orders": training.orders and by_frequency(training.orders),
        "logged": training.record["logged"] or None,
        "device": sys.modules["torch"].cuda.get_device_name() if context.device() == "cuda" else "cpu",
        "threads": context.threads,
        "dev_thresholds": thresholds,
        "transfer": _transfer(training, run, predictions) if share == END and run.overlaps else None,
    }
    figures = (
        training.best_epoch.figures() if training.best_epoch and share == END else training.method.training_figures()
    )
    return predictions, {name: value for name, value in measurement.items() if value is not None} | figures


def _answered(
    training: Training, run: ScoredRun, split: str, with_confidence: bool = False
) -> tuple[list[dict[str, Any]], list[Answer]]:
    method, rows = training.method, training.context.store.rows(run.splits[split])
    method.settings = training.visible(training.task.settings.model_copy(update=run.model_extra))
    predict = method.predict_with_confidence if with_confidence else method.predict_in_detail
    return rows, predict([row["text"] for row in rows]) if rows else []


def _prediction(training: Training, split: str, index: int, row: dict[str, Any], answer: Answer) -> dict[str, Any]:
    example = Example.from_json(row)
    return {
        "split": split,
        "index": row.get("source_index", index),
        "sentence": row["text"],
        "source": row.get("source"),
        "probe": row.get("kind"),
        "gold": row["quads"],
        "predicted": [quad and quad._asdict() for quad in answer.quads],
        "counts": count(example.quads, answer.quads),
        "published_counts": training.method.count_as_published(example, answer),
        "cut_off": answer.cut_off,
    } | ({} if answer.confidence is None else {"confidence": answer.confidence})


def _dev_f1(training: Training, run: ScoredRun) -> float:
    pairs = zip(*_answered(training, run, "dev"), strict=True)
    return total(count(Example.from_json(row).quads, answer.quads) for row, answer in pairs).f1


def _transfer(training: Training, run: ScoredRun, predictions: Sequence[dict[str, Any]]) -> str:
    found, dev = [], {wording(row["sentence"]) for row in predictions if row["split"] == "dev"}
    for number, overlap in enumerate(run.overlaps, 1):
        rows = [row for row in predictions if row["split"] == transfer_split(number)]
        in_dev = sum(wording(row["sentence"]) in dev for row in rows)
        found.append({"overlap": overlap, "in_dev": in_dev} | transfer_counts(rows, training.task.categories))
    return json.dumps(found)
