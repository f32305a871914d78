"""Scoring a training at its rungs and at its end, and answering what ensembles ask of it."""

import json
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from pydantic import Field

from asqp.data.quads import Answer, Example
from asqp.metrics.f1 import count, total
from asqp.store.store import END, Store
from asqp.targets.orders import by_frequency
from asqp.tasks.dev_curves import DevCurves
from asqp.tasks.measurements import ScoredRun, keep, scored
from asqp.tasks.peak_memory import watched_memory
from asqp.tasks.questions import Question, store_answers, summed_costs
from asqp.tasks.task import Reporter, Spent, TaskContext
from asqp.tasks.training import Training, TrainingTask


class EvaluationTask(TrainingTask, frozen=True):
    """It does what is missing of its training itself, so that a model need not be written and read to be scored."""

    #: By each run's key. A task that runs for an ensemble alone has none.
    evaluations: dict[str, ScoredRun]
    #: What any of the sweep's ensembles asks of this model. Whichever task has it in memory answers.
    questions: tuple[Question, ...] = ()
    #: For such a task, the runs that are this model alone. It scores their rungs, so that they need not train again.
    bystanders: dict[str, ScoredRun] = Field(default_factory=dict)
    #: How dev is scored for `select: best-dev`, if there is no run to say so.
    selection: ScoredRun | None = None
    rungs: list[float]
    #: Whether pruning decides on the scores at the rungs.
    ranked: bool
    #: Whether its runs have finished, and it is trained again for its weights.
    repeat: bool = False
    dev_every: int | None = None

    def run(self, context: TaskContext, reporter: Reporter) -> Spent:
        store = context.store
        store.refresh(*self.evaluations)
        is_scored = not self.repeat and self.stop < END and not self._lacking([*self.rungs, self.stop], store)
        if (is_scored or not self.evaluations) and not self._open_questions(store):  # by a task for another cell
            return Spent()
        return super().run(context, reporter)

    def _drive(self, training: Training) -> None:
        if self.settings.select == "best-dev":  # runs share such a training only if they score dev alike
            training.select_by(lambda: _dev_f1(training, self.selection or next(iter(self.evaluations.values()))))
        elif self.dev_every and (runs := [*self.evaluations.values()] or [*filter(None, [self.selection])]):
            curves = DevCurves(training.store, self.key, runs, partial(_dev_f1, training), training.checkpoints.later)
            training.watch(curves, self.dev_every)
        with watched_memory(training.context.device()) as peak:
            self._evaluate(training, peak)

    def _evaluate(self, training: Training, peak_memory: Callable[[], int]) -> None:
        store = training.store
        rungs, questions = self._lacking(self.rungs, store), self._open_questions(store)
        passed = max(store.checkpoints(self.key), default=0)
        on_the_way = [rung for rung in self.rungs if self.bystanders and passed <= rung <= self.stop]
        for share in sorted({*rungs, *on_the_way, *(question.share for question in questions), self.stop}):
            training.advance(share)
            decoded = _Decoded(training) if self.questions else None
            runs = self.bystanders if share in on_the_way else self.evaluations if share in (*rungs, self.stop) else {}
            for key, run in runs.items():
                if not self.repeat and share in store.measurements(key):
                    continue
                predictions, measurement = measure(training, run, share, decoded)
                training.checkpoints.wait_at(share == self.stop)
                keep(store, key, share, predictions, measurement | {"peak_memory": peak_memory()}, self.repeat)
                if key in self.evaluations:
                    training.spent.decode_seconds += measurement["eval_seconds"] - _labelling_seconds(training, share)
                    training.spent.evaluated.append((key, share))
            # Weights that were trained again may differ a little, and all of a model's answers are of the same ones.
            due = self.questions if share == END and training.spent.trained else questions
            for question in (question for question in due if question.share == share):
                assert decoded
                answers, seconds = decoded.answers(question.rows, question.decoding, question.with_confidence)
                figures = _figures(training, share) | {"eval_seconds": seconds, "peak_memory": peak_memory()}
                training.checkpoints.wait_at(share == self.stop)
                store_answers(store, question, answers, figures)

    def _lacking(self, shares: Sequence[float], store: Store) -> list[float]:
        """Those at which one of its runs has yet to be scored."""
        measured = [store.measurements(key) for key in self.evaluations]
        return [share for share in shares if self._stops_at(share, store) and any(share not in its for its in measured)]

    def _stops_at(self, share: float, store: Store) -> bool:
        """A rung's score is not worth training again for, if nothing hangs on it and the final weights are there."""
        return share == self.stop or (share < self.stop and (self.ranked or not store.has_weights(self.key)))

    def _open_questions(self, store: Store) -> list[Question]:
        if self.repeat:
            return [question for question in self.questions if question.share == END]
        return [each for each in self.questions if self._stops_at(each.share, store) and not each.is_answered(store)]


