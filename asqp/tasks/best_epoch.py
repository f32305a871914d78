"""`select: best-dev`: scoring dev after each epoch, and ending the training with the weights that did best."""

import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import ExitStack
from functools import partial
from typing import Any, Protocol

from asqp.store.checksums import is_whole_checkpoint
from asqp.store.store import END, Store
from asqp.tasks.checkpoints import Checkpoints, Saved, restore

#: The store's documents with each epoch's dev F1, by the training key.
EPOCHS = "epochs"


class Selected(Saved, Protocol):
    checkpoints: Checkpoints

    def logged_step(self, step: int | None = None) -> int: ...


class BestEpoch:
    def __init__(
        self, training: Selected, store: Store, key: str, ends: list[float], score: Callable[[], float]
    ) -> None:
        """`ends` are the shares of training at which epochs end, and `score` gives dev F1 as the method stands."""
        self._training, self._store, self._key, self._score = training, store, key, score
        self._ends = {training.step_of(share): share for share in ends}
        self._uploads: list[Future[object]] = []
        kept = store.document(EPOCHS, key) or {}
        #: Dev F1 by step, the seconds that all of those took, and the figures of the whole training.
        self._scores: dict[int, float] = dict(kept.get("scores", ()))
        self._seconds: float = kept.get("seconds", 0.0)
        self._figures: dict[str, Any] = kept.get("figures", {})
        self._is_over = bool(self._figures) and is_whole_checkpoint(store.checkpoint(key, END))
        if not (self._is_over or self._is_intact()):
            self._scores = {}
            store.drop_step_checkpoints(key)
            store.drop_checkpoints(key, below=float("inf"))

    def stops(self, until: int) -> list[float]:
        """The ends of the epochs that lie between the training's step and this one."""
        return [
            share for step, share in self._ends.items() if self._training.step < step <= until and not self._is_over
        ]

    def end_epoch(self) -> None:
        """Of equal epochs the later is kept."""
        if (step := self._training.step) in self._scores:
            return
        started, before = time.perf_counter(), self._best
        self._scores[step] = self._score()
        self._seconds += time.perf_counter() - started
        if self._best == step:
            self._save_weights(step)
        self._keep()
        if before is not None and before != self._best:
            self._later(partial(self._store.best_checkpoint(self._key, before).unlink, missing_ok=True))

    def end_training(self) -> None:
        """Puts the best weights into the method."""
        if self._is_over:
            return
        method, best = self._training.method, self._best
        assert best is not None
        self._figures = method.training_figures() | {"selected_epoch": list(self._ends).index(best) + 1}
        self._is_over = method.saves_weights_only = True
        self._keep()
        self._wait()
        if best != self._training.step and restore(method, self._store.best_checkpoint(self._key, best)) is None:
            raise RuntimeError("the best epoch's checkpoint is damaged.")

    def figures(self) -> dict[str, Any]:
        """For the last measurement. The method's own figures would be those of the best epoch, and not the cost."""
        return self._figures | {"epoch_scores": self.curve(), "selection_seconds": self._seconds}

    def curve(self) -> list[tuple[int, float]]:
        return [(self._training.logged_step(step), score) for step, score in sorted(self._scores.items())]

    @property
    def _best(self) -> int | None:
        return max(self._scores, key=lambda step: (self._scores[step], step), default=None)

    def _is_intact(self) -> bool:
        """Whether the training can go on from its checkpoints, and still end with the best of all epochs."""
        store, key, best = self._store, self._key, self._best
        saved = [*store.step_checkpoints(key), *map(self._training.step_of, store.checkpoints(key))]
        are_scored = all(step in self._scores for step in self._ends if step <= max(saved, default=0))
        return are_scored and (best is None or is_whole_checkpoint(store.best_checkpoint(key, best)))

    def _save_weights(self, step: int) -> None:
        self._wait()  # so that copies do not pile up on the node's disk
        method = self._training.method
        method.saves_weights_only = True
        write = method.take_checkpoint(self._training.record)
        method.saves_weights_only = False
        with ExitStack() as writing:
            write(writing.enter_context(self._store.writing(self._store.best_checkpoint(self._key, step))))
            self._later(writing.pop_all().close)

    def _later(self, upload: Callable[[], object]) -> None:
        self._uploads.append(self._training.checkpoints.later(upload))

    def _wait(self) -> None:
        while self._uploads:
            self._uploads.pop(0).result()

    def _keep(self) -> None:
        kept = {"scores": sorted(self._scores.items()), "seconds": self._seconds, "figures": self._figures}
        self._later(partial(self._store.add_document, EPOCHS, self._key, kept))
