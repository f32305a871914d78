"""Scoring runs: on dev at each rung, and on the test and adversarial sentences at the end."""

import sys
import time
from typing import Any

from pydantic import BaseModel

from asqp.data.quads import Example
from asqp.metrics.f1 import count
from asqp.metrics.summary import summarise
from asqp.store.store import END
from asqp.targets.orders import by_frequency
from asqp.tasks.training import Training, TrainingTask


class ScoredRun(BaseModel, frozen=True, extra="allow"):
    """One of the runs that share a training. Its extras are its own values of the evaluation's settings."""

    #: The keys of the stored sentences of `dev`, `test` and perhaps `adv`.
    splits: dict[str, str]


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
    started, method, predictions = time.perf_counter(), training.method, []
    method.settings = training.visible(training.task.settings.model_copy(update=run.model_extra))
    for split in run.splits if share == END else ["dev"]:
        rows = training.context.store.rows(run.splits[split])
        examples = list(map(Example.from_json, rows))
        answers = method.predict_in_detail([example.text for example in examples])
        for index, (row, example, answer) in enumerate(zip(rows, examples, answers, strict=True)):
            predictions.append(
                {
                    "split": split,
                    "index": row.get("source_index", index),
                    "sentence": row["text"],
                    "source": row.get("source"),
                    "probe": row.get("kind"),
                    "gold": row["quads"],
                    "predicted": [quad and quad._asdict() for quad in answer.quads],
                    "counts": count(example.quads, answer.quads),
                    "published_counts": method.count_as_published(example, answer),
                    "cut_off": answer.cut_off,
                }
                | ({} if answer.confidence is None else {"confidence": answer.confidence})
            )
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
    }
    return predictions, {
        name: value for name, value in measurement.items() if value is not None
    } | method.training_figures()
