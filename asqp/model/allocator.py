"""Keeping freed memory in the process."""

import ctypes
import os
import platform

_TRIM_THRESHOLD, _MMAP_MAX = -1, -4  # of glibc's `mallopt`
#: oneDNN and torch's wrapper of it each keep 1,024 compiled shapes. Unpadded batches seldom repeat one, and they
#: lie between the freed tensors, which then cannot be joined.
_SHAPE_CACHES, _SHAPES = ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"), "16"


def keep_freed_memory() -> None:
    """glibc hands each large tensor back to the system, which must then map and clear it again in the next step.

    This holds for the whole process, so it is for processes that asqp owns.
    """
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_MMAP_MAX, 0)
        libc.mallopt(_TRIM_THRESHOLD, 2**31 - 1)
        for cache in _SHAPE_CACHES:
            os.environ.setdefault(cache, _SHAPES)


def return_freed_memory() -> None:
    """For the end of a task. The next has other shapes, and another thread, for which glibc may start another heap."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
