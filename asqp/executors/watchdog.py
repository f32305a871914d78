"""Clearing up after a launcher that was killed. Ray's agents would live on for a minute, and its folder for ever."""

import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil


@contextmanager
def watched(scratch: Path) -> Iterator[None]:
    """If this process dies within the block, another ends the Ray that works in `scratch` and removes the folder."""
    command = [sys.executable, "-P", __file__, str(scratch)]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, start_new_session=True
    ) as watchdog:
        try:
            yield
        finally:
            watchdog.kill()


def _works_in(process: psutil.Process, scratch: Path) -> bool:
    """Ray's processes name the folder in an option until they take a title, and have their logs in it."""
    words = process.cmdline()
    if words and words[0].startswith("ray::"):
        return any(Path(file.path).is_relative_to(scratch.resolve()) for file in process.open_files())
    return any(word.startswith(tuple(f"--{name}={scratch}/" for name in ("log-dir", "log_dir"))) for word in words)


def _clear(scratch: Path) -> None:
    for _ in range(3):  # one may have been about to start
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if _works_in(process, scratch):
                    process.kill()
        time.sleep(0.5)
    shutil.rmtree(scratch, ignore_errors=True)


if __name__ == "__main__":
    sys.stdin.read()  # until the launcher's end of the pipe closes
    _clear(Path(sys.argv[1]))
