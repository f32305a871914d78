"""How often a training is saved."""

#: Where a sweep is silent, checkpoints are so many seconds apart, and so many times as long as one takes to write.
_CHECKPOINT_SECONDS, _CHECKPOINT_FACTOR = 60, 30


def checkpoint_interval(minutes: float | None, write_seconds: float) -> float:
    """The least seconds between two checkpoints, given `checkpoint_minutes` and how long the last one took."""
    return max(_CHECKPOINT_SECONDS, _CHECKPOINT_FACTOR * write_seconds) if minutes is None else 60 * minutes
