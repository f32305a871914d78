"""The limits that Linux control groups put on this process, as in a container or a SLURM job."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path


def memory_limits(root: Path = Path("/")) -> Iterator[int]:
    """In bytes."""
    for group in _groups("memory", root):
        for name in ("memory.max", "memory.limit_in_bytes"):
            with suppress(OSError, ValueError):  # no such file, or a limit of "max"
                yield int((group / name).read_text())


def cpu_limits(root: Path = Path("/")) -> Iterator[int]:
    """In whole cores."""
    for group in _groups("cpu", root):
        for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
            with suppress(OSError, ValueError):
                quota, period = map(int, " ".join((group / name).read_text() for name in names).split())
                if quota > 0:
                    yield quota // period


def _groups(controller: str, root: Path) -> Iterator[Path]:
    """The process's own group and those above it, in version 1 or 2. SLURM limits the job, and not its steps."""
    mounts = root / "sys/fs/cgroup"
    yield mounts
    with suppress(OSError, ValueError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                own = Path(path.lstrip("/"))
                yield from (mounts / controllers / group for group in (own, *own.parents))
