"""A sweep's Optuna studies, rebuilt in memory from its status: one for each search, and one for each stratum."""

from typing import Any

import optuna
from optuna.distributions import CategoricalDistribution
from optuna.trial import TrialState, create_trial

from asqp.monitor.status import Status
from asqp.monitor.summary import curve
from asqp.monitor.view import strata
from asqp.settings import varying
from asqp.sweep.ranges import Range
from asqp.sweep.search.propose import distributions


def storage_of(status: Status) -> optuna.storages.InMemoryStorage:
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    storage = optuna.storages.InMemoryStorage()

    def study(name: str) -> optuna.Study:
        return optuna.create_study(storage=storage, study_name=name, direction="maximize", load_if_exists=True)

    for search in status["searches"]:
        space = distributions({name: Range(tuple(r["values"]), r["scale"]) for name, r in search["ranges"].items()})
        study(f"search: {search['label']}").add_trials(_trial(t, t["params"], space) for t in search["trials"])
    for name, cells in strata(status):
        settings = [cell["settings"] for cell in cells]
        choices = {setting: list(dict.fromkeys(own.get(setting) for own in settings)) for setting in varying(settings)}
        space = {setting: CategoricalDistribution(values) for setting, values in choices.items()}
        points = ({setting: own.get(setting) for setting in space} for own in settings)
        study(f"cells: {name}").add_trials(_trial(*pair, space) for pair in zip(cells, points, strict=True))
    return storage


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
