"""Between the schedule and whoever runs the jobs: handing them out, and taking in what comes back."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from asqp.errors import InputError
from asqp.hardware import Allocation, Node
from asqp.launcher.display import Display
from asqp.launcher.progress import ProgressReporter
from asqp.launcher.status_file import RunningTask, StatusFile
from asqp.launcher.wandb_logger import WandbLogger
from asqp.plan.plan import Run
from asqp.plan.preparation import Preparation
from asqp.plan.rewrites import NoRewrites
from asqp.scheduling.placement import Admission
from asqp.scheduling.restoration import Restoration
from asqp.scheduling.retention import Retention
from asqp.scheduling.schedule import Schedule, Segment
from asqp.scheduling.shared_errors import SharedErrors
from asqp.scheduling.stopping import StopRequest
from asqp.store.history import History
from asqp.store.store import Record, Store
from asqp.tasks.attempt import DIED, Outcome
from asqp.tasks.task import Job


class Dispatcher:
    def __init__(
        self,
        schedule: Schedule,
        preparation: Preparation,
        store: Store,
        logbook: WandbLogger,
        display: Display,
        logs: Path,
        gauge: ProgressReporter | None = None,
        brake: StopRequest | None = None,
        history: History | None = None,
    ) -> None:
        """With a `gauge` that has a forecast, long runs go first and each job has its cell's resources."""
        self._schedule, self._preparation, self._store = schedule, preparation, store
        self._logbook, self._display, self._logs = logbook, display, logs
        self._gauge = gauge or ProgressReporter(display, StatusFile(logs.parent, schedule), None, lambda: logbook.link)
        self._brake, self._forecast, self._board = brake or StopRequest(), self._gauge.forecast, self._gauge.board
        self._admission = self._forecast and Admission(self._forecast.placement.hardware)
        if forecast := self._forecast:
            schedule.arrange(forecast.length, lambda run: forecast.placement.share(run.cell.settings))
        self._retention = Retention(schedule, store, history)
        self._segments: dict[str, Segment] = {}
        self._outcomes: dict[str, Outcome] = {}
        #: For a training that has failed: how often in a row, and how far it had got.
        self._failures: dict[str, tuple[int, object]] = {}
        self._errors = SharedErrors()
        #: What has not been started because it would meet a shared error, with that error.
        self._held: list[tuple[Segment, str]] = []
        self._stopped = False
        self._said: set[object] = set()
        self._capture_failed = False
        self._settle(schedule.plan.runs)

    @property
    def idle(self) -> bool:
        return not self._segments

    def next_job(self) -> Job | None:
        placement = self._forecast and self._forecast.placement

        def lanes() -> set[Allocation] | None:
            admission = self._admission
            return admission.open(placement.shares, self._schedule.urgency) if placement and admission else None

        while not (self._brake.is_on or self._stopped):
            if (segment := self._schedule.take(lanes())) is None:
                if not (self._held and self.idle):
                    break
                self._give_up_held()
                continue
            if all(errors := [self._errors.expected(run.cell.settings) for run in segment.runs]):
                self._held.append((segment, str(errors[0])))
                continue
            key = segment.training_key
            self._segments[key] = segment
            try:
                job = self._preparation.job(segment)
            except InputError as error:  # a trial's own rewrites are made only now
                self.concluded(key, Outcome(kind="diverged" if isinstance(error, NoRewrites) else "failed"))
                self.ended(key, str(error))
                continue
            if self._capture_failed:
                job = job.model_copy(update={"engine": "static"})
            if not (placement and self._admission):
                return job
            self._admission.handed_out(key, share := placement.share(job.settings))
            return job.model_copy(update={"cpu": share.cpu, "gpu": share.gpu})
        return None

    def placed(self, training_key: str, node: str) -> None:
        self._board.underway[training_key] = RunningTask(0, node)
        if self._admission:
            self._admission.started(training_key)

    def progressed(self, training_key: str, share: float | None) -> None:
        """`share` is `None` when the job starts."""
        rungs = self._schedule.records[self._segments[training_key].runs[0].key].scores
        self._board.underway.setdefault(training_key, RunningTask(0)).share = share or max(rungs, default=0)
        if share is None:
            self._gauge.changed(self._schedule)

    def noted(self, training_key: str, text: str) -> None:
        self._display.note(f"{self._name(self._segments[training_key].runs[0])}: {text}")

    def concluded(self, training_key: str, outcome: Outcome) -> None:
        """Comes before `ended`, unless the worker dies."""
        self._outcomes[training_key] = outcome

    def ended(self, training_key: str, error: str | None) -> None:
        segment = self._segments.pop(training_key)
        outcome = self._outcomes.pop(training_key, Outcome(kind="failed"))
        self._board.underway.pop(training_key, None)
        if self._admission and self._forecast:
            self._admission.ended(training_key)
            self._forecast.learn(segment, outcome.spent)
        self._advise(segment, outcome)
        self._store.refresh(*(run.key for run in segment.runs))
        records = self._store.records(run.key for run in segment.runs)
        if segment.repeat and not (outcome.kind == "done" and self._store.has_weights(training_key)):
            records = {key: Record() for key in records}
        lacking = [
            run for run in segment.runs if (r := records[run.key]).final is None and segment.stop not in r.scores
        ]
        error = error or "the job ended without a result"
        if lacking:
            with suppress(InputError, OSError):  # what caused these has just failed the job
                self._preparation.store_again(self._preparation.job(segment))
        elif self._errors.succeeded(segment.runs[0].cell.settings):
            self._release_held()
        cause = "the same error as above" if self._errors.is_lasting(error) else error
        if lacking and self._is_final(segment, lacking[0], outcome, error):
            for run in lacking:
                records[run.key] = replace(records[run.key], error=error)
                self._display.note(f"Failed: {self._name(run)}: {cause}\n  See {self._logs / f'{training_key}.log'}")
                if outcome.kind == "diverged":
                    self._schedule.give_up(run, error)
                    self._store.drop_step_checkpoints(training_key)
        self._settle(self._schedule.complete(segment, records))
        self._gauge.changed(self._schedule)

    def tick(self, nodes: Sequence[Node] | None) -> bool:
        """Called often, and now and then with the nodes that are up. Returns whether to stop all jobs at once."""
        if nodes is not None:
            self._board.nodes = [{"name": n.name, "cpus": n.hardware.cpus, "gpus": n.hardware.gpus} for n in nodes]
            if self._admission:
                self._admission.machines = [node.hardware for node in nodes]
                if homeless := self._admission.homeless():
                    self._once(homeless, f"No node has room for a run ({homeless}). Waiting for one to join.")
                else:
                    self._said -= set(self._forecast.placement.shares if self._forecast else ())
        self._gauge.tick(self._schedule)
        brake = self._brake
        return brake.interrupted or brake.halt is not None or (brake.is_late and not self._board.underway)

    def _is_final(self, segment: Segment, run: Run, outcome: Outcome, error: str) -> bool:
        """Failures count only while the training gets no further: a node may be taken away any number of times."""
        key, retries = segment.training_key, self._schedule.plan.spec.retries
        if outcome.kind == "blind":
            self._once(error, f"Left out: {error}. Mount the work directory there.")
        if outcome.kind in ("late", "blind", "withdrawn", "uncaptured") or self._brake.is_on:
            return False
        if outcome.kind == "diverged":
            return True
        store = self._store
        reached = store.step_checkpoints(key), store.checkpoints(key), [store.entries(run.key) for run in segment.runs]
        count, before = self._failures.get(key, (0, reached))
        self._failures[key] = (count := count + 1 if reached == before else 1), reached
        # Workers also die of what has nothing to do with their runs, so a death always gets its tries.
        if outcome.kind == "failed" and (error != DIED or count > retries):
            if self._errors.is_lasting(error) and reached == before:
                count = retries + 1
            self._errors.failed(key, run.cell.settings, error, final=count > retries)
        if count <= retries:
            self._display.note(f"Trying again ({count} of {retries}): {self._name(segment.runs[0])}: {error}")
        elif outcome.kind == "full":
            self._brake.halt = (
                f"{store.workdir}: the disk is full, so the sweep has stopped. What had finished is kept. "
                "Make room, for example with `asqp clean`, and the same command goes on."
            )
        return count > retries and outcome.kind != "full"

    def _release_held(self) -> None:
        held, self._held = self._held, []
        for segment, _ in held:
            self._schedule.complete(segment, {})

    def _give_up_held(self) -> None:
        """Once nothing else can start. The runs count as failed only if others wait for them at a rung."""
        schedule, error = self._schedule, self._held[0][1]
        self._stopped = all(self._errors.expected(run.cell.settings) for run in schedule.pending())
        if self._stopped:
            self._release_held()
            self._display.note(
                f"Stopping, since run after run fails with one error: {error}\n"
                f"  Runs that were not tried: {len(schedule.pending())}. Mend the cause, and the same command goes on."
            )
            return
        held, self._held = self._held, []
        for segment, error in held:
            self._once(("shared", error), f"Further runs like these are not tried, since they fail alike: {error}")
            untried = f"not tried, since runs like it failed: {error}"
            records = {run.key: replace(schedule.records[run.key], error=untried) for run in segment.runs}
            self._settle(schedule.complete(segment, records))

    def _advise(self, segment: Segment, outcome: Outcome) -> None:
        spent = outcome.spent
        if outcome.kind == "uncaptured":
            self._capture_failed = True
            self._once(
                "capture", f"A CUDA graph could not be captured ({outcome.error}), so runs go on without graphs."
            )
        if spent.engine_note:
            self._once(spent.engine_note, spent.engine_note)
        if spent.save_seconds > max(30, spent.train_seconds / 2) and self._schedule.plan.spec.checkpoint_minutes == 0:
            self._once(
                "checkpoints",
                f"{self._name(segment.runs[0])} trained for {spent.train_seconds:.0f} s and saved checkpoints for "
                f"{spent.save_seconds:.0f} s. `--set checkpoint_minutes=null` saves by time, and not every epoch.",
            )

    def _once(self, topic: object, message: str) -> None:
        if topic not in self._said:
            self._said.add(topic)
            self._display.note(message)

    def _name(self, run: Run) -> str:
        return f"{self._schedule.plan.labels[run.cell]} seed={run.seed}"

    def _settle(self, runs: Sequence[Run]) -> None:
        if not isinstance(self._schedule, Restoration):
            self._logbook.log_runs(runs)
        self._retention.review(runs)
