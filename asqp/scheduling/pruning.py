"""Which cells go on after each rung. This is a function of the stored dev scores, and of nothing else."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from statistics import fmean
from typing import Any, NamedTuple, TypeVar

from asqp.config.settings import DEFAULTS, UNTRAINED
from asqp.config.spec import Prune
from asqp.digests import digest
from asqp.plan.grid import Cell
from asqp.scheduling.pruners import halving_survivors, is_clearly_behind, reduction_factor
from asqp.store.store import END, Record

T = TypeVar("T")
_AUGMENTATION = ("augment", "teacher", "tau")
#: Brackets are dealt by a hash of the settings. Any other than these is left out of it at its default, so that a stored
#: sweep keeps its brackets when a release adds one. This list never changes.
_ALWAYS_DEALT = frozenset(
    """dataset fraction subset order top_k template entropy augment tau teacher tries gate backbone lora lora_dropout
    gradient_checkpointing recipe freeze_embeddings epochs batch_size lr schedule warmup weight_decay clip beams
    vote_share attack""".split()  # noqa: SIM905 (a list would take a line for each)
)


class Decision(NamedTuple):
    rung: float
    #: The mean dev F1 of the cell's seeds, if it has one.
    score: float | None
    kept: bool
    #: `rank`, `protected`, `twin` (of a surviving augmented cell), or `unranked`.
    reason: str


@dataclass
class Verdict:
    #: How far the cell may train: the first rung that it has not passed, or the end.
    reach: float = END
    pruned: bool = False
    decisions: list[Decision] = field(default_factory=list)


@lru_cache(maxsize=4096)
def survivors(scores: tuple[float, ...], keep: float) -> tuple[bool, ...]:
    """For each score, whether Optuna's pruner keeps it: the best `keep`, rounded up, and their ties.

    The pruner compares against complete trials only, so its answer would depend on who finishes first.
    Every cell of the rung is therefore added as complete before any is asked about.
    """
    kept = _number_kept(len(scores), keep)
    if kept >= len(scores):
        return (True,) * len(scores)
    import optuna  # half a second, which a sweep without pruning need not spend

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    # The percentile falls midway between the last score to keep and the first to drop.
    pruner = optuna.pruners.PercentilePruner(100 * (kept - 0.5) / (len(scores) - 1), n_startup_trials=0)
    study = optuna.create_study(direction="maximize", pruner=pruner)
    study.add_trials(optuna.trial.create_trial(value=score, intermediate_values={0: score}) for score in scores)
    return tuple(not pruner.prune(study, trial) for trial in study.get_trials(deepcopy=False))


def cut_off(scores: Sequence[float], keep: float) -> float:
    """The lowest of the scores that `survivors` keeps."""
    return sorted(scores, reverse=True)[_number_kept(len(scores), keep) - 1]


def share_kept(cells: int, keep: float) -> float:
    return _number_kept(cells, keep) / max(1, cells)


def share_by_rank(cells: int, prune: Prune) -> float:
    """Of so many cells with no ties. For `wilcoxon` it is a guess."""
    if prune.rule == "halving" and prune.keep < 1:
        return max(1, cells // reduction_factor(prune.keep)) / max(1, cells)
    return share_kept(cells, prune.keep)


def _number_kept(cells: int, keep: float) -> int:
    return max(1, math.ceil(round(cells * keep, 9)))


def strata(cells: Iterable[Cell], within: Iterable[str]) -> list[list[Cell]]:
    groups = defaultdict(list)
    names = tuple(within)
    for cell in cells:
        # A method that trains nothing competes with no other, neither at a rung nor for keeping weights.
        untrained = cell.settings.method if cell.settings.method in UNTRAINED else None
        groups[untrained, *map(cell.settings.effective().get, names)].append(cell)
    return list(groups.values())


def families(cells: Iterable[Cell], prune: Prune) -> list[list[Cell]]:
    """Strata joined across augmentation, since an augmented cell's fate bears on its twin's."""
    groups = strata(cells, (name for name in prune.within if name not in _AUGMENTATION))
    family_of = {cell: group for group in groups for cell in group}
    for cell in family_of:  # an override that follows `augment` can put a twin in another group
        if cell.twin and (other := family_of[cell.twin]) is not family_of[cell]:
            family_of.update(dict.fromkeys(other, family_of[cell]))
            family_of[cell] += other
            other.clear()
    return [group for group in groups if group]


def brackets(family: Sequence[Cell], prune: Prune) -> list[list[Cell]]:
    """The groups that are ranked, in the order to train them.

    Augmented strata come first: their twins then need not wait on disk for a rescue. A large stratum is
    dealt into brackets by a hash of the settings, so that the order of the axes does not matter.
    """
    groups = []
    for stratum in sorted(strata(family, prune.within), key=lambda cells: cells[0].settings.augment == "none"):
        groups += dealt(stratum, prune.bracket, lambda cell: cell.settings.effective())
    return groups


def dealt(stratum: Sequence[T], size: int, settings: Callable[[T], Mapping[str, Any]]) -> list[list[T]]:
    """A stratum as brackets of at most `size` cells. `settings` gives a cell's effective settings."""
    count = math.ceil(len(stratum) / size)
    cells = sorted(stratum, key=lambda cell: _lot(settings(cell))) if count > 1 else list(stratum)
    return [cells[first::count] for first in range(count)]


