"""The pace of all requests to one endpoint, which follows its rate limit."""

import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import CancelledError

# All of these are in seconds.
_MINUTE = 60.0
_FIRST_PAUSE, _LONGEST_PAUSE = 0.5, 30.0
_LONGEST_INTERVAL = 20.0
#: After this long without a refusal, requests go twice as fast.
_RECOVERY = 120.0
#: A limit that lasts this long is none by the minute.
PATIENCE = 300.0


class Throttle:
    """After a 429 all threads pause, for longer each time, and one request at a time tries whether the limit is over.

    If that took more than one pause, requests are then spaced out to the rate that the endpoint had allowed.
    """

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._lock = threading.Lock()
        self._last_sent = self._paused_until = float("-inf")
        #: When the requests of the last minute that were not refused were sent.
        self._served: deque[float] = deque()
        #: How many refusals came in a row, and when the first and the last of them did.
        self._refusals, self._first_refusal, self._last_refusal = 0, 0.0, float("-inf")
        #: The seconds between requests at the time of the last refusal.
        self._interval = 0.0

    def wait(self, stop: threading.Event) -> float:
        """Returns the time once a request may be sent. Raises `CancelledError` once `stop` is set."""
        delay = 0.0
        while not stop.wait(min(delay, _FIRST_PAUSE)):  # another thread's reply may end the pause early
            with self._lock:
                now = self._clock()
                if (delay := max(self._paused_until, self._last_sent + self._spacing(now)) - now) <= 0:
                    self._last_sent = now
                    return now
        raise CancelledError

    def served(self, sent: float) -> None:
        """The request that was sent at this time was not refused."""
        with self._lock:
            if self._refusals and sent >= self._last_refusal:
                if self._refusals > 1 and self._served:
                    self._interval = min(_LONGEST_INTERVAL, (sent - self._served[0]) / len(self._served))
                self._refusals = 0
            self._served.append(sent)
            while self._served[0] < sent - _MINUTE:
                self._served.popleft()

    def refused(self, sent: float, retry_after: float = 0.0) -> bool:
        """The request that was sent at this time got a 429. Returns whether it is worth sending again."""
        with self._lock:
            now = self._clock()
            if sent >= self._last_refusal:  # those that were under way together count once
                if not self._refusals:
                    self._first_refusal, self._interval = now, self._spacing(now)
                self._refusals, self._last_refusal = self._refusals + 1, now
            if self._refusals and now - self._first_refusal > PATIENCE:
                self._refusals = 0
                return False
            self._paused_until = max(self._paused_until, now + (retry_after or self._spacing(now)))
            return True

    def _spacing(self, now: float) -> float:
        if self._refusals:
            return min(_LONGEST_PAUSE, _FIRST_PAUSE * 2 ** min(self._refusals - 1, 16))
        # The interval shrinks slowly at first, and then quickly, in case the limit was only a passing one.
        return float(self._interval * 0.5 ** (((now - self._last_refusal) / _RECOVERY) ** 2))
