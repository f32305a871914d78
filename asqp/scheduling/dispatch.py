"""Between the schedule and an executor: handing tasks out, and taking in what comes back."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Protocol

from asqp.addresses import Workdir
from asqp.errors import InputError, NoRewrites
from asqp.hardware import Allocation, Node
from asqp.plan.plan import Run, Segment
from asqp.scheduling.forecast import Forecast
from asqp.scheduling.members import MemberQueue
from asqp.scheduling.placement import Admission
from asqp.scheduling.queue import TaskQueue
from asqp.scheduling.retention import Retention
from asqp.scheduling.schedule import Schedule
from asqp.scheduling.shared_errors import SharedErrors
from asqp.scheduling.stopping import StopRequest
from asqp.store.history import History
from asqp.store.store import Record, Store
from asqp.tasks.attempt import DIED, Outcome
from asqp.tasks.readings import Reading
from asqp.tasks.task import Task


class TaskMaker(Protocol):
    def task(self, segment: Segment, slots: int) -> Task:
        """The task whose key is the segment's training key, and which stores the scores of its runs."""
        ...

    def store_again(self, segment: Segment) -> None: ...


class Listener(Protocol):
    """Is told how the work goes."""

    def note(self, text: str) -> None: ...

    def show(self, activity: str | None, change: object) -> None: ...

    def running(self, key: str, share: float, node: str | None = None) -> None: ...

    def show_reading(self, key: str, runs: Sequence[Run], task: str, reading: Reading | None) -> None:
        """`task` is `key`, or that of a member of its ensemble. `None` says that the member has ended."""

    def ended(self, key: str) -> None: ...

    def nodes_are(self, nodes: Sequence[Node]) -> None: ...

    def changed(self, schedule: Schedule) -> None: ...

    def tick(self, schedule: Schedule) -> None: ...


