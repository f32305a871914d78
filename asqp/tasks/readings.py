"""How a training stands while it runs. Taking a reading asks nothing of the GPU."""

import math
import sys
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

#: So long passes between two readings at least.
READING_SECONDS = 1.0
_POINTS = 100
Curve = list[tuple[int, float]]


class Reading(NamedTuple):
    #: In updates, or in percent of the training for a method that counts none. So are the curves' x.
    step: int
    steps: int
    #: The mean loss of each hundredth of the training that is over, and that of the last few updates.
    losses: Curve
    loss: float | None
    #: Under `dev_every` or `select: best-dev`.
    dev_f1: Curve
    updates_per_second: float | None
    seconds_left: float | None
    gpu_bytes: int | None


def loss_curve(losses: Sequence[float], steps: int) -> Curve:
    """The start of the curve that the finished run's log will have, given the loss of each update so far."""
    stride = math.ceil(steps / _POINTS)
    return [(end, sum(losses[end - stride : end]) / stride) for end in range(stride, len(losses) + 1, stride)]


def spread(values: Sequence[float], step: int) -> Curve:
    """What a plugin has logged, evenly over its steps so far."""
    stride = math.ceil(len(values) / _POINTS) or 1
    points = {round(step * end / len(values)): values[end - 1] for end in range(len(values), 0, -stride)[::-1]}
    return [(x, value) for x, value in points.items() if math.isfinite(value)]


def recent(losses: Sequence[float]) -> float | None:
    return mean if losses and math.isfinite(mean := fmean(losses[-10:])) else None


def gpu_bytes() -> int | None:
    """What torch's allocator holds, by its own counter."""
    torch = sys.modules.get("torch")
    return int(torch.cuda.memory_reserved()) if torch and torch.cuda.is_initialized() else None
