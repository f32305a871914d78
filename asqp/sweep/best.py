"""A sweep's best run on a dataset: the one that `asqp export` takes, and whose weights a launch brings back."""

from typing import NamedTuple

from asqp.sweep.history import History, PastCell, PastRun
from asqp.sweep.store import Store


class Best(NamedTuple):
    cell: PastCell
    run: PastRun
    #: A better cell of an earlier launch, whose weights are gone.
    passed_over: PastCell | None


def best_run(history: History, store: Store, dataset: str, last_launch: bool = False) -> Best | None:
    """The cell with the best mean dev F1 over all launches, and of its seeds the one with the best.

    A run of the last launch counts even without its weights, since the same command brings them back.
    """
    cells = [cell for cell in history.cells if cell.settings["dataset"] == dataset and not cell.outdated]
    if last_launch:
        planned = ([run for run in cell.runs if run.planned] for cell in cells)
        cells = [
            cell.model_copy(update={"runs": runs, "concluded": False})
            for cell, runs in zip(cells, planned, strict=True)
        ]
    cells = [cell for cell in cells if cell.is_through]

    def rank(cell: PastCell) -> tuple[float, float]:
        return history.dev_sentences(cell.settings), cell.mean

    def has_weights(run: PastRun) -> bool:
        return store.has_weights(run.training_key)

    passed_over = None
    for standing in sorted(set(map(rank, cells)), reverse=True):
        equals, found = [cell for cell in cells if rank(cell) == standing], []
        for cell in equals:
            if runs := [run for run in cell.finished if run.planned or has_weights(run)]:
                found.append(Best(cell, max(runs, key=lambda run: (run.dev_f1, has_weights(run))), passed_over))
        if found:
            return max(found, key=lambda best: has_weights(best.run))
        passed_over = passed_over or equals[0]
    return None
