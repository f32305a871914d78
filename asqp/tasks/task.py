"""What the launcher hands to a worker: plain values, and keys into the store."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel

from asqp.config.settings import Settings

#: Where a sweep is silent, checkpoints are so many seconds apart, and so many times as long as one takes to write.
_CHECKPOINT_SECONDS, _CHECKPOINT_FACTOR = 60, 30


def checkpoint_interval(minutes: float | None, write_seconds: float) -> float:
    """The least seconds between two checkpoints, given `checkpoint_minutes` and how long the last one took."""
    return max(_CHECKPOINT_SECONDS, _CHECKPOINT_FACTOR * write_seconds) if minutes is None else 60 * minutes


class TaskContext(BaseModel, frozen=True):
    workdir: Path
    #: The folder for what the libraries print.
    logs: Path
    threads: int
    gpu: bool
    #: When to save and stop, in seconds since 1970.
    deadline: float | None = None
    #: A file that shows a node that it sees the launcher's work directory.
    marker: Path | None = None
    #: Whether a node whose GPUs exist for Ray alone trains on its CPU.
    logical_gpus: bool = False


class Scoring(BaseModel, frozen=True):
    """Score the 24 orders of some sentences."""

    key: str
    scorer: str
    rows: list[dict[str, Any]]
    engine: str = "auto"


class Writing(BaseModel, frozen=True):
    """Rewrite some sentences with a teacher that comes with the package."""

    key: str
    rows: list[dict[str, Any]]
    mode: str
    teacher: str
    tau: int
    gate: str
    #: The source and the identity of the model that judges fluency.
    fluency: tuple[str, str] | None


class Evaluation(BaseModel, frozen=True):
    beams: int
    #: The stored sentences of `dev`, `test` and perhaps `adv`.
    splits: dict[str, str]
    constrained: bool = False
    #: How many orders vote.
    views: int = 0
    vote_share: float = 0.5


class Job(BaseModel, frozen=True):
    """Train as far as `stop`, and measure at each rung on the way."""

    training_key: str
    settings: Settings
    seed: int
    backbone: str
    scorer_key: str
    categories: list[str]
    train: str
    #: By the key of each run that shares the training.
    evaluations: dict[str, Evaluation]
    rungs: list[float]
    #: Whether pruning decides on the scores at the rungs.
    ranked: bool
    stop: float
    #: The model for order scores that the store lacks.
    scorer: str | None = None
    #: The least time between two checkpoints at an epoch's end, or `None` to save by time alone.
    checkpoint_minutes: float | None = 0
    #: What the job takes, if not what the sweep's other jobs do.
    cpu: int | None = None
    gpu: float | None = None
    engine: str = "auto"
    #: Whether its runs have finished, and it is trained again for its weights.
    repeat: bool = False


class Spent(BaseModel):
    """What a job did, and in how many seconds."""

    #: The share of the training's updates.
    trained: float = 0
    train_seconds: float = 0
    #: The key of a run and the share of training, for each evaluation.
    evaluated: list[tuple[str, float]] = []
    decode_seconds: float = 0
    saved_bytes: int = 0
    #: How long the job waited for checkpoints to be written or read, and how long the writing took in all.
    save_seconds: float = 0
    write_seconds: float = 0
    #: Why the job ran on another engine than it was asked to.
    engine_note: str | None = None
