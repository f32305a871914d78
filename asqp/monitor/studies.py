"""A sweep's Optuna studies, rebuilt in memory from its status: one for each search, and one for each stratum."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any

import optuna
from optuna.distributions import CategoricalDistribution
from optuna.trial import TrialState, create_trial

from asqp.config.naming import varying
from asqp.config.ranges import Range
from asqp.monitor.logged import Timings
from asqp.monitor.status import Status
from asqp.monitor.summary import curve
from asqp.monitor.view import strata
from asqp.scheduling.search.propose import distributions


def storage_of(
    status: Status, timings: Timings | None = None, others: Sequence[Status] = ()
) -> optuna.storages.InMemoryStorage:
    """The studies of `others` come after the sweep's own, and each study's name then says which sweep it is of."""
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    storage = optuna.storages.InMemoryStorage()
    for sweep in (status, *others):
        _add_studies(storage, sweep, timings or {}, f" (sweep {sweep['name']})" * bool(others))
    return storage


def _add_studies(storage: optuna.storages.InMemoryStorage, status: Status, timings: Timings, suffix: str) -> None:
    def add(name: str, owners: list[dict[str, Any]], points: list[dict[str, Any]], space: dict[str, Any]) -> None:
        optuna.create_study(storage=storage, study_name=name + suffix, direction="maximize", load_if_exists=True)
        study = storage.get_study_id_from_name(name + suffix)
        for owner, params in zip(owners, points, strict=True):
            trial = _trial(owner, params, space)
            trial.datetime_start, trial.datetime_complete = _times(owner, trial.state, status, timings)
            storage.create_new_trial(study, trial)  # `Study.add_trial` would refuse a trial whose times are unknown

    for search in status["searches"]:
        space = distributions({name: Range(tuple(r["values"]), r["scale"]) for name, r in search["ranges"].items()})
        add(f"search: {search['label']}", search["trials"], [trial["params"] for trial in search["trials"]], space)
    for name, cells in strata(status):
        settings = [cell["settings"] for cell in cells]
        choices = {setting: list(dict.fromkeys(own.get(setting) for own in settings)) for setting in varying(settings)}
        space = {setting: CategoricalDistribution(values) for setting, values in choices.items()}
        add(f"cells: {name}", cells, [{setting: own.get(setting) for setting in space} for own in settings], space)


def _trial(owner: dict[str, Any], params: dict[str, Any], space: dict[str, Any]) -> optuna.trial.FrozenTrial:
    """Its steps are percent of training."""
    states, points = {run["status"] for run in owner["runs"]}, curve(owner)
    if states & {"running", "pending"}:
        state = TrialState.RUNNING if "running" in states or points else TrialState.WAITING
    elif "pruned" in states:
        state = TrialState.PRUNED
    else:
        state = TrialState.COMPLETE if "finished" in states and points else TrialState.FAIL
    return create_trial(
        state=state,
        value=points[-1][1] if state == TrialState.COMPLETE else None,
        params=params,
        distributions=space,
        intermediate_values={round(100 * share): score for share, score in points},
    )


def _times(
    owner: dict[str, Any], state: TrialState, status: Status, timings: Timings
) -> tuple[datetime | None, datetime | None]:
    """Start and end. Optuna shows their distance as the duration, so the start is reckoned back from the end.

    The duration is then the work of all its seeds, without their pauses.
    """
    if state == TrialState.RUNNING:
        began = min((run["started"] for run in owner["runs"] if "started" in run), default=status["started"])
        return began and datetime.fromtimestamp(began), None
    known = [timings[key] for run in owner["runs"] if (key := (run["key"], run["status"])) in timings]
    if not (state.is_finished() and known):
        return None, None
    ended = datetime.fromtimestamp(max(timing.ended for timing in known))
    return ended - timedelta(seconds=sum(timing.seconds for timing in known)), ended
