"""The progress display: one live line in a terminal, and a line for each change in a pipe or a log."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from types import TracebackType
from typing import TextIO

from rich.live import Live
from rich.text import Text

from asqp.durations import duration
from asqp.errors import printable
from asqp.progress import console_on, counting


def rewriting_bar(stream: TextIO | None = None) -> AbstractContextManager[Callable[[int, int], None]]:
    return counting("Rewriting", "sentences", stream)


class Display:
    def __init__(self, stream: TextIO, copy: Callable[[str], None] = lambda _: None) -> None:
        """`copy` is given each note too."""
        self._copy = copy
        self._console = console_on(stream, soft_wrap=True)
        self._live = Live(console=self._console, transient=True, redirect_stdout=False, redirect_stderr=False)
        self._started = time.monotonic()
        self._shown: object = None

    def __enter__(self) -> "Display":
        if self._console.is_terminal:
            self._live.start()
        return self

    def __exit__(self, kind: object, error: object, trace: TracebackType | None) -> None:
        self._live.stop()

    @contextmanager
    def paused(self) -> Iterator[None]:
        """For another live display."""
        self._live.stop()
        yield
        self.__enter__()

    def note(self, message: str) -> None:
        self._copy(message)
        self._print(message)

    def _print(self, message: str) -> None:
        self._console.print(Text("\n".join(map(printable, message.split("\n")))))

    def show(self, line: str, change: object = None) -> None:
        """Outside a terminal, the line is printed only when `change` differs from the last one."""
        line = f"[{duration(time.monotonic() - self._started)}] {line}"
        if self._console.is_terminal:
            self._live.update(Text(printable(line)))
        elif change != self._shown:
            self._print(line)
        self._shown = change

    def show_runs(
        self, tally: Counter[str], running: int, best: str | None, seconds_left: float | None, before: str = ""
    ) -> None:
        parts = [
            f"{before}{tally['finished']}/{tally.total()} done, {running} running, "
            f"{tally['pruned']} pruned, {tally['failed']} failed",
            f"best dev F1 {best}" if best else None,
            f"about {duration(seconds_left)} left" if seconds_left else None,
        ]
        self.show(
            " | ".join(filter(None, parts)),
            (dict(tally), running > 0, int(time.monotonic() - self._started) // 120),
        )
