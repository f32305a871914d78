"""What this machine or a cluster has, what one run takes of it, and whether a sweep fits."""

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
from asqp.config.spec import Resources, Spec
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


def allocation_for(
    spec: Spec, hardware: Hardware, runs: int, parameters: int, asked: Resources | None = None
) -> Allocation:
    """The sweep's `resources`, completed to suit the hardware. Ray would wait for ever on a request too large.

    `runs` counts all of the plan, not what is left, and the threads suit one node, however many there are. So a
    resumed sweep uses the same threads. `asked` is for a cell with resources of its own.
    """
    asked = asked or spec.resources
    place = spec.places.get("resources", "resources")
    if hardware.grows and not hardware.gpus and asked.gpu is None:
        raise InputError(
            f"{place}: the cluster has no GPU yet, so say what a run is to ask for: --set resources.gpu=1, or 0."
        )
    gpu = min(1, hardware.gpus) if asked.gpu is None else asked.gpu
    machines = [machine for machine in hardware.machines if machine.gpus or not gpu]
    most = max((machine.cpus for machine in machines), default=0)
    if most < (asked.cpu or 1):
        if hardware.grows:
            return Allocation(asked.cpu or 1, gpu, 1)
        raise InputError(f"{place}: {_lack(hardware, gpu, asked.cpu or 1, most)}")
    cpu = asked.cpu or min(_threads(machine, gpu, runs, parameters) for machine in machines)
    return Allocation(cpu, gpu, slots(machines, cpu, gpu))


def slots(machines: Iterable[Hardware], cpu: int, gpu: float) -> int:
    return sum(min(m.cpus // cpu, m.gpus * math.floor(1 / gpu)) if gpu else m.cpus // cpu for m in machines)


def _threads(machine: Hardware, gpu: float, runs: int, parameters: int) -> int:
    """Rounded down where GPUs would otherwise stand idle, and up where memory would otherwise run out."""
    if gpu:
        return max(1, min(4, machine.cpus // (machine.gpus * math.floor(1 / gpu))))
    # Weights, gradients and two moments in fp32, and room for torch and activations.
    return math.ceil(machine.cpus / max(1, min(runs, int(0.8 * machine.memory / (16 * parameters + 1.5e9)))))


def _lack(hardware: Hardware, gpu: float, cpu: int, most: int) -> str:
    later = " If the cluster adds nodes on demand, add --autoscaling." if hardware.nodes else ""
    if gpu and not most:
        where = "the cluster" if hardware.nodes else "this machine"
        return (
            f"each run asks for {gpu} GPU, and {where} has none. "
            f"Use a machine with an NVIDIA GPU, the one kind that asqp can use, or --set resources.gpu=0.{later}"
        )
    if not most:
        return f"no node of the cluster offers a CPU. Start a worker node.{later}"
    where = "the largest node that could take it" if hardware.nodes else "this machine"
    return f"each run asks for {cpu} CPUs, and {where} has {most}. Ask for fewer: --set resources.cpu={most}.{later}"


def check_disk(workdir: Path, needed: float) -> None:
    existing = next(folder for folder in (workdir, *workdir.parents) if folder.exists())
    if needed > (free := shutil.disk_usage(existing).free):
        raise InputError(
            f"{workdir}: the sweep needs about {needed / 1e9:.3g} GB for checkpoints, and {free / 1e9:.3g} GB is "
            "free. Give a --workdir on a larger disk, or need less: --set keep_weights=none, a smaller "
            "prune.bracket, or fewer seeds."
        )
