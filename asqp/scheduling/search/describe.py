"""A search as JSON, for the sweep's W&B log and its status."""

from typing import Any

from asqp.plan.grid import Cell
from asqp.scheduling.search.schedule import SearchSchedule
from asqp.scheduling.search.studies import Params


def described_studies(schedule: SearchSchedule) -> list[dict[str, Any]]:
    described = []
    for study in schedule.studies:
        trials = [_trial(schedule, trial, params) for trial, params in study.trials.items()]
        winner = schedule.winner(study)
        described.append(
            {
                "key": study.key,
                "label": study.label,
                "settings": study.cell.settings.effective(),
                "ranges": {name: {"values": r.values, "scale": r.scale} for name, r in study.ranges.items()},
                "planned": len(trials) + schedule.unproposed(study),
                "trials": trials,
                "winner": None if winner is None else list(study.trials).index(winner),
                "starts_at_own_values": study.start.keys() == study.ranges.keys(),
            }
        )
    return described


def _trial(schedule: SearchSchedule, trial: Cell, params: Params) -> dict[str, Any]:
    runs, verdict = schedule.plan.runs_of[trial], schedule.verdicts[trial]
    statuses = {schedule.status(run) for run in runs} | ({"pruned"} if verdict.pruned else set())
    return {
        "params": params,
        "status": next(status for status in ("pending", "failed", "pruned", "finished") if status in statuses),
        "dev_f1": schedule.score(trial),
        "decisions": [decision._asdict() for decision in verdict.decisions],
        "keys": [run.key for run in runs],
    }
