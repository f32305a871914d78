"""The jobs of 0.4.0 and the functions that did them. Each job is run as the task that stands for it."""

from collections.abc import Callable
from typing import Any

from pydantic import BaseModel

from asqp.config.plugins import Plugin
from asqp.config.settings import Settings
from asqp.digests import digest
from asqp.rewrite.augment import Rewriting
from asqp.rewrite.gate import Gate
from asqp.store.store import Store
from asqp.tasks.attempt import run_task
from asqp.tasks.evaluation import EvaluationTask
from asqp.tasks.measurements import ScoredRun
from asqp.tasks.rewriting import RewritingTask
from asqp.tasks.scoring import ScoringTask
from asqp.tasks.task import Reporter, Spent, TaskContext


class Scoring(BaseModel, frozen=True):
    #: What the scores are stored under. Unlike a task's key, it is the same for all pieces.
    key: str
    scorer: str
    rows: list[dict[str, Any]]

    def task(self) -> ScoringTask:
        return ScoringTask(key=digest([self.key, self.rows]), scorer_key=self.key, scorer=self.scorer, rows=self.rows)


class Evaluation(BaseModel, frozen=True):
    beams: int
    splits: dict[str, str]
    constrained: bool = False
    #: How many orders vote.
    views: int = 0
    vote_share: float = 0.5

    def scored_run(self) -> ScoredRun:
        voting: dict[str, Any] = {"votes": True, "top_k": self.views} if self.views else {"votes": False}
        return ScoredRun(**self.model_dump(exclude={"views"}), **voting)


class Job(BaseModel, frozen=True):
    """See `EvaluationTask`. The last three fields pass through from a plan, and 0.4.0 did not have them."""

    training_key: str
    settings: Settings
    seed: int
    backbone: str
    scorer_key: str
    categories: list[str]
    train: str
    evaluations: dict[str, Evaluation]
    rungs: list[float]
    ranked: bool
    stop: float
    scorer: str | None = None
    checkpoint_minutes: float | None = 0
    cpu: int | None = None
    gpu: float | None = None
    engine: str = "auto"
    plugins: tuple[Plugin, ...] = ()
    repeat: bool = False

    def task(self) -> EvaluationTask:
        evaluations = {key: each.scored_run() for key, each in self.evaluations.items()}
        return EvaluationTask.model_validate(dict(self) | {"key": self.training_key, "evaluations": evaluations})


def run_job(
    job: Job,
    place: TaskContext,
    report: Callable[[float], None] = lambda _: None,
    note: Callable[[str], None] = lambda _: None,
) -> Spent:
    return run_task(job.task(), place, Reporter(report, note))


def training_orders(job: Job, rows: list[dict[str, Any]], store: Store, place: TaskContext) -> list[tuple[str, ...]]:
    return job.task().orders(rows, place.model_copy(update={"workdir": store.workdir}))


def run_scoring(scoring: Scoring, place: TaskContext) -> None:
    run_task(scoring.task(), place)


def run_writing(writing: RewritingTask, place: TaskContext) -> None:
    run_task(writing, place)


def rewriting_for(writing: RewritingTask, store: Store, gate: Gate) -> Rewriting:
    return writing.rewriting(store, gate)


def is_late(place: TaskContext) -> bool:
    return place.is_late
