"""Why a launch ends before its work does: the time budget, a signal, or a disk that stays full."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

_SIGNALS = (signal.SIGINT, signal.SIGTERM)


class StopRequest:
    def __init__(self, seconds: float | None = None) -> None:
        self.deadline = None if seconds is None else time.time() + seconds
        self.interrupted = False
        #: The message for the user, once no task can store its results.
        self.halt: str | None = None
        self._deferring = False

    @property
    def is_late(self) -> bool:
        return self.deadline is not None and time.time() >= self.deadline

    @property
    def is_on(self) -> bool:
        return self.is_late or self.interrupted or self.halt is not None

    @contextmanager
    def listening(self) -> Iterator[None]:
        """A batch system's SIGTERM is an interruption like Ctrl-C."""
        ours = threading.current_thread() is threading.main_thread()
        before = {number: signal.getsignal(number) for number in _SIGNALS if ours}
        for number, handler in before.items():
            if handler is not signal.SIG_IGN:
                signal.signal(number, self._interrupt)
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, signal.SIG_DFL if handler is None else handler)

    @contextmanager
    def deferring(self) -> Iterator[None]:
        """The first signal is raised only at the end, since Ray is left in disorder by an exception at any moment."""
        self._deferring = True
        try:
            yield
        finally:
            self._deferring = False
        if self.interrupted:
            raise KeyboardInterrupt

    def _interrupt(self, number: int, frame: object) -> None:
        again, self.interrupted = self.interrupted, True
        if again or not self._deferring:
            raise KeyboardInterrupt
