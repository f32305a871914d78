"""The shortcuts that 0.4.0 had to a launch and to its first steps."""

from collections import Counter
from pathlib import Path

from asqp.hardware import Allocation, Hardware
from asqp.launcher.launch import launch
from asqp.plan.origins import found_warnings, origins_of, write_origins
from asqp.plan.plan import Plan
from asqp.scheduling.disk import disk_peak
from asqp.scheduling.preflight import checked_placement
from asqp.scheduling.schedule import Schedule
from asqp.store.store import Store


def run_sweep(plan: Plan, workdir: Path, hardware: Hardware, prune: bool = True) -> Counter[str]:
    """Gives the number of runs by status."""
    return launch(plan, workdir, hardware, prune).tally


def preflight(schedule: Schedule, store: Store, hardware: Hardware) -> Allocation:
    """Gives what the first cell takes, once all is checked."""
    return checked_placement([schedule], store, hardware).allocations[0]


def disk_needed(schedule: Schedule, store: Store, sizes: dict[str, int], slots: int) -> float:
    """`sizes` is not used."""
    return disk_peak(schedule, store, slots)


def record_origins(plan: Plan, folder: Path, backbones: set[str]) -> None:
    write_origins(origins_of(plan, backbones, found_warnings(plan)), folder)
