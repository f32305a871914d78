"""What this machine or a cluster has, what one run takes of it, and whether there is room."""

import ctypes
import math
import os
import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import psutil

from asqp.cgroups import cpu_limits, memory_limits
from asqp.errors import InputError


@dataclass(frozen=True)
class Hardware:
    cpus: int
    gpus: int
    memory: int
    #: The machines of a cluster, of which the figures above are the sums.
    nodes: tuple["Hardware", ...] = ()
    #: Whether the cluster adds nodes on demand.
    grows: bool = False

    @property
    def machines(self) -> tuple["Hardware", ...]:
        """Those that can take a run."""
        return tuple(machine for machine in self.nodes or (self,) if machine.cpus)


class Node(NamedTuple):
    id: str
    name: str
    hardware: Hardware


@dataclass(frozen=True)
class Allocation:
    """What one run takes, and how many fit at once."""

    cpu: int
    gpu: float
    slots: int

    def __str__(self) -> str:
        return f"{self.cpu} CPU" + (f" and {self.gpu:g} GPU" if self.gpu else "") + " each"


def local_hardware() -> Hardware:
    """What this process may use, within the limits of its container or its batch job."""
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    cpus, memory = min([cpus, *cpu_limits()]), min([psutil.virtual_memory().total, *memory_limits()])
    return Hardware(max(1, cpus), _count_gpus(), memory)


def has_gpu_driver() -> bool:
    """Whether there is an NVIDIA driver at all, whichever GPUs this process is given."""
    return _driver() is not None


def _driver() -> ctypes.CDLL | None:
    try:
        return ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")
    except OSError:
        return None


def _count_gpus() -> int:
    """Through the NVIDIA driver, which heeds `CUDA_VISIBLE_DEVICES` and spares the import of torch."""
    if (driver := _driver()) is None:
        return 0
    count = ctypes.c_int()
    return 0 if driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count)) else count.value


def slots(machines: Iterable[Hardware], cpu: int, gpu: float) -> int:
    return sum(min(m.cpus // cpu, m.gpus * math.floor(1 / gpu)) if gpu else m.cpus // cpu for m in machines)


def check_disk(workdir: Path, needed: float) -> None:
    existing = next(folder for folder in (workdir, *workdir.parents) if folder.exists())
    if needed > (free := shutil.disk_usage(existing).free):
        raise InputError(
            f"{workdir}: the sweep needs about {needed / 1e9:.3g} GB for checkpoints, and {free / 1e9:.3g} GB is "
            "free. Give a --workdir on a larger disk, or need less: --set keep_weights=none, a smaller "
            "prune.bracket, or fewer seeds."
        )
