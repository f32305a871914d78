"""Running jobs as Ray Tune trials, and order scoring on Ray actors. Import this only once Ray is set up."""

import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from itertools import cycle
from pathlib import Path
from typing import Any, Protocol

import ray
from ray import tune
from ray.tune.search import Searcher

from asqp.chatter import diverted
from asqp.cluster.local import environment
from asqp.sweep.hardware import Share
from asqp.sweep.job import Job, Scoring, Workplace

_REPORT_SECONDS = 5
_DIED = "the worker process died, perhaps for lack of memory. More CPUs per run mean fewer runs at once."


class Source(Protocol):
    """Hands out jobs, and hears how they go."""

    @property
    def idle(self) -> bool:
        """Whether no job is out."""
        ...

    def next_job(self) -> Job | None: ...

    def progressed(self, training_key: str, share: float | None) -> None: ...

    def ended(self, training_key: str, error: str | None) -> None: ...


def _attempt(work: Callable[[], None], log: Path) -> str | None:
    """Gives the error, if any. An exception would cost the worker its process, and with it torch's import."""
    with diverted(log):
        try:
            work()
        except Exception as error:
            traceback.print_exc()
            return f"{type(error).__name__}: {error}"
    return None


class _Scorer:
    """An actor and no task: it imports torch once, and its end frees its GPU's memory for the trials."""

    def score(self, scoring: Scoring, place: Workplace) -> str | None:
        def work() -> None:
            from asqp.sweep.worker import run_scoring  # the launcher itself never imports torch

            run_scoring(scoring, place)

        return _attempt(work, place.logs / "orders.log")


def score_all(scorings: Sequence[Scoring], place: Workplace, share: Share) -> Iterator[tuple[Scoring, str | None]]:
    """Each scoring with its error, if any."""
    actor: Any = ray.remote(num_cpus=share.cpu, num_gpus=share.gpu)(_Scorer)
    scorers = [actor.remote() for _ in range(min(share.slots, len(scorings)))]
    results = [scorer.score.remote(scoring, place) for scoring, scorer in zip(scorings, cycle(scorers))]
    for scoring, result in zip(scorings, results, strict=True):
        try:
            yield scoring, ray.get(result)
        except ray.exceptions.RayError:
            yield scoring, _DIED
    for scorer in scorers:
        ray.kill(scorer)


def _trial(config: dict[str, str]) -> None:
    job, place = Job.model_validate_json(config["job"]), Workplace.model_validate_json(config["place"])
    reported = time.monotonic()

    def report(share: float) -> None:
        nonlocal reported
        if time.monotonic() - reported > _REPORT_SECONDS:
            tune.report({"share": share})
            reported = time.monotonic()

    def work() -> None:
        from asqp.sweep.worker import run_job

        run_job(job, place, report)

    tune.report({"share": None})
    tune.report({"outcome": _attempt(work, place.logs / f"{job.training_key}.log") or ""})


class _JobSearcher(Searcher):
    """Suggests whatever job the source has ready. The store holds all state, so Tune has none to save."""

    def __init__(self, source: Source, place: Workplace) -> None:
        super().__init__()
        self._source, self._place = source, place.model_dump_json()
        self._trainings: dict[str, str] = {}

    def suggest(self, trial_id: str) -> Any:
        if job := self._source.next_job():
            self._trainings[trial_id] = job.training_key
            return {"job": job.model_dump_json(), "place": self._place}
        return Searcher.FINISHED if self._source.idle else None

    def on_trial_result(self, trial_id: str, result: dict[str, Any]) -> None:
        if "share" in result:
            self._source.progressed(self._trainings[trial_id], result["share"])

    def on_trial_complete(self, trial_id: str, result: dict[str, Any] | None = None, error: bool = False) -> None:
        self._source.ended(self._trainings.pop(trial_id), (result or {}).get("outcome", _DIED) or None)

    def save_to_dir(self, checkpoint_dir: str, session_str: str = "default") -> None:
        pass

    def __getstate__(self) -> dict[str, Any]:
        return {}


def run_all(source: Source, place: Workplace, share: Share, scratch: Path) -> None:
    """Each stretch of a run between two rungs is one trial, so a paused run holds no worker."""
    settings = {
        "TUNE_MAX_PENDING_TRIALS_PG": str(min(share.slots, 16)),
        "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
        "TUNE_DISABLE_STRICT_METRIC_CHECKING": "1",
        "TUNE_DISABLE_SIGINT_HANDLER": "1",
        "TUNE_GLOBAL_CHECKPOINT_S": "1e9",
    }
    with environment(settings):
        tune.Tuner(
            tune.with_resources(_trial, {"cpu": share.cpu, "gpu": share.gpu}),
            tune_config=tune.TuneConfig(
                search_alg=_JobSearcher(source, place),
                num_samples=-1,
                reuse_actors=True,
                trial_dirname_creator=lambda trial: str(trial.trial_id),
            ),
            run_config=tune.RunConfig(name="sweep", storage_path=str(scratch / "tune"), verbose=0),
        ).fit()
