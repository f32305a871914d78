"""What this machine has, what one run takes of it, and whether a sweep fits."""

import ctypes
import math
import os
import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from asqp.errors import InputError
from asqp.sweep.spec import Spec


@dataclass(frozen=True)
class Hardware:
    cpus: int
    gpus: int
    memory: int


@dataclass(frozen=True)
class Share:
    """What one run takes, and how many fit at once."""

    cpu: int
    gpu: float
    slots: int

    def __str__(self) -> str:
        return f"{self.cpu} CPU" + (f" and {self.gpu:g} GPU" if self.gpu else "") + " each"


def local_hardware() -> Hardware:
    """What this process may use, within a container's limits."""
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    memory = psutil.virtual_memory().total
    with suppress(OSError, ValueError):  # no cgroup, or a limit of "max"
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
        cpus = max(1, min(cpus, quota // period))
    with suppress(OSError, ValueError):
        memory = min(memory, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return Hardware(cpus, _count_gpus(), memory)


def _count_gpus() -> int:
    """Through the NVIDIA driver, which heeds `CUDA_VISIBLE_DEVICES` and spares the import of torch."""
    try:
        driver = ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")
    except OSError:
        return 0
    count = ctypes.c_int()
    return 0 if driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count)) else count.value


def share_for(spec: Spec, hardware: Hardware, runs: int, parameters: int) -> Share:
    """The sweep's `resources`, completed to suit the hardware. Ray would wait for ever on a request too large.

    `runs` counts all of the plan, not what is left, so that a resumed sweep uses the same threads.
    """
    cpu, gpu = spec.resources.cpu, spec.resources.gpu
    place = spec.places.get("resources")
    if gpu and not hardware.gpus:
        raise InputError(
            f"{place}: each run asks for {gpu} GPU, and this machine has none. "
            "Use a machine with a GPU, or --set resources.gpu=0."
        )
    if cpu and cpu > hardware.cpus:
        raise InputError(
            f"{place}: each run asks for {cpu} CPUs, and this machine has {hardware.cpus}. "
            f"Ask for fewer: --set resources.cpu={hardware.cpus}."
        )
    gpu = min(1, hardware.gpus) if gpu is None else gpu
    if gpu:
        slots = hardware.gpus * math.floor(1 / gpu)
    else:  # weights, gradients and two moments in fp32, and room for torch and activations
        slots = max(1, min(runs, int(0.8 * hardware.memory / (16 * parameters + 1.5e9))))
    # Round down where GPUs would otherwise stand idle, and up where memory would otherwise run out.
    cpu = cpu or (max(1, min(4, hardware.cpus // slots)) if gpu else math.ceil(hardware.cpus / slots))
    return Share(cpu, gpu, min(slots, hardware.cpus // cpu) if gpu else hardware.cpus // cpu)


def check_disk(workdir: Path, needed: float) -> None:
    existing = next(folder for folder in (workdir, *workdir.parents) if folder.exists())
    if needed > (free := shutil.disk_usage(existing).free):
        raise InputError(
            f"{workdir}: the sweep needs about {needed / 1e9:.1f} GB for checkpoints, and {free / 1e9:.1f} GB is "
            "free. Give a --workdir on a larger disk, or need less: --set keep_weights=none, a smaller "
            "prune.bracket, or fewer seeds."
        )
