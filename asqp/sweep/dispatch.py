"""Between the schedule and whoever runs the jobs: handing them out, and taking in what comes back."""

import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from asqp.sweep.job import Job
from asqp.sweep.logbook import Logbook
from asqp.sweep.plan import Run
from asqp.sweep.prepare import Preparation
from asqp.sweep.progress import Display, Pace
from asqp.sweep.retention import Retention
from asqp.sweep.schedule import Schedule, Segment
from asqp.sweep.store import END, Store

# Decoding one beam of a sentence costs about as much as training on this many pairs.
_DECODING_COST = 0.3


class Dispatcher:
    def __init__(
        self,
        schedule: Schedule,
        preparation: Preparation,
        store: Store,
        logbook: Logbook,
        display: Display,
        logs: Path,
    ) -> None:
        self._schedule, self._preparation, self._store = schedule, preparation, store
        self._logbook, self._display, self._logs = logbook, display, logs
        self._retention = Retention(schedule, store)
        self._segments: dict[str, Segment] = {}
        #: The share of training reached by each job that has started.
        self._running: dict[str, float] = {}
        self._pace = Pace()
        self._work_done = 0.0
        self._shown = 0.0
        self._settle(schedule.plan.runs)

    @property
    def idle(self) -> bool:
        return not self._segments

    def next_job(self) -> Job | None:
        if (segment := self._schedule.take()) is None:
            return None
        self._segments[segment.training_key] = segment
        return self._preparation.job(segment)

    def progressed(self, training_key: str, share: float | None) -> None:
        self._running[training_key] = share or self._reached(self._segments[training_key].runs[0])
        if share is None or time.monotonic() - self._shown > 1:
            self._show()

    def ended(self, training_key: str, error: str | None) -> None:
        segment = self._segments.pop(training_key)
        self._running.pop(training_key, None)
        records = {}
        for run in segment.runs:
            records[run.key] = record = self._store.record(run.key)
            if record.final is None and segment.stop not in record.scores:
                records[run.key] = replace(record, error=error or "the job ended without a result")
                self._display.note(
                    f"Failed: {self._schedule.plan.labels[run.cell]} seed={run.seed}: {records[run.key].error}\n"
                    f"  See {self._logs / f'{training_key}.log'}"
                )
            else:
                self._work_done += self._work(run, self._reached(run), segment.stop)
        self._settle(self._schedule.complete(segment, records))
        self._show()

    def _settle(self, runs: Sequence[Run]) -> None:
        self._logbook.log_runs(runs)
        self._retention.review(runs)

    def _show(self) -> None:
        schedule, self._shown = self._schedule, time.monotonic()
        cell = schedule.best(schedule.plan.runs_of)
        best = f"{schedule.final_score(cell):.1f} ({schedule.plan.labels[cell]})" if cell else None
        running = sum(len(self._segments[key].runs) for key in self._running)
        self._display.show_runs(schedule.tally(), running, best, self._seconds_left())

    def _seconds_left(self) -> float | None:
        """At the pace so far. A cell that still faces a rung is expected to pass it as often as `keep` says."""
        schedule, under_way, left = self._schedule, 0.0, 0.0
        for run in schedule.pending():
            start, reach = self._reached(run), schedule.verdicts[run.cell].reach
            under_way += self._training_work(run) * max(0.0, self._running.get(run.training_key, 0) - start)
            left += self._work(run, start, reach) + schedule.prune.keep * self._work(run, reach, END)
        return self._pace.seconds_left(time.monotonic(), self._work_done + under_way, left - under_way)

    def _reached(self, run: Run) -> float:
        return max(self._schedule.records[run.key].scores, default=0.0)

    def _training_work(self, run: Run) -> float:
        """Input-target pairs in all."""
        settings = run.cell.settings
        if settings.steps:
            return settings.steps * settings.batch_size
        return self._preparation.training(run).sentences * settings.views * settings.epochs

    def _work(self, run: Run, start: float, stop: float) -> float:
        if stop <= start:
            return 0.0
        splits = self._preparation.evaluation(run)
        sentences = splits["dev"].sentences * sum(start < rung <= stop for rung in self._schedule.prune.rungs)
        sentences += sum(split.sentences for split in splits.values()) if stop == END else 0
        return (stop - start) * self._training_work(run) + _DECODING_COST * run.cell.settings.beams * sentences
