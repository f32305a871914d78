"""A sweep as the command or `asqp.run` asks for it: from its options to its plan, and to the last words on it."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from asqp.addresses import Workdir
from asqp.config.sweep_file import load_sweep
from asqp.durations import seconds_in
from asqp.errors import InputError, quoted
from asqp.executors.cluster import cluster_hardware
from asqp.executors.executor import Executor
from asqp.executors.in_process import InProcessExecutor
from asqp.executors.ray_executor import RayExecutor
from asqp.hardware import local_hardware
from asqp.launcher.dry_run import preview
from asqp.plan.origins import data_warnings
from asqp.plan.plan import make_plan

if TYPE_CHECKING:
    from asqp.launcher.launch import Ending

EXECUTORS: dict[str, type[Executor]] = {"ray": RayExecutor, "process": InProcessExecutor}


@dataclass
class SweepRequest:
    """Making one plans the sweep. The fields are the options of `asqp sweep`."""

    file: Any
    workdir: Workdir
    note: Callable[[str], None]
    profile: str | None = None
    changes: Sequence[str] | Mapping[str, Any] = ()
    seeds: Any = None
    prune: bool = True
    address: str | None = None
    autoscaling: bool = False
    time_budget: str | float | None = None
    executor: str = "ray"
    only: Sequence[str] = ()
    _started: float = field(default_factory=time.monotonic)

    def __post_init__(self) -> None:
        if self.executor not in EXECUTORS:
            raise InputError(f"--executor: {quoted(self.executor)} is not an executor. Give ray or process.")
        if self.address is not None and self.executor != "ray":
            raise InputError("--address: a cluster needs `--executor ray`. Leave one of the two out.")
        if self.autoscaling and self.address is None:
            raise InputError("--autoscaling goes with --address. Give the cluster's, or leave it out.")
        self._seconds = None if self.time_budget is None else _seconds(self.time_budget)
        self.hardware = local_hardware() if self.address is None else cluster_hardware(self.address, self.autoscaling)
        gpus = self.hardware.gpus or self.autoscaling
        file = load_sweep(self.file, gpus, self.profile, self.changes, self.seeds)
        self.plan = make_plan(replace(file, only=self.only), self.workdir)
        for message in self.plan.notes:
            self.note(message)

    def dry_run(self) -> dict[str, Any]:
        described = preview(self.plan, self.workdir, self.hardware, self.prune, self.note)
        for message in data_warnings(self.plan):
            self.note(message)
        return described

    def launch(self) -> "Ending":
        from asqp.launcher.launch import launch  # a dry run need not wait for wandb's import

        left = self._seconds and self._seconds - (time.monotonic() - self._started)
        return launch(self.plan, self.workdir, self.hardware, self.prune, self.address, left, EXECUTORS[self.executor])

    def conclude(self, ending: "Ending") -> bool:
        """Tells the user what is left undone. Gives whether that is for any other reason than the time budget."""
        tally, is_late = ending.tally.copy(), time.monotonic() - self._started >= (self._seconds or float("inf"))
        if unrestored := tally.pop("unrestored", 0):
            self.note("The best run's weights are not back, so it cannot be exported. The same command tries again.")
        if left_out := tally.pop("left_out", 0):
            self.note(f"Runs that --only has left out: {left_out}. The same command without it runs them.")
        if tally["pending"] and is_late:
            self.note(f"Out of time, with {tally['pending']} of {tally.total()} runs left. The same command goes on.")
        if ending.failed_trials:
            self.note(f"{ending.failed_trials} of the search's runs failed, so the winners were chosen without them.")
        if tally["failed"]:
            self.note(f"{tally['failed']} of {tally.total()} runs failed. The same command tries them again.")
        return bool(tally["failed"] or ending.failed_trials or (unrestored and not is_late))


def _seconds(budget: str | float) -> float:
    seconds = seconds_in(budget) if isinstance(budget, str) else budget
    if not (isinstance(seconds, int | float) and seconds > 0):
        raise InputError(f"--time-budget: {quoted(budget)} is not a length of time. Give one such as 90m, 8h or 1d12h.")
    return seconds