class _Decoded:
    """The answers of a method as it stands. What a run and an ensemble both ask is decoded once."""

    def __init__(self, training: Training) -> None:
        self._training = training
        self._known: dict[tuple[str, str, bool], tuple[list[Answer], float]] = {}

    def answers(self, rows: str, settings: Mapping[str, Any], with_confidence: bool) -> tuple[list[Answer], float]:
        """With the seconds that they took. `settings` go before the task's own."""
        training, method, started = self._training, self._training.method, time.perf_counter()
        own = training.task.settings.model_copy(update=settings)
        asked = rows, repr([own.voters, *own.decoding.values()])
        if known := self._known.get((*asked, with_confidence)):
            return known
        method.settings, texts = training.visible(own), [row["text"] for row in training.store.rows(rows)]
        predict = method.predict_with_confidence if with_confidence else method.predict_in_detail
        found = (predict(texts) if texts else []), time.perf_counter() - started
        return self._known.setdefault((*asked, with_confidence), found)


def measure(
    training: Training, run: ScoredRun, share: float, decoded: _Decoded | None = None
) -> tuple[list[dict[str, Any]], dict[str, Any]]:
    """The predictions and the measurement."""
    started, task, own = time.perf_counter(), training.task, run.model_extra or {}
    answers = {
        split: (decoded or _Decoded(training)).answers(rows, own, split == "dev" and run.has_card(share))[0]
        for split, rows in run.splits_at(share).items()
    }
    as_published = training.method.count_as_published
    predictions, entries = scored(training.store, run, share, answers, task.categories, as_published)
    seconds = time.perf_counter() - started + _labelling_seconds(training, share)
    return predictions, entries | {"eval_seconds": seconds} | _figures(training, share, run)


def _figures(training: Training, share: float, run: ScoredRun | None = None) -> dict[str, Any]:
    """Of the training so far. Its cost includes that of the models which labelled for it."""
    context, labellers = training.context, training.labels.members if training.labels else ()
    figures = {
        "step": training.logged_step(),
        "updates": training.updates,
        "train_sentences": len(training.examples),
        "train_seconds": training.record["seconds"],
        "orders": training.orders and by_frequency(training.orders),
        "logged": training.record["logged"] or None,
        "device": sys.modules["torch"].cuda.get_device_name() if context.device() == "cuda" else "cpu",
        "threads": context.threads,
    }
    figures = {name: value for name, value in figures.items() if value is not None} | (
        training.best_epoch.figures() if training.best_epoch and share == END else training.method.training_figures()
    )
    figures |= training.dev_curves.figures(run, figures["step"]) if training.dev_curves else {}
    return figures | (summed_costs([figures, *labellers]) | {"members": json.dumps(labellers)} if labellers else {})


def _labelling_seconds(training: Training, share: float) -> float:
    return training.labels.seconds if training.labels and share == END else 0.0


def _dev_f1(training: Training, run: ScoredRun) -> float:
    answers, _ = _Decoded(training).answers(run.splits["dev"], run.model_extra or {}, with_confidence=False)
    pairs = zip(training.store.rows(run.splits["dev"]), answers, strict=True)
    return total(count(Example.from_json(row).quads, answer.quads) for row, answer in pairs).f1
