"""Running jobs as Ray Tune trials. Import this only once Ray is set up."""

import time
from collections import deque
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Protocol

from ray import tune
from ray.tune.experiment import Trial
from ray.tune.schedulers import FIFOScheduler
from ray.tune.search import Searcher

from asqp.executors.avoided_nodes import AvoidedNodes
from asqp.executors.chores import do_all
from asqp.executors.local_ray import environment
from asqp.executors.nodes import avoiding, live_nodes, this_node
from asqp.hardware import Allocation, Node
from asqp.model.allocator import keep_freed_memory
from asqp.tasks.attempt import DIED, Outcome, attempt
from asqp.tasks.task import Job, Scoring, Spent, TaskContext

_REPORT_SECONDS = 2
_NODE_SECONDS = 5


class Source(Protocol):
    """Hands out jobs, and hears how they go."""

    @property
    def idle(self) -> bool:
        """Whether no job is out."""
        ...

    def next_job(self) -> Job | None: ...

    def progressed(self, training_key: str, share: float | None) -> None: ...

    def ended(self, training_key: str, error: str | None) -> None: ...


class Watch(Protocol):
    """Hears more than a source does, and may stop all jobs."""

    def placed(self, training_key: str, node: str) -> None: ...

    def noted(self, training_key: str, text: str) -> None: ...

    def concluded(self, training_key: str, outcome: Outcome) -> None: ...

    def tick(self, nodes: Sequence[Node] | None) -> bool: ...


def score_all(
    scorings: Sequence[Scoring], place: TaskContext, share: Allocation
) -> Iterator[tuple[Scoring, str | None]]:
    """Each scoring with its error, if any."""
    return do_all(scorings, place, share)


def _trial(config: dict[str, Any]) -> None:
    job, place = Job.model_validate_json(config["job"]), TaskContext.model_validate_json(config["place"])
    reported = time.monotonic()

    def report(share: float) -> None:
        nonlocal reported
        if time.monotonic() - reported > _REPORT_SECONDS:
            tune.report({"share": share})
            reported = time.monotonic()

    def work() -> Spent:
        from asqp.tasks.training import run_job

        return run_job(job, place, report, lambda text: tune.report({"note": text}))

    keep_freed_memory()
    identity, name = this_node()
    tune.report({"share": None, "node": name, "node_id": identity})
    outcome = attempt(work, place, f"{job.training_key}.log")
    tune.report({"outcome": outcome.model_dump_json()})
    if outcome.spoils_worker:  # Tune gives the next job a new one
        raise RuntimeError(outcome.error)


def _resources(config: dict[str, Any]) -> tune.PlacementGroupFactory:
    selector: Any = {"bundle_label_selector": [avoiding(set(config["avoid"]))]} if config["avoid"] else {}
    return tune.PlacementGroupFactory([{"CPU": config["cpu"], "GPU": config["gpu"]}], **selector)


