"""How the hardware compares with the reference machine of `costs.py`, as the jobs of a work directory measured it."""

import time
from contextlib import suppress
from functools import cache

from asqp.errors import InputError
from asqp.sweep.costs import CORE_PRODUCT_FLOPS
from asqp.sweep.hardware import Share
from asqp.sweep.store import Store

#: A new reference machine needs a new name.
_DOCUMENT = ("throughput", "1")
#: What is left of a measurement after each later one, so that a move to other hardware shows soon.
_MEMORY = 0.98
#: A second thread does not double a run's speed.
_THREAD_GAIN = 0.8


class Throughput:
    def __init__(self, store: Store) -> None:
        self._store = store
        #: By resources, part of the work and model: seconds on the reference machine, and seconds here.
        self._seconds: dict[str, dict[str, dict[str, list[float]]]] = {}
        with suppress(InputError):  # a damaged file is as good as none
            self._seconds = store.document(*_DOCUMENT) or {}

    def add(self, share: Share, model: str, part: str, reference: float, seconds: float) -> None:
        if reference > 0:
            sums = self._seconds.setdefault(str(share), {}).setdefault(part, {}).setdefault(model, [0.0, 0.0])
            sums[:] = _MEMORY * sums[0] + reference, _MEMORY * sums[1] + seconds

    def save(self) -> None:
        with suppress(OSError):  # an estimate is no reason to stop a sweep
            self._store.add_document(*_DOCUMENT, self._seconds)

    def is_measured(self, share: Share) -> bool:
        return "train" in self._seconds.get(str(share), {})

    def factor(self, share: Share, model: str, part: str, local: bool = False) -> float:
        """Seconds here for one on the reference machine: of this model, else of the others, else of training.

        Where nothing has trained, a `local` CPU is judged by the speed of a matrix product.
        """
        parts = self._seconds.get(str(share), {})
        if models := parts.get(part) or (part != "save" and parts.get("train")):
            sums = [models[model]] if model in models else list(models.values())
            return sum(here for _, here in sums) / sum(there for there, _ in sums)
        if share.gpu or part == "save":
            return 1.0
        return float(CORE_PRODUCT_FLOPS / _product_flops() if local else 1.0) / float(share.cpu**_THREAD_GAIN)


@cache
def _product_flops() -> float:
    """Per core, with all cores at work."""
    import numpy as np

    matrix, best = np.ones((1024, 1024), np.float32), 0.0
    for _ in range(8):
        started = time.process_time()
        matrix @ matrix
        best = max(best, 2 * 1024**3 / max(time.process_time() - started, 1e-3))
    return best
