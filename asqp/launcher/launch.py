"""Running a plan from start to end."""

import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import NamedTuple, TextIO

from asqp.addresses import Workdir
from asqp.chatter import diverted
from asqp.errors import InputError
from asqp.executors.executor import Executor
from asqp.executors.ray_executor import RayExecutor
from asqp.hardware import Hardware
from asqp.launcher.display import Display, rewriting_bar
from asqp.launcher.progress import ProgressReporter
from asqp.launcher.recording import with_launch
from asqp.launcher.refusal import undone_if_refused
from asqp.launcher.status_file import StatusFile
from asqp.launcher.wandb_logger import WandbLogger
from asqp.model.locate import Located
from asqp.plan.costs import Costs
from asqp.plan.origins import found_warnings, origins_of, warning_text, write_origins
from asqp.plan.plan import Plan, Run, fitted
from asqp.plan.preparation import Preparation
from asqp.plan.rewrites import Rewrites
from asqp.progress import counting
from asqp.rewrite.shortfall import shortfalls
from asqp.scheduling.dispatch import Dispatcher
from asqp.scheduling.forecast import Forecast
from asqp.scheduling.gpus import check_gpus
from asqp.scheduling.placement import MOST_WAITING, Placement
from asqp.scheduling.preflight import chat_template_notes, checked_placement, searched_settings
from asqp.scheduling.queue import TaskQueue
from asqp.scheduling.restoration import Restoration, lost_runs
from asqp.scheduling.schedule import Schedule
from asqp.scheduling.stages import Stages
from asqp.scheduling.stopping import StopRequest
from asqp.scheduling.throughput import Throughput
from asqp.store import open_store
from asqp.store.history import History, read_history
from asqp.store.identities import pin_models
from asqp.store.store import Store
from asqp.tasks.attempt import NO_SPACE
from asqp.tasks.task import TaskContext


class Ending(NamedTuple):
    #: The number of runs by status. `unrestored` counts the best runs whose weights could not be brought back. The runs
    #: that `--only` leaves to another launch are `left_out`, and not `pending`.
    tally: Counter[str]
    #: See `SearchSchedule.failures`.
    failed_trials: int
    #: False if the time ran out before the sweep had a W&B log.
    logged: bool = True


class _LateInPreparing(Exception):
    pass


def launch(
    plan: Plan,
    workdir: Workdir,
    hardware: Hardware,
    prune: bool = True,
    address: str | None = None,
    seconds: float | None = None,
    executor: type[Executor] = RayExecutor,
) -> Ending:
    """`address` is that of a Ray cluster, whose `hardware` it is. After `seconds`, runs are saved and left pending."""
    store, plan, stop = open_store(workdir), fitted(plan, workdir), StopRequest(seconds)
    store.on_lost = partial(setattr, stop, "halt")
    try:
        with stop.listening(), store.locked():
            return _Launch(Stages(plan, store, prune), store, hardware, address, stop, executor).run()
    except OSError as error:
        if error.errno not in NO_SPACE or isinstance(error, InputError):
            raise
        raise InputError(
            f"{store.workdir}: the disk is full ({error.strerror}). What had finished is kept. "
            "Make room, for example with `asqp clean`, and the same command goes on."
        ) from None


