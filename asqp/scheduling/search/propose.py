"""Optuna's TPE, asked for one wave of trials at a time. The same results give the same wave."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from asqp.config.ranges import Range
from asqp.scheduling.search.studies import Params

#: So many trials are drawn at random, the same ones in every study.
RANDOM_TRIALS = 4
_ASKS_PER_TRIAL = 8
_DRAWS = 300


class Result(NamedTuple):
    params: Params
    #: Dev F1 at each rung that was reached.
    rungs: list[float]
    #: `None` for a trial that was pruned or failed.
    final: float | None


def distributions(ranges: Mapping[str, Range]) -> dict[str, Any]:
    from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution

    def of(allowed: Range) -> Any:
        if allowed.scale == "choice":
            return CategoricalDistribution(allowed.values)
        kind = IntDistribution if isinstance(allowed.values[0], int) else FloatDistribution
        return kind(allowed.values[0], allowed.values[1], log=allowed.scale == "log")

    return {name: of(allowed) for name, allowed in ranges.items()}


def propose(
    ranges: Mapping[str, Range], start: Params, results: Sequence[Result], count: int, is_new: Callable[[Params], bool]
) -> list[Params]:
    """`count` points for which `is_new` holds, or as many as can be found. A study's first has the `start` values."""
    import optuna

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    space, seed, states = distributions(ranges), len(results), optuna.trial.TrialState
    with warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning):
        # The constant liar keeps the trials of one wave apart.
        sampler = optuna.samplers.TPESampler(n_startup_trials=RANDOM_TRIALS, seed=seed, constant_liar=True)
    study = optuna.create_study(direction="maximize", sampler=sampler)
    for params, rungs, final in results:  # a failed trial counts as the worst kind of pruned one
        study.add_trial(
            optuna.trial.create_trial(
                state=states.PRUNED if final is None else states.COMPLETE,
                value=final,
                params=params,
                distributions=space,
                intermediate_values=dict(enumerate(rungs)),
            )
        )
    wave: list[Params] = []
    for asked in range(count * _ASKS_PER_TRIAL + _DRAWS):
        if asked == count * _ASKS_PER_TRIAL:  # among few choices, TPE keeps to those it knows
            study.sampler = optuna.samplers.RandomSampler(seed)
        trial = study.ask(space)
        params = {name: ranges[name].rounded(value) for name, value in trial.params.items()}
        if not results and not asked:
            params |= start
        if not is_new(params):
            study.tell(trial, state=states.FAIL)
            continue
        wave.append(params)
        if len(wave) == count:
            break
    return wave
