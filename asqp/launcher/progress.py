"""Telling the user how the runs stand: in the terminal, and in the status file."""

import time
from collections.abc import Callable, Sequence

from asqp.hardware import Node
from asqp.launcher.display import Display
from asqp.launcher.status_file import RunningTask, StatusFile
from asqp.plan.plan import Run
from asqp.scheduling.forecast import Forecast
from asqp.scheduling.schedule import Schedule
from asqp.tasks.readings import Reading

#: An update takes longer in a larger sweep. It is made so much more seldom that its share of the time stays small.
_REST = 30


class ProgressReporter:
    """This is the dispatcher's `Listener`."""

    def __init__(
        self,
        display: Display,
        status: StatusFile,
        forecast: Forecast | None,
        links: Callable[[], dict[str, str | None]],
    ) -> None:
        self.display, self.status, self.forecast, self._links = display, status, forecast, links
        #: Is given each reading of the model whose curves a run's log has.
        self.log_live: Callable[[Run, Reading], None] = lambda _, __: None
        self._updated_at = self._cost = 0.0
        self._news = False
        self._activity: str | None = None

    def note(self, text: str) -> None:
        self.display.note(text)

    def show(self, activity: str | None, change: object = None) -> None:
        """Shows work that the runs wait for, in place of their tally, until this is called with `None`."""
        self._activity = activity
        if activity:
            self.display.show(activity, change or activity)
            self.status.links |= self._links()
            self.status.announce(activity)

    def running(self, key: str, share: float, node: str | None = None) -> None:
        self.status.running.setdefault(key, RunningTask(share, node)).share = share

    def show_reading(self, key: str, runs: Sequence[Run], task: str, reading: Reading | None) -> None:
        readings = self.status.running[key].readings if key in self.status.running else {}
        if reading is None:
            readings.pop(task, None)
            return
        readings[task] = reading
        for run in (run for run in runs if run.models[0] == task):
            self.log_live(run, reading)

    def ended(self, key: str) -> None:
        self.status.running.pop(key, None)

    def nodes_are(self, nodes: Sequence[Node]) -> None:
        self.status.nodes = [{"name": n.name, "cpus": n.hardware.cpus, "gpus": n.hardware.gpus} for n in nodes]

    def changed(self, schedule: Schedule) -> None:
        self._news = True
        self.tick(schedule)

    def tick(self, schedule: Schedule) -> None:
        if time.monotonic() - self._updated_at >= max(min(60, _REST * self._cost), 0 if self._news else 2):
            self.update(schedule)

    def update(self, schedule: Schedule) -> None:
        started, status = time.monotonic(), self.status
        status.activity = self._activity or ("searching" if schedule is status.search else "training")
        status.seconds_left = self._seconds_left(schedule)
        status.links |= self._links()
        status.write()
        if self.forecast and self._news:
            self.forecast.throughput.save()
        if not self._activity:
            self._show_runs(schedule)
        self._updated_at, self._cost, self._news = time.monotonic(), time.monotonic() - started, False

    def _show_runs(self, schedule: Schedule) -> None:
        status, cell = self.status, schedule.best(schedule.plan.runs_of)
        best = f"{schedule.final_score(cell):.1f} ({schedule.plan.labels[cell]})" if cell else None
        running = sum(schedule.status(run) == "pending" for key in status.running for run in schedule.sharing[key])
        tally, before = schedule.tally(), ""
        if status.search and schedule is status.search:
            tally["pending"] += sum(map(status.search.unproposed, status.search.studies))
            before = "trials: "
        self.display.show_runs(tally, running, best, status.seconds_left, before)

    def _seconds_left(self, schedule: Schedule) -> float | None:
        """Once a task has measured this hardware."""
        forecast, status = self.forecast, self.status
        if not (forecast and any(map(forecast.throughput.is_measured, forecast.placement.allocations))):
            return None
        schedules = list(dict.fromkeys([schedule, status.schedule]))
        reached = {
            run.training_key: max(each.records[run.key].scores, default=0.0)
            for each in schedules
            for run in each.pending()
        }
        return forecast.seconds_left(schedules, reached | {key: task.share for key, task in status.running.items()})
