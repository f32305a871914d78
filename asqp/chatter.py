"""Sending what the libraries print to a log file."""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Any, TextIO


class _Lossy(io.FileIO):
    """A log that has no room on the disk, or a pipe that nobody reads, loses lines and stops no work."""

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError:
            return len(data)


@contextmanager
def diverted(log: Path) -> Iterator[TextIO]:
    """Appends all output to `log`, that of C code and child processes too. Gives the real standard error."""
    log.parent.mkdir(parents=True, exist_ok=True)
    _flush()
    saved = {descriptor: os.dup(descriptor) for descriptor in (1, 2)}
    with log.open("a", encoding="utf-8") as file:
        for descriptor in saved:
            os.dup2(file.fileno(), descriptor)
    # Logging handlers keep the stream that they first saw, so this one is never closed.
    raw, shown = _Lossy(2, "w", closefd=False), _Lossy(saved[2], "w", closefd=False)
    stream = io.TextIOWrapper(io.BufferedWriter(raw), "utf-8", "replace", line_buffering=True)
    try:
        with (
            io.TextIOWrapper(io.BufferedWriter(shown), errors="replace", line_buffering=True) as real,
            redirect_stdout(stream),
            redirect_stderr(stream),
        ):
            yield real
    finally:
        stream.flush()
        _flush()
        for descriptor, copy in saved.items():
            os.dup2(copy, descriptor)
            os.close(copy)


def _flush() -> None:
    sys.stdout.flush()
    sys.stderr.flush()
