"""Sending what the libraries print to a log file."""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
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
def diverted(log: Path, keep_stdout: bool = False) -> Iterator[TextIO]:
    """Appends all output to `log`, that of C code and child processes too. Gives the user's standard error."""
    log.parent.mkdir(parents=True, exist_ok=True)
    _flush()
    saved, users = {descriptor: os.dup(descriptor) for descriptor in (1, 2)[keep_stdout:]}, sys.stderr
    with log.open("a", encoding="utf-8") as file:
        for descriptor in saved:
            os.dup2(file.fileno(), descriptor)
    # Logging handlers keep the stream that they first saw, so this one is never closed.
    raw, shown = _Lossy(2, "w", closefd=False), _Lossy(saved[2], "w", closefd=False)
    stream = io.TextIOWrapper(io.BufferedWriter(raw), "utf-8", "replace", line_buffering=True)
    try:
        with (
            io.TextIOWrapper(io.BufferedWriter(shown), errors="replace", line_buffering=True) as real,
            redirect_stdout(sys.stdout if keep_stdout else stream),
            redirect_stderr(stream),
        ):
            yield real if _is_descriptor_2(users) else users
    finally:
        stream.flush()
        _flush()
        for descriptor, copy in saved.items():
            os.dup2(copy, descriptor)
            os.close(copy)


def _is_descriptor_2(stream: TextIO) -> bool:
    """A notebook's standard error is not: it leads to the cell."""
    with suppress(OSError, AttributeError):
        return stream.fileno() == 2
    return False


def _flush() -> None:
    sys.stdout.flush()
    sys.stderr.flush()
