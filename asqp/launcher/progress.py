"""Telling the user how the runs stand: in the terminal, and in the status file."""

import time
from collections.abc import Callable

from asqp.launcher.display import Display
from asqp.launcher.status_file import StatusFile
from asqp.scheduling.forecast import Forecast
from asqp.scheduling.schedule import Schedule

#: A reading takes longer in a larger sweep. It is taken so much more seldom that its share of the time stays small.
_REST = 30


class ProgressReporter:
    def __init__(
        self, display: Display, board: StatusFile, forecast: Forecast | None, link: Callable[[], str | None]
    ) -> None:
        self.display, self.board, self.forecast, self._link = display, board, forecast, link
        self._read_at = self._cost = 0.0
        self._news = False

    def changed(self, schedule: Schedule) -> None:
        self._news = True
        self.tick(schedule)

    def tick(self, schedule: Schedule) -> None:
        if time.monotonic() - self._read_at >= max(min(60, _REST * self._cost), 0 if self._news else 2):
            self.read(schedule)

    def read(self, schedule: Schedule) -> None:
        started, board = time.monotonic(), self.board
        board.activity = "searching" if schedule is board.search else "training"
        board.seconds_left = self._seconds_left(schedule)
        board.links["wandb"] = self._link()
        board.write()
        if self.forecast and self._news:
            self.forecast.throughput.save()
        cell = schedule.best(schedule.plan.runs_of)
        best = f"{schedule.final_score(cell):.1f} ({schedule.plan.labels[cell]})" if cell else None
        running = sum(schedule.status(run) == "pending" for key in board.underway for run in schedule.sharing[key])
        tally, before = schedule.tally(), ""
        if board.search and schedule is board.search:
            tally["pending"] += sum(map(board.search.unproposed, board.search.studies))
            before = "trials: "
        self.display.show_runs(tally, running, best, board.seconds_left, before)
        self._read_at, self._cost, self._news = time.monotonic(), time.monotonic() - started, False

    def _seconds_left(self, schedule: Schedule) -> float | None:
        """Once a job has measured this hardware."""
        forecast, board = self.forecast, self.board
        if not (forecast and any(map(forecast.throughput.is_measured, forecast.placement.shares))):
            return None
        schedules = list(dict.fromkeys([schedule, board.schedule]))
        reached = {
            run.training_key: max(each.records[run.key].scores, default=0.0)
            for each in schedules
            for run in each.pending()
        }
        return forecast.seconds_left(schedules, reached | {key: job.share for key, job in board.underway.items()})