class _Launch:
    def __init__(
        self,
        stages: Stages,
        store: Store,
        hardware: Hardware,
        address: str | None,
        stop: StopRequest,
        executor: type[Executor],
    ) -> None:
        self._stages, self._store, self._hardware, self._address, self._stop = stages, store, hardware, address, stop
        plan = stages.cells.plan
        self._logs = store.sweep_folder(plan.spec.name) / "logs"
        self._shown_logs = store.files.shown(self._logs)
        self._logger: WandbLogger | None = None
        self._forecast, self._notes = None, []
        self._cells = [*(cell.settings for cell in plan.runs_of), *searched_settings(stages.all[0])]
        context = TaskContext(workdir=store.workdir, logs=self._logs, threads=1, gpu=False, deadline=stop.deadline)
        if address and store.is_remote:
            stored = tuple((model.source, model.identity) for model in self._local_models())
            context = context.model_copy(update={"stored_models": stored})
        self._executor = executor(context, hardware, address, stop, self._show)
        self._warnings, self._started = found_warnings(plan), time.time()
        backbones = {settings.backbone for settings in self._cells if "backbone" in settings.models()}
        self._origins = origins_of(plan, backbones, self._warnings)
        self._earlier = read_history(store, plan.spec.name)
        #: Whether all that could refuse the launch has passed.
        self._admitted = False
        self._trained: set[str] = set()
        self._restorations: list[Restoration] = []
        if any(schedule.pending() for schedule in stages.all) or self._lost():
            placement = checked_placement(stages.all, store, hardware)
            self._notes = chat_template_notes(plan, searched_settings(stages.all[0]))
            if placement.uses_gpus and not address:
                self._notes += check_gpus(self._executor.probe_gpus(), stages.all, placement, store)
            self._forecast = Forecast(Costs(plan.inputs, plan.spec.engine), placement, Throughput(store))
        self._status = StatusFile(self._logs.parent, stages.cells, stages.search)
        self._status.deadline = stop.deadline

    def run(self) -> Ending:
        status, logged = self._status, True
        if self._earlier:  # one from an earlier release is in the status file, which is about to be replaced
            self._earlier.save(self._store)
        with undone_if_refused(self._logs.parent, lambda: self._admitted), status.beating():
            try:
                self._run()
            except _LateInPreparing:
                logged = False
            except KeyboardInterrupt:
                status.end("interrupted")
                raise
            except Exception as error:
                status.end("halted", str(error))
                raise
            finally:
                if self._admitted:
                    self._history().save(self._store)
            unrestored = sum(len(each.plan.runs) - each.tally()["finished"] for each in self._restorations)
            tally = self._stages.cells.tally() + Counter(unrestored=unrestored)
            left_out = tally["pending"] - len(self._stages.cells.pending())
            status.end("stopped" if tally["pending"] else "finished", "leave out --only to run them" * bool(left_out))
            tally += Counter(left_out=left_out, pending=-left_out)
        search = self._stages.search
        return Ending(tally, search.failures() if search else 0, logged)

    def _run(self) -> None:
        stages, status = self._stages, self._status
        with (
            self._store.files.appending(self._logs / "launcher.log") as log,
            diverted(log, self._executor.is_in_process) as terminal,
            Display(terminal, status.note) as display,
            ExitStack() as last,
            closing(self._executor),
        ):
            self._reporter = ProgressReporter(display, status, self._forecast, self._links)
            warnings = map(warning_text, self._warnings if self._forecast else ())
            for message in (*stages.notes(), *self._notes, *warnings):
                display.note(message)
            rewrites = Rewrites(stages.widest_plan(), self._store.workdir)
            if self._store.is_remote and self._forecast:  # an export on another machine needs them too
                self._show("storing the models")
                for model in self._local_models():
                    self._store.add_model(model)
            if self._address and self._forecast:
                self._check_cluster(self._forecast.placement)
                self._rewrite_on_cluster(rewrites)
            with display.paused(), rewriting_bar(terminal) as progress:
                rewrites.fetch(partial(self._follow, progress))
            prepare = partial(self._prepared, display, terminal)
            preparation = prepare()
            self._admit()
            logger = self._logger = WandbLogger(
                stages.cells, preparation, self._store, self._hardware, display.note, stages.search, self._warnings
            )
            last.enter_context(closing(logger))
            last.callback(logger.log_sweep)
            self._reporter.log_live = logger.log_live
            self._introduce(preparation, display.note)

            if (search := stages.search) and search.pending():
                self._work(search, preparation, logger)
                if search.pending():
                    return
                stages.end_search()
                status.schedule, preparation = stages.cells, prepare()
                self._history().save(self._store)
                logger.follow(stages.cells, preparation)
                self._report_rewrites(preparation, lambda _: None)
            if search:
                logger.log_runs(search.plan.runs)
                for study in (study for study in search.studies if search.winner(study) is None):
                    display.note(f"No trial of {study.label} finished, so it runs with the file's own values.")
            self._work(stages.cells, preparation, logger)
            self._restore(preparation, logger)

    def _prepared(self, display: Display, terminal: TextIO) -> Preparation:
        preparation, search = Preparation(self._stages.cells.plan, self._store), self._stages.search
        if not (search and search.pending()):  # the cells' settings are not known before its end
            with display.paused(), counting("Labelling", "sentences", terminal) as progress:
                preparation.ask_labellers(partial(self._follow, progress, activity="labelling"))
        return preparation

    def _local_models(self) -> list[Located]:
        names = {name for settings in self._cells for name in (*settings.models().values(), settings.fluency) if name}
        models = map(self._stages.cells.plan.inputs.model, sorted(names))
        return [model for model in models if Path(model.source).is_absolute()]

    def _check_cluster(self, placement: Placement) -> None:
        """Raises `InputError` for a node that lacks something."""
        executor = self._executor
        folders = [] if self._store.is_remote else [Path(model.source) for model in self._local_models()]
        notes = executor.check_nodes(folders, placement.uses_gpus)
        if placement.uses_gpus:
            self._show("trying the GPUs")
            notes += check_gpus(executor.probe_gpus(), self._stages.all, placement, self._store)
        for note in notes:
            self._reporter.note(note)

    def _rewrite_on_cluster(self, rewrites: Rewrites) -> None:
        """What fails there is left to the launcher, which then has the error to show."""
        if tasks := rewrites.unwritten():
            queue = TaskQueue(self._shown_logs, self._stop, self._reporter.show, lambda _: None)
            queue.add(tasks)
            self._executor.run(queue, min(MOST_WAITING, max(1, self._hardware.cpus)))
            self._store.refresh()
            if self._stop.is_late and rewrites.unwritten():
                raise _LateInPreparing

    def _show(self, activity: str) -> None:
        self._reporter.show(activity)
        self._reporter.show(None)

    def _links(self) -> dict[str, str | None]:
        return self._executor.links | {"wandb": self._logger.link if self._logger else None}

    def _history(self) -> History:
        """The sweep's, with this launch as it stands."""
        schedules = [*self._restorations, *self._stages.all]
        return with_launch(self._earlier, schedules, self._origins["datasets"], self._started)

    def _admit(self) -> None:
        self._admitted = True
        pin_models(self._store, self._stages.cells.plan.inputs.located())
        self._history().save(self._store)
        write_origins(self._origins, self._logs.parent)

    def _lost(self) -> list[Run]:
        if any(schedule.pending() for schedule in self._stages.all):
            return []
        # Weights that this launch has just failed to write would fail again.
        lost = lost_runs(self._stages.cells.plan, self._history(), self._store)
        return [run for run in lost if all(map(self._store.has_weights, self._trained.intersection(run.models)))]

    def _restore(self, preparation: Preparation, logger: WandbLogger) -> None:
        plan = self._stages.cells.plan
        if not (self._forecast and (runs := self._lost())):
            return
        for run in runs:
            self._reporter.note(
                f"The weights of the best run, {plan.labels[run.cell]} {run.tag}, are gone or damaged, so it "
                "trains again. Its scores stay. `--set keep_weights=none` does without them."
            )
        self._restorations.append(restoration := Restoration(plan, runs))
        self._history().save(self._store)
        self._work(restoration, preparation, logger)

    def _follow(self, progress: Callable[[int, int], None], done: int, total: int, activity: str = "rewriting") -> None:
        progress(done, total)
        self._status.announce(f"{activity}: {done}/{total} sentences")
        if self._stop.is_late and self._forecast:
            raise _LateInPreparing

    def _work(self, schedule: Schedule, preparation: Preparation, logger: WandbLogger) -> None:
        self._store.survey()
        history = self._history() if schedule is self._stages.cells else None
        log_runs = (lambda _: None) if isinstance(schedule, Restoration) else logger.log_runs
        dispatcher = Dispatcher(
            schedule,
            preparation,
            self._store,
            self._reporter,
            log_runs,
            self._shown_logs,
            self._forecast,
            self._stop,
            history,
        )
        if (search := self._stages.search) and schedule is not search:
            search.release_weights()
        if not (self._forecast and schedule.pending()) or self._stop.is_late:
            return
        logger.log_sweep()
        try:
            self._executor.run(dispatcher, MOST_WAITING * len(self._forecast.placement.allocations))
        finally:
            self._forecast.throughput.save()
        if schedule is self._stages.cells:
            self._trained |= dispatcher.trained
        self._status.running.clear()
        self._reporter.show(None)
        self._reporter.update(schedule)
        if self._stop.halt:
            raise InputError(self._stop.halt)

    def _introduce(self, preparation: Preparation, note: Callable[[str], None]) -> None:
        schedule, search = self._stages.cells, self._stages.search
        plan = schedule.plan
        text = f"{plan.spec.name}: {len(plan.runs_of)} cells, {len(plan.runs)} runs, {len(schedule.pending())} to run"
        if search and search.pending():
            trials = sum(len(study.trials) + search.unproposed(study) for study in search.studies)
            text += f" after a search of {trials} trials"
        if self._forecast:
            sizes = " or ".join(f"{each.slots} at a time ({each})" for each in self._forecast.placement.allocations)
            text += f", {sizes}. Logs: {self._shown_logs}"
        note(text if self._forecast else f"{text}.")
        if damaged := sorted(map(str, self._store.damaged | preparation.rewrites.damaged)):
            note(f"Damaged files of the store, whose content is made again: {len(damaged)}, such as {damaged[0]}")
        kept = (plan.spec.name in self._store.claims(run.models[0]) for run in plan.runs)
        if plan.spec.keep_weights == "none" and not schedule.pending() and any(kept):
            note("The weights that earlier launches kept stay. `asqp clean --weights` deletes them.")
        self._report_rewrites(preparation, note)

    def _report_rewrites(self, preparation: Preparation, note: Callable[[str], None]) -> None:
        for shortfall in shortfalls(preparation.rewrite_statistics):
            note(shortfall)
        if rejected := preparation.rewrites.write_rejections(path := self._logs.with_name("rejections.jsonl")):
            note(f"Rewrites rejected by the gate: {rejected}. See {path}")
