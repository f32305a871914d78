"""The sentences and figures about a status that the terminal and the page both show."""

import time
from statistics import fmean
from typing import Any

from asqp.durations import duration
from asqp.monitor.standing import counted, run_standing, run_standings, trial_standings
from asqp.monitor.status import Status, every_run
from asqp.store.history import run_tag
from asqp.store.sweeps import HEARTBEAT_SECONDS

#: After so many seconds without a heartbeat, the reader is told that a running sweep's status is old.
_QUIET = 6 * HEARTBEAT_SECONDS
_STATES = {
    "finished": "finished",
    "stopped": "stopped with runs left; the same command goes on",
    "interrupted": "interrupted; the same command goes on",
    "killed": "its launcher is gone; the same command goes on",
    "halted": "stopped by an error",
}


def headline(status: Status) -> str:
    """Such as `training for 5 min, about 2.0 h left`."""
    now = time.time()
    if status["state"] != "running":
        cause = f": {status['activity']}" * bool(status["activity"])
        return f"{_STATES[status['state']]} ({duration(max(0, now - status['updated']))} ago){cause}"
    parts = [status["activity"], f"launched {duration(max(0, now - status['started']))} ago"]
    if status["seconds_left"]:
        parts.append(f"about {duration(status['seconds_left'])} left")
    if status["deadline"]:
        parts.append(f"the time budget ends in {duration(max(0, status['deadline'] - now))}")
    if now - status["updated"] > _QUIET:
        parts.append(f"but the launcher has been silent for {duration(now - status['updated'])}")
    return ", ".join(parts)


def run_counts(status: Status) -> str:
    standings = run_standings(status)
    return f"{len(standings):,} runs: {counted(standings)}"


def trial_counts(status: Status) -> str | None:
    standings = trial_standings(status["searches"])
    return f"{len(standings):,} trials: {counted(standings)}" if standings else None


def curve(owner: dict[str, Any]) -> list[tuple[float, float]]:
    """A cell's mean dev F1 at each share of training, over the seeds that have got there."""
    scores: dict[float, list[float]] = {}
    for run in owner["runs"]:
        for share, score in run["dev_f1"]:
            scores.setdefault(share, []).append(score)
    return sorted((share, fmean(found)) for share, found in scores.items())


def best(status: Status) -> str | None:
    whole = [cell for cell in status["cells"] if all(run["status"] == "finished" for run in cell["runs"])]
    if not (scores := [(points[-1][1], cell["label"]) for cell in whole if (points := curve(cell))]):
        return None
    return "Best dev F1: {:.1f} ({})".format(*max(scores, key=lambda scored: scored[0]))


def runs_that_are(status: Status, state: str) -> list[tuple[str, dict[str, Any]]]:
    """With their names. `state` is a run's `status`, or `waiting` for the pending ones that are paused at a rung."""
    return [
        (f"{owner['label']} {run_tag(run['seed'], run.get('fold'))}", run)
        for owner, run in every_run(status)
        if state in (run["status"], run_standing(run).state)
    ]
