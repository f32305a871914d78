"""Running tasks as Ray Tune trials. Import this only once Ray is set up."""

import base64
import json
import pickle
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import cloudpickle
from ray import tune
from ray.tune.experiment import Trial
from ray.tune.schedulers import FIFOScheduler
from ray.tune.search import Searcher

from asqp.executors.avoided_nodes import AvoidedNodes
from asqp.executors.courier import Courier
from asqp.executors.executor import TaskSource, context_for
from asqp.executors.local_ray import environment
from asqp.executors.nodes import avoiding, live_nodes, this_node
from asqp.model.allocator import keep_freed_memory
from asqp.tasks.attempt import DIED, Outcome, attempt, run_task
from asqp.tasks.readings import Reading
from asqp.tasks.task import Reporter, TaskContext

_NODE_SECONDS = 5


def _trial(config: dict[str, Any]) -> None:
    task, context = pickle.loads(base64.b64decode(config["task"]))
    keep_freed_memory()
    (identity, name), courier = this_node(), Courier(tune.report)
    courier.send(node=name, node_id=identity)
    reporter = Reporter(
        progress=lambda share: courier.update(share=share),
        note=lambda text: courier.send(note=text),
        reading=lambda reading: courier.update(reading=json.dumps(reading)),
    )
    outcome = attempt(partial(run_task, task, context, reporter), context, task.log)
    courier.finish(outcome=outcome.model_dump_json())
    if outcome.spoils_worker:  # Tune gives the next task a new one
        raise RuntimeError(outcome.error)


def _resources(config: dict[str, Any]) -> tune.PlacementGroupFactory:
    selector: Any = {"bundle_label_selector": [avoiding(set(config["avoid"]))]} if config["avoid"] else {}
    return tune.PlacementGroupFactory([{"CPU": config["cpu"], "GPU": config["gpu"]}], **selector)


class _TaskSearcher(Searcher):
    """Suggests whatever task the source has ready. The store holds all state, so Tune has none to save."""

    def __init__(self, source: TaskSource, context: TaskContext) -> None:
        super().__init__()
        self._source, self._context = source, context
        #: By trial: its task's key, how that ended, and its node.
        self._keys: dict[str, str] = {}
        self._outcomes: dict[str, Outcome] = {}
        self._nodes: dict[str, str] = {}
        self._avoided = AvoidedNodes(live_nodes)
        #: What the source has raised, as when its store fails.
        self.failure: Exception | None = None

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        """Tune would take an error for the trial's, and the source would wait for that task for ever."""
        try:
            yield
        except Exception as error:
            self.failure = self.failure or error

    def suggest(self, trial_id: str) -> Any:
        if self.failure:
            return None
        if (task := self._source.next_task()) is None:
            return Searcher.FINISHED if self._source.idle else None
        self._keys[trial_id], cpu, gpu = task.key, task.cpu or 1, task.gpu or 0
        text = base64.b64encode(cloudpickle.dumps((task, context_for(task, self._context)))).decode()
        return {"task": text, "cpu": cpu, "gpu": gpu, "avoid": sorted(self._avoided.to_avoid(task.key, cpu, gpu))}

    def on_trial_result(self, trial_id: str, result: dict[str, Any]) -> None:
        with self._guarded():
            self._pass_on(trial_id, result)

    def _pass_on(self, trial_id: str, result: dict[str, Any]) -> None:
        key = self._keys[trial_id]
        if "node" in result:
            self._nodes[trial_id] = result["node_id"]
            self._source.started(key, result["node"])
        if "share" in result:
            self._source.progressed(key, result["share"])
        if "reading" in result:
            self._source.read(key, Reading(*json.loads(result["reading"])))
        if "note" in result:
            self._source.noted(key, result["note"])
        if "outcome" in result:
            outcome = self._outcomes[trial_id] = Outcome.model_validate_json(result["outcome"])
            if outcome.kind == "blind":
                self._avoided.found_blind(self._nodes[trial_id])

    def on_trial_complete(self, trial_id: str, result: dict[str, Any] | None = None, error: bool = False) -> None:
        if (key := self._keys.pop(trial_id, None)) and not self.failure:
            outcome = self._outcomes.pop(trial_id, Outcome(kind="failed", error=DIED))
            self._avoided.ended(key, self._nodes.pop(trial_id, None), failed=outcome.error is not None)
            with self._guarded():
                self._source.finished(key, outcome)

    def withdraws(self, trial: Trial) -> bool:
        """Whether a waiting trial is to be stopped, so that its task can ask for other nodes."""
        key, config = self._keys[trial.trial_id], trial.config
        if is_stranded := self._avoided.is_stranded(key, config["cpu"], config["gpu"], config["avoid"]):
            self._outcomes[trial.trial_id] = Outcome(kind="withdrawn", error="it waited for nodes that are gone")
        return is_stranded

    def save_to_dir(self, checkpoint_dir: str, session_str: str = "default") -> None:
        pass

    def __getstate__(self) -> dict[str, Any]:
        return {}


