"""Taking a task's news to the launcher. Tune's `report` waits for the launcher, which a training must not."""

import threading
from collections import deque
from collections.abc import Callable
from typing import Any

_SECONDS = 2


class Courier:
    def __init__(self, report: Callable[[dict[str, Any]], None]) -> None:
        """`report` raises `SystemExit` once the task is to stop."""
        self._report, self._letters, self._latest = report, deque[dict[str, Any]](), dict[str, Any]()
        self._due, self._is_over, self._is_stopped = threading.Event(), False, False
        self._thread = threading.Thread(target=self._deliver, daemon=True)
        self._thread.start()

    def send(self, **letter: Any) -> None:
        self._letters.append(letter)
        self._due.set()

    def update(self, **values: Any) -> None:
        """Of these only the latest arrive, every few seconds. This is also where a task that is to stop does."""
        if self._is_stopped:
            raise SystemExit
        self._latest |= values

    def finish(self, **letter: Any) -> None:
        self._is_over = True
        self._due.set()
        self._thread.join()
        if self._is_stopped:
            raise SystemExit
        self._report(letter)

    def _deliver(self) -> None:
        try:
            while self._letters or not self._is_over:
                self._due.wait(_SECONDS)
                self._due.clear()
                while self._letters:
                    self._report(self._letters.popleft())
                latest, self._latest = self._latest, {}
                if latest and not self._is_over:
                    self._report(latest)
        except SystemExit:
            self._is_stopped = True