def _lot(settings: Mapping[str, Any]) -> str:
    return digest(
        {name: value for name, value in settings.items() if name in _ALWAYS_DEALT or value != DEFAULTS.get(name)}
    )


def judge(
    groups: Sequence[Sequence[Cell]],
    prune: Prune,
    records: Callable[[Cell], Sequence[Record]],
    rungs_of: Callable[[Cell], Sequence[float]] | None = None,
) -> dict[Cell, Verdict]:
    """The verdict so far on each cell of one family. More scores add to it and never overturn it.

    `rungs_of` gives the rungs as shares of a cell's own training, if those differ from cell to cell.
    """
    verdicts = {cell: Verdict() for group in groups for cell in group}
    rescuers = defaultdict(list)
    for cell in verdicts:
        if cell.twin:
            rescuers[cell.twin].append(cell)

    for number, rung in enumerate(prune.rungs):
        shares = {cell: rungs_of(cell)[number] if rungs_of else rung for cell in verdicts}
        scores = {cell: mean_score(records(cell), share) for cell, share in shares.items()}
        counts = {cell: _counts(records(cell), share) for cell, share in shares.items() if prune.rule == "wilcoxon"}
        ranks: dict[Cell, bool] = {}
        for group in groups:
            ranks |= _rank(group, verdicts, scores, counts, prune)
        for cell in sorted(verdicts, key=lambda cell: cell in rescuers):  # twins last
            verdict = verdicts[cell]
            if verdict.reach < END:
                continue
            others = [verdicts[other] for other in rescuers.get(cell, ()) if not verdicts[other].pruned]
            score = None if math.isnan(scores[cell] or 0) else scores[cell]
            if cell.protected:
                reason = "protected"
            elif ranks.get(cell):
                reason = "rank" if score is not None else "unranked"
            elif any(other.reach == END for other in others):
                reason = "twin"
            else:
                verdict.reach, verdict.pruned = shares[cell], cell in ranks and not others
                reason = "rank"
            if verdict.pruned or verdict.reach == END:
                verdict.decisions.append(Decision(rung, score, not verdict.pruned, reason))
    return verdicts


def judge_waves(
    waves: Sequence[Sequence[Cell]], prune: Prune, records: Callable[[Cell], Sequence[Record]]
) -> dict[Cell, Verdict]:
    """The verdict so far on a study's trials. Each is ranked among those of its own wave and of the earlier ones."""
    verdicts = {cell: Verdict() for wave in waves for cell in wave}
    for rung in prune.rungs:
        seen: list[float] = []
        waiting = False
        for wave in waves:
            live = [cell for cell in wave if verdicts[cell].reach == END]
            scores = {cell: score for cell in live if (score := mean_score(records(cell), rung)) is not None}
            waiting = waiting or len(scores) < sum(not verdicts[cell].pruned for cell in wave)
            if waiting:
                for cell in live:
                    verdicts[cell].reach = rung
                continue
            ranked = {cell: score for cell, score in scores.items() if not math.isnan(score)}
            seen += ranked.values()
            for cell, kept in zip(reversed(ranked), reversed(survivors(tuple(seen), prune.keep)), strict=False):
                reason = "protected" if cell.protected else "rank"
                verdicts[cell].decisions.append(Decision(rung, ranked[cell], kept or cell.protected, reason))
                if not (kept or cell.protected):
                    verdicts[cell].reach, verdicts[cell].pruned = rung, True
    return verdicts


def mean_score(records: Sequence[Record], rung: float) -> float | None:
    """`None` while a seed's score is still to come, and NaN if the cell will never have one.

    A seed that failed before the rung is left out. One that finished under other rungs has no score here,
    and is not trained again to get it.
    """
    lacking = [record for record in records if rung not in record.scores]
    if any(record.final is not None for record in lacking):
        return math.nan
    if any(record.error is None for record in lacking):
        return None
    scores = [record.scores[rung] for record in records if rung in record.scores]
    return round(fmean(scores), 9) if scores else math.nan


def _counts(records: Sequence[Record], rung: float) -> tuple[str, ...]:
    return tuple(record.counts[rung] for record in records if rung in record.counts)


def _rank(
    group: Sequence[Cell],
    verdicts: Mapping[Cell, Verdict],
    scores: Mapping[Cell, float | None],
    counts: Mapping[Cell, tuple[str, ...]],
    prune: Prune,
) -> dict[Cell, bool]:
    """Whether each live cell of a bracket is among its best. Empty while that cannot be told."""
    live = [cell for cell in group if not verdicts[cell].pruned]
    if any(verdicts[cell].reach < END for cell in live):
        return {}
    if len(live) < 2 or (prune.rule != "wilcoxon" and share_by_rank(len(live), prune) >= 1) or prune.keep == 1:
        return dict.fromkeys(live, True)
    known = {cell: score for cell in live if (score := scores[cell]) is not None}
    if len(known) < len(live):
        return {}
    ranked = {cell: score for cell, score in known.items() if not math.isnan(score)}
    if prune.rule == "wilcoxon":  # a tie for the lead is settled by the counts, so the order of the axes has no say
        best, leader = max(((score, counts[cell]) for cell, score in ranked.items()), default=(0, ()))
        kept = tuple(s == best or not is_clearly_behind(counts[cell], leader, prune.p) for cell, s in ranked.items())
    else:
        kept = (halving_survivors if prune.rule == "halving" else survivors)(tuple(ranked.values()), prune.keep)
    return dict.fromkeys(live, True) | dict(zip(ranked, kept, strict=True))
