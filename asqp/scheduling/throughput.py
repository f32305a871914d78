"""How the hardware compares with the reference machine of `costs.py`, as the tasks of a work directory measured it."""

import os
import subprocess
import sys
from contextlib import suppress
from functools import cache

from asqp.hardware import Allocation
from asqp.plan.costs import CORE_PRODUCT_FLOPS
from asqp.store.store import Store

#: A new reference machine needs a new name.
_DOCUMENT = ("throughput", "1")
#: What is left of a measurement after each later one, so that a move to other hardware shows soon.
_MEMORY = 0.98
#: A second thread does not double a run's speed.
_THREAD_GAIN = 0.8
_PRODUCT = """
import numpy, timeit
matrix = numpy.ones((1024, 1024), numpy.float32)
print(sorted(timeit.repeat(lambda: matrix @ matrix, number=1, repeat=7))[3])
"""


class Throughput:
    def __init__(self, store: Store) -> None:
        self._store = store
        #: By resources, part of the work and model: seconds on the reference machine, and seconds here.
        self._seconds: dict[str, dict[str, dict[str, list[float]]]] = store.document(*_DOCUMENT) or {}

    def add(self, allocation: Allocation, model: str, part: str, reference: float, seconds: float) -> None:
        if reference > 0:
            sums = self._seconds.setdefault(str(allocation), {}).setdefault(part, {}).setdefault(model, [0.0, 0.0])
            sums[:] = _MEMORY * sums[0] + reference, _MEMORY * sums[1] + seconds

    def save(self) -> None:
        with suppress(OSError):  # an estimate is no reason to stop a sweep
            self._store.add_document(*_DOCUMENT, self._seconds)

    def is_measured(self, allocation: Allocation) -> bool:
        return "train" in self._seconds.get(str(allocation), {})

    def factor(self, allocation: Allocation, model: str, part: str, local: bool = False) -> float:
        """Seconds here for one on the reference machine: of this model, else of the others, else of training.

        Where nothing has trained, a `local` CPU is judged by the speed of a matrix product.
        """
        parts = self._seconds.get(str(allocation), {})
        if models := parts.get(part) or (part != "save" and parts.get("train")):
            sums = [models[model]] if model in models else list(models.values())
            return sum(here for _, here in sums) / sum(there for there, _ in sums)
        if allocation.gpu or part == "save":
            return 1.0
        return float(CORE_PRODUCT_FLOPS / _product_flops() if local else 1.0) / float(allocation.cpu**_THREAD_GAIN)


@cache
def _product_flops() -> float:
    """Of one thread, in a process of its own: numpy's threads are fixed at its import, and time erratically."""
    alone = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1")
    seconds = subprocess.check_output([sys.executable, "-c", _PRODUCT], env=os.environ | alone, cwd=sys.prefix)
    return 2 * 1024**3 / float(seconds)
