"""A sweep's best run on a dataset: the one that `asqp export` takes, and whose weights a launch brings back."""

from collections.abc import Callable
from itertools import groupby
from statistics import fmean
from typing import NamedTuple

from asqp.config.settings import OUTSIDE
from asqp.store.history import History, RecordedCell, RecordedRun
from asqp.store.store import Store


class Best(NamedTuple):
    cell: RecordedCell
    run: RecordedRun
    #: A better cell of an earlier launch, whose weights are gone.
    passed_over: RecordedCell | None


def best_run(
    history: History,
    store: Store,
    dataset: str,
    last_launch: bool = False,
    among: Callable[[RecordedCell], bool] = lambda _: True,
) -> Best | None:
    """The cell with the best mean dev F1 over all launches, and of its seeds the one with the best.

    A run of the last launch counts even without its weights, since the same command brings them back.
    """
    cells = [cell for cell in history.cells if cell.settings["dataset"] == dataset and not cell.outdated]
    cells = [cell for cell in cells if cell.settings["method"] != OUTSIDE and among(cell)]
    if last_launch:
        planned = ([run for run in cell.runs if run.planned] for cell in cells)
        cells = [
            cell.model_copy(update={"runs": runs, "concluded": False})
            for cell, runs in zip(cells, planned, strict=True)
        ]
    cells = [cell for cell in cells if cell.is_through]

    beaten = _beaten_on_their_seeds(cells, history)

    def rank(cell: RecordedCell) -> tuple[float, bool, float]:
        return history.dev_sentences(cell.settings), id(cell) not in beaten, cell.mean

    def has_weights(run: RecordedRun) -> bool:
        return all(map(store.has_weights, run.models))

    passed_over = None
    for _, group in groupby(sorted(cells, key=rank, reverse=True), rank):
        equals, found = list(group), []
        for cell in equals:
            if runs := [run for run in cell.finished if run.planned or has_weights(run)]:
                found.append(Best(cell, max(runs, key=lambda run: (run.dev_f1, has_weights(run))), passed_over))
        if found:
            return max(found, key=lambda best: has_weights(best.run))
        passed_over = passed_over or equals[0]
    return None


def _beaten_on_their_seeds(cells: list[RecordedCell], history: History) -> set[int]:
    """The ids of the cells that one with more seeds beats on the seeds that they have. Their means are luck."""
    scored = [(id(cell), cell.scores, history.dev_sentences(cell.settings)) for cell in cells]
    bars = {}
    for seeds, size in {(frozenset(scores), size) for _, scores, size in scored}:
        rivals = (scores for _, scores, its in scored if its == size and scores.keys() > seeds)
        bars[seeds, size] = max((fmean(scores[seed] for seed in seeds) for scores in rivals), default=-1)
    return {cell for cell, scores, size in scored if fmean(scores.values()) <= bars[frozenset(scores), size]}
