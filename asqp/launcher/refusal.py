"""Leaving a sweep's folder as it was when a launch is refused."""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from asqp.errors import InputError
from asqp.files import publishing
from asqp.store.sweeps import STATUS_FILE


@contextmanager
def undone_if_refused(folder: Path, admitted: Callable[[], bool]) -> Iterator[None]:
    """A launch shows its status while it asks teachers and checks nodes, and either may yet refuse it."""
    status, existed = folder / STATUS_FILE, folder.exists()
    before = (status.read_bytes(), status.stat().st_mtime_ns) if status.is_file() else None
    try:
        yield
    except InputError:
        if not admitted():
            with suppress(OSError):  # the refusal is what the user has to see
                if not existed:
                    shutil.rmtree(folder)
                elif before is None:
                    status.unlink()
                else:
                    with publishing(status) as file:
                        file.write(before[0])
                    os.utime(status, ns=(before[1], before[1]))  # readers show this as the time of the last change
        raise
