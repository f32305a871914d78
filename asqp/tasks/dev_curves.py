"""`dev_every`: scoring dev at the ends of some epochs, for the curves alone."""

import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from typing import Any

from asqp.digests import digest
from asqp.store.store import Store
from asqp.tasks.measurements import ScoredRun

#: The store's documents with a curve so far, which a training that was paused goes on with.
CURVES = "curves"


class DevCurves:
    """One for each way in which the runs of a training decode dev."""

    def __init__(
        self,
        store: Store,
        training: str,
        runs: Iterable[ScoredRun],
        score: Callable[[ScoredRun], float],
        later: Callable[[Callable[[], None]], object],
    ) -> None:
        """`later` takes a write, so that the training need not wait for a remote store."""
        self._store, self._training, self._score, self._later = store, training, score, later
        self._runs = {self._key(run): run for run in runs}
        self._curves = {key: store.document(CURVES, key) or {"scores": [], "seconds": 0.0} for key in self._runs}

    def score(self, step: int) -> None:
        for key, run in self._runs.items():
            if step not in dict((curve := self._curves[key])["scores"]):
                started = time.perf_counter()
                curve["scores"] = sorted([*curve["scores"], [step, self._score(run)]])
                curve["seconds"] += time.perf_counter() - started
                self._later(partial(self._keep, key, dict(curve)))

    def first(self) -> list[tuple[int, float]]:
        return [(step, score) for step, score in next(iter(self._curves.values()))["scores"]]

    def figures(self, run: ScoredRun | None, step: int) -> dict[str, Any]:
        """For a measurement at this step. An ensemble's member has one curve, and no run."""
        curve = self._curves.get(self._key(run)) if run else next(iter(self._curves.values()))
        scores = [point for point in curve["scores"] if point[0] <= step] if curve else []
        return {"epoch_scores": scores, "curve_seconds": curve["seconds"]} if curve and scores else {}

    def _keep(self, key: str, curve: dict[str, Any]) -> None:
        with suppress(OSError):  # a curve decides nothing, and the next write has this point too
            self._store.add_document(CURVES, key, curve)

    def _key(self, run: ScoredRun) -> str:
        decoding = {name: value for name, value in (run.model_extra or {}).items() if name != "attack"}
        return digest([self._training, run.splits["dev"], decoding])