class Dispatcher:
    """This is a `TaskSource`. It decides which failures are tried again."""

    def __init__(
        self,
        schedule: Schedule,
        tasks: TaskMaker,
        store: Store,
        listener: Listener,
        log_runs: Callable[[Sequence[Run]], None],
        logs: Workdir,
        forecast: Forecast | None,
        stop: StopRequest,
        history: History | None = None,
    ) -> None:
        """With a `forecast`, long runs go first and each task has its cell's resources."""
        self._schedule, self._tasks, self._store, self._listener = schedule, tasks, store, listener
        self._log_runs, self._logs, self._forecast, self._stop = log_runs, logs, forecast, stop
        self._admission = forecast and Admission(forecast.placement.hardware)
        if forecast:
            schedule.arrange(forecast.length, lambda run: forecast.placement.allocation(run.cell.settings))
        self._members = MemberQueue()
        self._retention = Retention(schedule, store, history, self._members.out)
        self._needs = TaskQueue(logs, stop, listener.show, listener.note)
        #: A task whose needs have not ended, with its resources. No other is taken meanwhile.
        self._waiting: tuple[Task, Allocation | None] | None = None
        self._segments: dict[str, Segment] = {}
        #: The keys of the tasks that have been handed out, and of those of them that have started.
        self._out: set[str] = set()
        self._running: set[str] = set()
        #: For a segment and its task that has failed: how often in a row, and how far that had got.
        self._failures: dict[tuple[str, str], tuple[int, object]] = {}
        self._errors = SharedErrors()
        #: What has not been started because it would meet a shared error, with that error.
        self._held: list[tuple[Segment, str]] = []
        #: The trainings that have made updates.
        self.trained: set[str] = set()
        self._stopped = False
        self._said: set[object] = set()
        self._capture_failed = False
        self._settle(schedule.plan.runs)

    @property
    def idle(self) -> bool:
        return not self._out

    def next_task(self) -> Task | None:
        if self._stop.is_on or not (taken := self._next()):
            return None
        task, allocation = taken
        engine = "static" if self._capture_failed else task.engine
        changes: dict[str, object] = {"needs": (), "members": (), "engine": engine}
        if self._admission and allocation:
            if task.cpu is not None:
                allocation = replace(allocation, cpu=task.cpu, gpu=task.gpu or 0)
            self._admission.handed_out(task.key, allocation)
            changes |= {"cpu": allocation.cpu, "gpu": allocation.gpu}
        self._out.add(task.key)
        return task.model_copy(update=changes)

    def _next(self) -> tuple[Task, Allocation | None] | None:
        while not (ready := self._members.take(self._out, self._has_room)):
            if not (waiting := self._waiting or self._take()):
                return None
            task, allocation = self._waiting = waiting
            if not self._needs.is_ready(task):
                need = self._needs.next_task() if self._has_room(allocation) else None
                return (need, allocation) if need else None
            self._waiting = None
            if not (task.members or task.key in self._out):
                return waiting
            self._members.park(task, allocation)
        return ready

    def _has_room(self, allocation: Allocation | None) -> bool:
        return not (self._admission and allocation) or bool(self._admission.open([allocation]))

    def _take(self) -> tuple[Task, Allocation | None] | None:
        """The task of the next segment that can start."""
        placement, admission = self._forecast and self._forecast.placement, self._admission
        while not (self._stop.is_on or self._stopped):
            lanes = admission.open(placement.allocations, self._schedule.urgency) if placement and admission else None
            if (segment := self._schedule.take(lanes)) is None:
                if not (self._held and self.idle):
                    break
                self._give_up_held()
                continue
            if all(errors := [self._errors.expected(run.cell.settings) for run in segment.runs]):
                self._held.append((segment, str(errors[0])))
                continue
            self._segments[segment.training_key] = segment
            allocation = placement.allocation(segment.runs[0].cell.settings) if placement else None
            try:
                task = self._tasks.task(segment, allocation.slots if allocation else 1)
            except InputError as error:  # a trial's own rewrites are made only now
                outcome = Outcome(kind="diverged" if isinstance(error, NoRewrites) else "failed", error=str(error))
                self.finished(segment.training_key, outcome)
                continue
            self._needs.add(task.needs)
            return task, allocation
        return None

    def started(self, key: str, node: str) -> None:
        self._running.add(key)
        if self._admission:
            self._admission.started(key)
        if segments := self._served(key):
            for segment in segments:
                self._show(segment, key, max(self._schedule.records[segment.runs[0].key].scores, default=0), node)
            self._listener.changed(self._schedule)

    def progressed(self, key: str, share: float) -> None:
        for segment in self._served(key):
            self._show(segment, key, share)

    def read(self, key: str, reading: Reading) -> None:
        for segment in self._served(key):
            self._listener.show_reading(segment.training_key, () if segment.repeat else segment.runs, key, reading)

    def noted(self, key: str, text: str) -> None:
        segments = self._served(key)
        self._listener.note(f"{self._name(segments[0].runs[0])}: {text}" if segments else text)

    def finished(self, key: str, outcome: Outcome) -> None:
        self._running.discard(key)
        self._out.discard(key)
        if outcome.spent.trained:
            self.trained.add(key)
        self._listener.ended(key)
        if self._admission:
            self._admission.ended(key)
        if outcome.kind == "blind":
            remedy = "" if self._store.is_remote else " Mount the work directory there."
            self._once(outcome.error, f"Left out: {outcome.error}.{remedy}")
        if key in self._members.out:
            self._member_finished(key, outcome)
        elif key in self._segments:
            if self._forecast:
                self._forecast.learn(self._segments[key], outcome.spent)
            self._conclude(self._segments.pop(key), outcome, key)
        else:
            self._needs.finished(key, outcome)
            self._store.refresh()

    def _served(self, key: str) -> list[Segment]:
        """The segments that a task which is out works for."""
        keys = self._members.owners(key) if key in self._members.out else [key]
        return [self._segments[each] for each in keys if each in self._segments]

    def _show(self, segment: Segment, key: str, share: float, node: str | None = None) -> None:
        if key in self._members.out:
            share = self._members.progress(segment.training_key, key, share) * segment.runs[0].cell.settings.is_vote
        self._listener.running(segment.training_key, share, node)

    def _member_finished(self, key: str, outcome: Outcome) -> None:
        """A member's failure is that of the segments that wait for it. They are tried again as any other."""
        self._store.refresh()
        segments = [self._segments[owner] for owner in self._members.finished(key, outcome.kind == "done")]
        if segments and self._forecast:
            self._forecast.learn(segments[0], outcome.spent, of_member=True)
        for segment in segments:
            self._listener.show_reading(segment.training_key, (), key, None)
            if not self._members.is_working(segment.training_key):
                self._listener.ended(segment.training_key)
            if outcome.kind == "done":
                self._advise(segment, outcome)
            else:
                self._conclude(self._segments.pop(segment.training_key), outcome, key)

    def _conclude(self, segment: Segment, outcome: Outcome, task_key: str) -> None:
        """The task that has ended is the segment's own, or a member that has failed."""
        self._advise(segment, outcome)
        self._store.refresh(*(run.key for run in segment.runs))
        records = self._store.records(run.key for run in segment.runs)
        if segment.repeat and not (
            outcome.kind == "done" and all(map(self._store.has_weights, segment.runs[0].models))
        ):
            records = {key: Record() for key in records}
        lacking = [
            run for run in segment.runs if (r := records[run.key]).final is None and segment.stop not in r.scores
        ]
        error = outcome.error or "the task ended without a result"
        if lacking:
            with suppress(InputError, OSError):  # what caused these has just failed the task
                self._tasks.store_again(segment)
        elif self._errors.succeeded(segment.runs[0].cell.settings):
            self._release_held()
        cause = "the same error as above" if self._errors.is_lasting(error) else error
        if lacking and self._is_final(segment, lacking[0], outcome, error, task_key):
            for run in lacking:
                records[run.key] = replace(records[run.key], error=error)
                self._listener.note(f"Failed: {self._name(run)}: {cause}\n  See {self._logs / f'{task_key}.log'}")
                if outcome.kind == "diverged":
                    self._schedule.give_up(run, error)
                    self._store.drop_step_checkpoints(task_key)
        self._settle(self._schedule.complete(segment, records))
        self._listener.changed(self._schedule)

    def tick(self, nodes: Sequence[Node] | None) -> bool:
        if nodes is not None:
            self._listener.nodes_are(nodes)
            if self._admission:
                self._admission.machines = [node.hardware for node in nodes]
                if homeless := self._admission.homeless():
                    self._once(homeless, f"No node has room for a run ({homeless}). Waiting for one to join.")
                else:
                    self._said -= set(self._forecast.placement.allocations if self._forecast else ())
        self._listener.tick(self._schedule)
        return self._stop.interrupted or self._stop.halt is not None or (self._stop.is_late and not self._running)

    def _is_final(self, segment: Segment, run: Run, outcome: Outcome, error: str, key: str) -> bool:
        """Failures count only while the training gets no further: a node may be taken away any number of times."""
        pair, retries = (segment.training_key, key), self._schedule.plan.spec.retries
        if outcome.kind in ("late", "blind", "withdrawn", "uncaptured") or self._stop.is_on:
            return False
        if outcome.kind == "diverged":
            return True
        store = self._store
        reached = store.step_checkpoints(key), store.checkpoints(key), [store.entries(run.key) for run in segment.runs]
        count, before = self._failures.get(pair, (0, reached))
        self._failures[pair] = (count := count + 1 if reached == before else 1), reached
        # Workers also die of what has nothing to do with their runs, so a death always gets its tries.
        if outcome.kind == "failed" and (error != DIED or count > retries):
            if self._errors.is_lasting(error) and reached == before:
                count = retries + 1
            self._errors.failed(key, run.cell.settings, error, final=count > retries)
        if count <= retries:
            self._listener.note(f"Trying again ({count} of {retries}): {self._name(segment.runs[0])}: {error}")
        elif outcome.kind == "full":
            self._stop.halt = (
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
            self._listener.note(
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
            self._listener.note(message)

    def _name(self, run: Run) -> str:
        return f"{self._schedule.plan.labels[run.cell]} {run.tag}"

    def _settle(self, runs: Sequence[Run]) -> None:
        self._log_runs(runs)
        self._retention.review(runs)
