"""Asking Optuna's successive halving and its Wilcoxon test about the cells of one rung, whatever order they came in."""

import warnings
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from statistics import fmean
from typing import Any

from asqp.metrics.sentence_counts import unpacked


def reduction_factor(keep: float) -> int:
    return max(2, round(1 / keep))


@lru_cache(maxsize=4096)
def halving_survivors(scores: tuple[float, ...], keep: float) -> tuple[bool, ...]:
    """The pruner judges a trial by those that came before it, so each that is asked about comes last."""
    ranked = sorted(scores)

    def goes_on(place: int) -> bool:
        study = _study("SuccessiveHalvingPruner", min_resource=1, reduction_factor=reduction_factor(keep))
        for score in (*ranked[:place], *ranked[place + 1 :], ranked[place]):
            (trial := study.ask()).report(score, 1)
            is_pruned = trial.should_prune()
        return not is_pruned

    lowest = ranked[bisect_left(range(len(ranked)), True, key=goes_on)] if ranked else 0
    return tuple(score >= lowest for score in scores)


@lru_cache(maxsize=4096)
def is_clearly_behind(counts: tuple[str, ...], leader: tuple[str, ...], p: float) -> bool:
    """Given the packed counts of each run of two cells. The pairs are the dev sentences that both were scored on."""
    import optuna

    ours, theirs = _sentence_scores(counts), _sentence_scores(leader)
    common = sorted(ours.keys() & theirs.keys())
    study = _study("WilcoxonPruner", p_threshold=p)
    for value, scores in ((1, theirs), (0, ours)):
        steps = dict(enumerate(map(scores.__getitem__, common)))
        study.add_trial(trial := optuna.trial.create_trial(value=value, intermediate_values=steps))
    return bool(study.pruner.prune(study, trial))


def _sentence_scores(runs: Sequence[str]) -> dict[tuple[str, int], float]:
    """Each sentence's own F1, as the mean over the seeds."""
    found = defaultdict(list)
    for run in runs:
        for sentence, counts in unpacked(run).items():
            found[sentence].append(counts.f1)
    return {sentence: round(fmean(scores), 9) for sentence, scores in found.items()}


def _study(pruner: str, **options: float) -> Any:
    import optuna  # half a second, which a sweep without pruning need not spend

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    with warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning):
        chosen = getattr(optuna.pruners, pruner)(**options)
    return optuna.create_study(direction="maximize", pruner=chosen, sampler=optuna.samplers.RandomSampler(0))