class _Queue(FIFOScheduler):
    """Tune's own looks through every trial there ever was, ten times a second."""

    def __init__(self, searcher: _TaskSearcher) -> None:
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
            _forget_ended(tune_controller._tune_controller)
        while self._trials and self._trials[0].status != Trial.PENDING:
            self._trials.popleft()
        return self._trials[0] if self._trials else None

    def __getstate__(self) -> dict[str, Any]:
        return {}


def _forget_ended(controller: Any) -> None:
    """Tune keeps every trial for its table of results, which nothing here reads. It wants one to make that of."""
    trials = controller.get_trials()
    ended = {trial for trial in trials[1:] if trial.is_finished() and trial not in controller._trial_to_actor}
    trials[:] = [trial for trial in trials if trial not in ended]
    for kept in (controller._stopped_trials, controller._failed_trials, controller._trials_to_cache):
        kept -= ended
    controller._pending_trials_list[:] = [trial for trial in controller._pending_trials_list if trial not in ended]
    actors = controller._actor_manager  # a trial that is given a used worker leaves its request for a new one behind
    for actor in actors._pending_actors_to_enqueued_actor_tasks.keys() - actors._pending_actors_to_attrs.keys():
        del actors._pending_actors_to_enqueued_actor_tasks[actor]


class _Ticker(tune.Stopper):
    def __init__(self, source: TaskSource, searcher: _TaskSearcher) -> None:
        self._source, self._searcher, self._polled = source, searcher, -float("inf")

    def __call__(self, trial_id: str, result: dict[str, Any]) -> bool:
        return False

    def stop_all(self) -> bool:
        if due := time.monotonic() - self._polled > _NODE_SECONDS:
            self._polled = time.monotonic()
        return bool(self._searcher.failure) or self._source.tick(live_nodes() if due else None)

    def __getstate__(self) -> dict[str, Any]:
        return {}


def run_trials(source: TaskSource, context: TaskContext, scratch: Path, waiting: int) -> None:
    """Each task is one trial, so a run that is paused at a rung holds no worker. A worker takes one after another."""
    settings = {
        "TUNE_MAX_PENDING_TRIALS_PG": str(waiting),
        "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
        "TUNE_DISABLE_STRICT_METRIC_CHECKING": "1",
        "TUNE_DISABLE_SIGINT_HANDLER": "1",
        "TUNE_GLOBAL_CHECKPOINT_S": "1e9",
    }
    searcher = _TaskSearcher(source, context)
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
                name="sweep",
                storage_path=str(scratch / "tune"),
                verbose=0,
                stop=_Ticker(source, searcher),
                progress_reporter=tune.CLIReporter(),  # the one that Tune takes in a notebook clears the cell's output
            ),
        ).fit()
    if searcher.failure:
        raise searcher.failure
