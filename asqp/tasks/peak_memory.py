"""The most memory that a task has held: of its GPU, or else of its process."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import psutil

_SAMPLE_SECONDS = 0.1


@contextmanager
def watched_memory(device: str) -> Iterator[Callable[[], int]]:
    """Gives a function for the peak so far, in bytes.

    A worker does task after task, and the system's own peak is that of its whole life. So a CPU's is sampled.
    """
    if device == "cuda":
        sys.modules["torch"].cuda.reset_peak_memory_stats()
        yield sys.modules["torch"].cuda.max_memory_allocated
        return
    process, done, peak = psutil.Process(), threading.Event(), 0

    def sample() -> int:
        nonlocal peak
        peak = max(peak, process.memory_info().rss)
        return peak

    def watch() -> None:
        while not done.wait(_SAMPLE_SECONDS):
            sample()

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield sample
    finally:
        done.set()
