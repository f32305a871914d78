"""Keeping freed memory in the process."""

import ctypes
import platform

_TRIM_THRESHOLD, _MMAP_MAX = -1, -4  # of glibc's `mallopt`


def keep_freed_memory() -> None:
    """glibc hands each large tensor back to the system, which must then map and clear it again in the next step.

    This holds for the whole process, so it is for processes that asqp owns.
    """
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_MMAP_MAX, 0)
        libc.mallopt(_TRIM_THRESHOLD, 2**31 - 1)
