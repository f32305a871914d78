"""Training a method as far as a rung or to its end, from wherever its checkpoints have got to."""

import math
import random
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from pydantic import Field

from asqp.config.settings import Settings
from asqp.data.quads import Example, Origin
from asqp.digests import digest
from asqp.methods.method import Method
from asqp.model.batching import step_at
from asqp.registry import METHODS, ORDER_STRATEGIES
from asqp.store.store import END, example_key
from asqp.targets.orders import OrderStrategy, is_strategy
from asqp.tasks.best_epoch import BestEpoch
from asqp.tasks.checkpoints import Checkpoints
from asqp.tasks.dev_curves import DevCurves
from asqp.tasks.model_labels import Labelling
from asqp.tasks.readings import READING_SECONDS, Reading, gpu_bytes, loss_curve, recent, spread
from asqp.tasks.scoring import ScoringTask
from asqp.tasks.task import OutOfTime, Reporter, Spent, Task, TaskContext

#: The checkpoints of a method that does not count its updates are named by millionths of its training.
_NOMINAL_STEPS = 1_000_000
#: Under `select: best-dev`, a plugin's training that goes by `steps` counts as so many epochs.
_NOMINAL_EPOCHS = 10


class TrainingTask(Task, frozen=True):
    """Its key is the training key."""

    activity = "training"

    settings: Settings
    seed: int
    categories: list[str]
    #: The key of the stored training sentences.
    train: str
    #: The share of the training at which it saves and ends.
    stop: float
    #: The hub names or folders of the cell's models, if it has them, and the key of the scorer's order scores.
    backbone: str | None = None
    scorer: str | None = None
    scorer_key: str | None = None
    #: Those that options name, by the option.
    models: dict[str, str] = Field(default_factory=dict)
    #: The least time between two checkpoints at an epoch's end, or `None` to save by time alone.
    checkpoint_minutes: float | None = 0
    #: The key of the stored predictions of another system, or of a prompted model.
    given: str | None = None
    #: The model-labelled sentences that it trains on too.
    labelling: Labelling | None = None

    def run(self, context: TaskContext, reporter: Reporter) -> Spent:
        notes: list[str] = []
        work = partial(self._run_on, context, reporter)
        spent: Spent = METHODS[self.settings.method].run_within_memory(work, self.engine, notes.append)
        spent.engine_note = next(iter(notes), spent.engine_note)
        return spent

    def _run_on(self, context: TaskContext, reporter: Reporter, engine: str) -> Spent:
        training = Training(self, context, reporter, engine)
        with training.checkpoints.in_background():
            self._drive(training)
        training.spent.engine_note = training.method.engine_note()
        return training.spent

    def _drive(self, training: "Training") -> None:
        training.advance(self.stop)

    def orders(self, rows: Sequence[dict[str, Any]], context: TaskContext) -> list[tuple[str, ...]]:
        """For each of the training's rows, the orders that it is written in."""
        settings, entropies = self.settings, []
        if not is_strategy(settings.order):
            return [(settings.order,)] * len(rows)
        strategy: OrderStrategy = ORDER_STRATEGIES[settings.order].create(
            top_k=settings.top_k, seed=self.seed, options=settings.options("order")
        )
        if strategy.scores:
            assert self.scorer_key
            scores = context.store.order_scores(self.scorer_key)
            scored = [row for row in rows if strategy.scores == "all" or "kind" not in row]
            keys = [example_key(Example.from_json(row)) for row in scored]
            if missing := [row for key, row in dict(zip(keys, scored, strict=True)).items() if key not in scores]:
                if self.scorer is None:
                    raise RuntimeError("its orders could not be scored. The cause is in orders.log.")
                own: dict[str, Any] = {"scorer_key": self.scorer_key, "scorer": self.scorer, "engine": self.engine}
                ScoringTask(key=self.key, rows=missing, **own).run(context, Reporter())
                scores = context.store.order_scores(self.scorer_key)
            entropies = [scores[key].entropies(settings.entropy) for key in keys]
        return strategy.checked_choice(list(map(Example.from_json, rows)), entropies)


