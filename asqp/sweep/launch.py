"""Running a plan from start to end."""

from collections import Counter
from contextlib import closing
from pathlib import Path

from asqp.chatter import diverted
from asqp.cluster.local import local_ray
from asqp.rewrite.shortfall import shortfalls
from asqp.sweep.dispatch import Dispatcher
from asqp.sweep.hardware import Hardware, Share
from asqp.sweep.job import Scoring, Workplace
from asqp.sweep.logbook import Logbook
from asqp.sweep.plan import Plan, fitted
from asqp.sweep.preflight import preflight
from asqp.sweep.prepare import Preparation
from asqp.sweep.progress import Display, rewriting_bar
from asqp.sweep.schedule import Schedule
from asqp.sweep.store import Store


def run_sweep(plan: Plan, workdir: Path, hardware: Hardware, prune: bool = True) -> Counter[str]:
    """Trains what is missing and brings the W&B logs up to date. Returns the number of runs by status."""
    store, plan = Store(workdir), fitted(plan, workdir)
    logs = store.sweep_folder(plan.spec.name) / "logs"
    with store.locked():
        schedule = Schedule(plan, store.records(run.key for run in plan.runs), prune)
        pending = schedule.pending()
        share = preflight(schedule, store, hardware) if pending else None
        with rewriting_bar() as progress:
            preparation = Preparation(plan, store, progress)
        rejections = logs.with_name("rejections.jsonl")
        rejected = preparation.rewrites.write_rejections(rejections)
        with (
            diverted(logs / "launcher.log") as terminal,
            Display(terminal) as display,
            closing(Logbook(schedule, preparation, store, hardware, display.note)) as logbook,
        ):
            display.note(
                f"{plan.spec.name}: {len(plan.runs_of)} cells, {len(plan.runs)} runs, {len(pending)} to run"
                + (f", {share.slots} at a time ({share}). Logs: {logs}" if share else ".")
            )
            for shortfall in shortfalls(preparation.rewrite_statistics):
                display.note(shortfall)
            if rejected:
                display.note(f"Rewrites rejected by the gate: {rejected}. See {rejections}")
            dispatcher = Dispatcher(schedule, preparation, store, logbook, display, logs)
            try:
                if share:
                    logbook.log_sweep()
                    place = Workplace(workdir=store.workdir, logs=logs, threads=share.cpu, gpu=bool(share.gpu))
                    _train(preparation.scorings(pending, share.slots), dispatcher, place, share, hardware, display)
            finally:
                logbook.log_sweep()
        return schedule.tally()


def _train(
    scorings: list[Scoring],
    dispatcher: Dispatcher,
    place: Workplace,
    share: Share,
    hardware: Hardware,
    display: Display,
) -> None:
    display.show("starting Ray", "ray")
    with local_ray(hardware, place.logs) as scratch:
        from asqp.cluster.trials import run_all, score_all  # Ray reads its settings when it is imported

        done, total = 0, sum(len(scoring.rows) for scoring in scorings)
        if total:
            display.show(f"scoring orders: 0/{total} sentences", 0)
        for scoring, error in score_all(scorings, place, share):
            if error:  # the runs that need these scores will fail; the others go on
                display.note(f"Scoring orders with {scoring.scorer} failed: {error}\n  See {place.logs / 'orders.log'}")
            done += len(scoring.rows)
            display.show(f"scoring orders: {done}/{total} sentences", 4 * done // total)
        run_all(dispatcher, place, share, scratch)