class _JobSearcher(Searcher):
    """Suggests whatever job the source has ready. The store holds all state, so Tune has none to save."""

    def __init__(self, source: Source, place: TaskContext, share: Allocation, watch: Watch | None) -> None:
        super().__init__()
        self._source, self._place, self._share, self._watch = source, place, share, watch
        self._trainings: dict[str, str] = {}
        self._errors: dict[str, str | None] = {}
        self._nodes: dict[str, str] = {}
        self._suspects = AvoidedNodes(live_nodes)

    def suggest(self, trial_id: str) -> Any:
        if (job := self._source.next_job()) is None:
            return Searcher.FINISHED if self._source.idle else None
        self._trainings[trial_id] = job.training_key
        cpu, gpu = job.cpu or self._share.cpu, self._share.gpu if job.gpu is None else job.gpu
        place = self._place.model_copy(update={"threads": cpu, "gpu": bool(gpu)}) if job.cpu else self._place
        texts = {"job": job.model_dump_json(), "place": place.model_dump_json()}
        return texts | {"cpu": cpu, "gpu": gpu, "avoid": sorted(self._suspects.to_avoid(job.training_key, cpu, gpu))}

    def on_trial_result(self, trial_id: str, result: dict[str, Any]) -> None:
        key, watch = self._trainings[trial_id], self._watch
        if "node" in result:
            self._nodes[trial_id] = result["node_id"]
            if watch:
                watch.placed(key, result["node"])
        if "share" in result:
            self._source.progressed(key, result["share"])
        if watch and "note" in result:
            watch.noted(key, result["note"])
        if "outcome" in result:
            outcome = Outcome.model_validate_json(result["outcome"])
            self._errors[trial_id] = outcome.error
            if outcome.kind == "blind":
                self._suspects.found_blind(self._nodes[trial_id])
            if watch:
                watch.concluded(key, outcome)

    def on_trial_complete(self, trial_id: str, result: dict[str, Any] | None = None, error: bool = False) -> None:
        if key := self._trainings.pop(trial_id, None):
            cause, node = self._errors.pop(trial_id, DIED), self._nodes.pop(trial_id, None)
            self._suspects.ended(key, node, failed=cause is not None)
            self._source.ended(key, cause)

    def withdraws(self, trial: Trial) -> bool:
        """Whether a waiting trial is to be stopped, so that its job can ask for other nodes."""
        key, config = self._trainings[trial.trial_id], trial.config
        if not self._suspects.is_stranded(key, config["cpu"], config["gpu"], config["avoid"]):
            return False
        if self._watch:
            self._watch.concluded(key, Outcome(kind="withdrawn"))
        return True

    def save_to_dir(self, checkpoint_dir: str, session_str: str = "default") -> None:
        pass

    def __getstate__(self) -> dict[str, Any]:
        return {}


class _Queue(FIFOScheduler):
    """Tune's own looks through every trial there ever was, ten times a second."""

    def __init__(self, searcher: _JobSearcher) -> None:
        super().__init__()
        self._searcher, self._checked = searcher, time.monotonic()
        self._trials: deque[Trial] = deque()

    def on_trial_add(self, tune_controller: Any, trial: Trial) -> None:
        self._trials.append(trial)

    def choose_trial_to_run(self, tune_controller: Any) -> Trial | None:
        if time.monotonic() - self._checked > _NODE_SECONDS:
            self._checked = time.monotonic()
            self._trials = deque(trial for trial in self._trials if trial.status == Trial.PENDING)
            for trial in filter(self._searcher.withdraws, self._trials):
                tune_controller.stop_trial(trial)
        while self._trials and self._trials[0].status != Trial.PENDING:
            self._trials.popleft()
        return self._trials[0] if self._trials else None

    def __getstate__(self) -> dict[str, Any]:
        return {}


class _Ticker(tune.Stopper):
    def __init__(self, watch: Watch) -> None:
        self._watch, self._polled = watch, -float("inf")

    def __call__(self, trial_id: str, result: dict[str, Any]) -> bool:
        return False

    def stop_all(self) -> bool:
        if due := time.monotonic() - self._polled > _NODE_SECONDS:
            self._polled = time.monotonic()
        return self._watch.tick(live_nodes() if due else None)

    def __getstate__(self) -> dict[str, Any]:
        return {}


def run_all(
    source: Source, place: TaskContext, share: Allocation, scratch: Path, watch: Watch | None = None, waiting: int = 0
) -> None:
    """Each stretch of a run between two rungs is one trial, so a paused run holds no worker.

    `share` is for jobs that name no resources. At most `waiting` trials wait for theirs.
    """
    settings = {
        "TUNE_MAX_PENDING_TRIALS_PG": str(waiting or min(share.slots, 16)),
        "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
        "TUNE_DISABLE_STRICT_METRIC_CHECKING": "1",
        "TUNE_DISABLE_SIGINT_HANDLER": "1",
        "TUNE_GLOBAL_CHECKPOINT_S": "1e9",
    }
    searcher = _JobSearcher(source, place, share, watch)
    with environment(settings):
        tune.Tuner(
            tune.with_resources(_trial, _resources),
            tune_config=tune.TuneConfig(
                search_alg=searcher,
                scheduler=_Queue(searcher),
                num_samples=-1,
                reuse_actors=True,
                trial_dirname_creator=lambda trial: str(trial.trial_id),
            ),
            run_config=tune.RunConfig(
                name="sweep", storage_path=str(scratch / "tune"), verbose=0, stop=_Ticker(watch) if watch else None
            ),
        ).fit()
