"""What the launcher hands to a worker: plain values, and keys into the store."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel

from asqp.settings import Settings


class Workplace(BaseModel, frozen=True):
    workdir: Path
    #: The folder for what the libraries print.
    logs: Path
    threads: int
    gpu: bool


class Scoring(BaseModel, frozen=True):
    """Score the 24 orders of some sentences."""

    key: str
    scorer: str
    rows: list[dict[str, Any]]


class Evaluation(BaseModel, frozen=True):
    beams: int
    #: The stored sentences of `dev`, `test` and perhaps `adv`.
    splits: dict[str, str]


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