class Training:
    """A method that is being trained. This is its `Supervisor`."""

    def __init__(self, task: TrainingTask, context: TaskContext, reporter: Reporter, engine: str) -> None:
        self.task, self.context, self.engine, self.spent = task, context, engine, Spent()
        self.store = context.store  # opening a remote one takes requests
        self.note: Callable[[str], None] = reporter.note
        self._reporter, self._read_at = reporter, time.monotonic()
        #: What a checkpoint keeps beside the method's own state: the seconds trained, and the curves that it logged.
        self.record: dict[str, Any] = {"seconds": 0.0, "logged": {}}
        self.step = self._until = 0
        self._call_began: float | None = None

        kind, rows = METHODS[task.settings.method], self.store.rows(task.train)
        self.labels = task.labelling and task.labelling.labels(self.store, task.categories)
        if self.labels:
            rows += (kept := self.labels.rows(task.settings.label_confidence))
            if not kept:
                self.note("no model-labelled sentence was kept, so it trains on its labelled ones alone.")
        if kind.generates_text or kind.tags_tokens or "torch" in sys.modules:
            import torch

            torch.set_num_threads(context.threads)
        self.examples = [
            replace(Example.from_json(row), origin=Origin(task.train, source=row.get("source"))) for row in rows
        ]
        self._seed_generators()
        self.orders = task.orders(rows, context) if "order" in kind.uses else None
        self._seed_generators()
        self._backbone = task.backbone and context.source(task.backbone)
        models = {option: context.source(model) for option, model in task.models.items()}
        self.method: Method = kind.create(
            settings=self.visible(task.settings),
            options=task.settings.model_copy(update=models).options("method"),
            seed=task.seed,
            categories=list(task.categories),
            device=context.device(),
            _supervisor=self,
            **({} if self.orders is None else {"orders": self.orders}),
            **({"given": self.store.rows(task.given)} if task.given else {}),
        )
        #: Of the whole training, if the method counts them.
        self.updates = self.method.start_training(self.examples)
        self.steps = self.updates or _NOMINAL_STEPS
        self.checkpoints = Checkpoints(self.store, task.key, task.checkpoint_minutes, self)
        self.best_epoch: BestEpoch | None = None
        self.dev_curves: DevCurves | None = None
        #: The shares of training at which those get a point, and the step at which this call of `train` began.
        self._watched: list[float] = []
        self._first = 0

    def select_by(self, score: Callable[[], float]) -> None:
        """From now on `score` is called after each epoch, and the training ends with the weights that did best."""
        self.best_epoch = BestEpoch(self, self.store, self.task.key, [*self._epoch_ends(), END], score)

    def watch(self, curves: DevCurves, every: int) -> None:
        self.dev_curves, self._watched = curves, self._epoch_ends()[every - 1 :: every]

    def _epoch_ends(self) -> list[float]:
        """As shares of the training, without the last."""
        settings = self.task.settings
        epoch = self.method.epoch_share() or 1 / (_NOMINAL_EPOCHS if settings.steps else settings.epochs)
        return [n * epoch for n in range(1, math.ceil(round(1 / epoch, 6)))]

    def visible(self, settings: Settings) -> Any:
        """The settings as the method sees them. Its backbone is a name that loads from any folder."""
        located = settings.model_copy(update={"backbone": self._backbone or settings.backbone})
        return METHODS[settings.method].visible_settings(located)

    def step_of(self, share: float) -> int:
        """Where a rung is, or the end."""
        return step_at(share, self.steps, self.method.updates_before_rungs)

    def advance(self, share: float) -> None:
        """Brings the method to this share of its training. It is saved if the task ends there, or if that is due."""
        self.checkpoints.resume(until := self.step_of(share))
        for end in self.best_epoch.stops(until) if self.best_epoch else ():
            assert self.best_epoch
            self._train_to(end)
            self.best_epoch.end_epoch()
            if self.step < until:
                self._pause_if_due(ends_epoch=True)
        for end in (end for end in self._watched if self.step < self.step_of(end) <= until):
            assert self.dev_curves
            self._train_to(end)
            self.dev_curves.score(self.logged_step())
            if self.step < until:
                self._pause_if_due(ends_epoch=True)
        self._train_to(share)
        if share == END and self.best_epoch:
            self.checkpoints.wait_for_tensors()  # a write may still be reading the weights
            self.best_epoch.end_training()
        if share == self.task.stop or self.checkpoints.keeps_rung():
            self.checkpoints.save_share(share)

    def _train_to(self, share: float) -> None:
        self._until = self.step_of(share)
        first = self._first = self.step
        if first < self._until:
            self._seed_generators()
            self.method.trained_share, self._call_began = self.step / self.steps, time.perf_counter()
            try:
                self.method.train(list(self.examples), share)
                self.step = self._until
            finally:
                self._count_seconds()
                self._call_began = None
                self.spent.trained += (self.step - first) / self.steps

    def logged_step(self, step: int | None = None) -> int:
        """The x of the run's curves: updates, or percent of the training for a method that does not count them."""
        step = self.step if step is None else step
        return step if self.updates else round(100 * step / self.steps)

    def log(self, name: str, value: float) -> None:
        self.record["logged"].setdefault(name, []).append(value)

    def reached(self, share: float, ends_epoch: bool) -> None:
        if self._call_began is None:  # not from within `train`
            return
        self.step = min(max(step_at(share, self.steps), self.step), self._until)
        self._count_seconds()
        if self.step < self._until:
            self._pause_if_due(ends_epoch)
        self._reporter.progress(self.step / self.steps)
        if time.monotonic() - self._read_at >= READING_SECONDS:
            self._read_at = time.monotonic()
            self._reporter.reading(self._reading())
        self._call_began = time.perf_counter()

    def _reading(self) -> Reading:
        """The speed is that of this task's updates so far, without checkpoints and scoring."""
        own, logged, step = self.method.losses_so_far(), self.record["logged"].get("loss", []), self.logged_step()
        done, seconds = self.spent.trained * self.steps + self.step - self._first, self.spent.train_seconds
        dev = self.best_epoch.curve() if self.best_epoch else self.dev_curves.first() if self.dev_curves else []
        return Reading(
            step=step,
            steps=self.logged_step(self.steps),
            losses=spread(logged, step) if own is None else loss_curve(own, self.steps),
            loss=recent(logged[-1:] if own is None else own),
            dev_f1=dev,
            updates_per_second=done / seconds if self.updates and seconds else None,
            seconds_left=(self.steps - self.step) * seconds / done if done else None,
            gpu_bytes=gpu_bytes(),
        )

    def _pause_if_due(self, ends_epoch: bool) -> None:
        if self.context.is_late:
            self.checkpoints.save_step()
            raise OutOfTime(self.spent)
        if self.checkpoints.is_due(ends_epoch):
            self.checkpoints.save_step()

    def wait_for_checkpoint(self) -> None:
        self._count_seconds()
        self.checkpoints.wait_for_tensors()
        self._call_began = time.perf_counter()

    def _count_seconds(self) -> None:
        if self._call_began is not None:
            seconds, self._call_began = time.perf_counter() - self._call_began, time.perf_counter()
            self.record["seconds"] += seconds
            self.spent.train_seconds += seconds

    def _seed_generators(self) -> None:
        """By the seed and the step, so that a method which draws from them trains alike with and without a pause."""
        seed = int(digest([self.task.seed, self.step])[:8], 16)
        random.seed(seed)
        np.random.seed(seed)
        if torch := sys.modules.get("torch"):
            torch.manual_seed(seed)
