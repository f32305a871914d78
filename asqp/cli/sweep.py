import json
import sys
import time
from pathlib import Path

import click

from asqp.cli.command import Command, note
from asqp.cli.report import show_report
from asqp.durations import seconds_in
from asqp.errors import InputError, quoted


@click.command(cls=Command)
@click.argument("file", type=click.Path(path_type=Path))
@click.option(
    "--workdir", type=click.Path(path_type=Path), default="runs", show_default=True, help="Where all is kept."
)
@click.option("--profile", help="A profile of the file, or `full` for the file as written.")
@click.option("--set", "changes", multiple=True, metavar="KEY=VALUE", help="Change a setting or key. May be repeated.")
@click.option("--seeds", metavar="1,2", help="Seeds in place of the file's.")
@click.option("--no-prune", is_flag=True, help="Train every cell to the end.")
@click.option("--address", metavar="HOST:PORT", help="Join this Ray cluster, or with `auto` the one on this machine.")
@click.option("--autoscaling", is_flag=True, help="With --address: wait for nodes that the cluster does not have yet.")
@click.option("--time-budget", metavar="8h", help="Save all runs and stop after this long.")
@click.option("--dry-run", is_flag=True, help="Show the plan, its hours and its disk, and change nothing.")
@click.option("--json", "as_json", is_flag=True, help="With --dry-run: the plan as JSON.")
def sweep(
    file: Path,
    workdir: Path,
    profile: str | None,
    changes: tuple[str, ...],
    seeds: str | None,
    no_prune: bool,
    dry_run: bool,
    as_json: bool,
    address: str | None = None,
    autoscaling: bool = False,
    time_budget: str | None = None,
) -> None:
    """Run what is missing of a sweep, and print its tables."""
    if as_json and not dry_run:
        raise click.UsageError("--json goes with --dry-run. A sweep's results are in its report's CSV files.")
    if autoscaling and address is None:
        raise click.UsageError("--autoscaling goes with --address.")
    started, budget = time.monotonic(), None if time_budget is None else _seconds(time_budget)
    from asqp.config.sweep_file import load_sweep
    from asqp.executors.cluster import cluster_hardware
    from asqp.hardware import local_hardware
    from asqp.plan.plan import make_plan

    hardware = local_hardware() if address is None else cluster_hardware(address, autoscaling)
    plan = make_plan(load_sweep(file, hardware.gpus or autoscaling, profile, changes, seeds), workdir)
    for message in plan.notes:
        note(message)
    if dry_run:
        from asqp.launcher.dry_run import preview, preview_text
        from asqp.plan.origins import data_warnings

        described = preview(plan, workdir, hardware, not no_prune, note)
        for message in data_warnings(plan):
            note(message)
        click.echo(json.dumps(described, indent=2) if as_json else preview_text(described))
        return

    from asqp.launcher.launch import launch

    left = budget and budget - (time.monotonic() - started)
    tally, failed_trials, logged = launch(plan, workdir, hardware, not no_prune, address, left)
    if logged:
        tables = ("f1", "robustness", *["search"] * bool(plan.spec.search))
        show_report(workdir.expanduser(), plan.spec.name, tables=tables)
    is_late = budget is not None and time.monotonic() - started >= budget
    if unrestored := tally.pop("unrestored", 0):
        note("The best run's weights are not back, so it cannot be exported. The same command tries again.")
    if tally["pending"] and is_late:
        note(f"Out of time, with {tally['pending']} of {tally.total()} runs left. The same command goes on.")
    if failed_trials:
        note(f"{failed_trials} of the search's runs failed, so the winners were chosen without them.")
    if tally["failed"]:
        note(f"{tally['failed']} of {tally.total()} runs failed. The same command tries them again.")
    if tally["failed"] or failed_trials or (unrestored and not is_late):
        sys.exit(1)


def _seconds(text: str) -> float:
    if not (seconds := seconds_in(text)):
        raise InputError(f"--time-budget: {quoted(text)} is not a length of time. Give one such as 90m, 8h or 1d12h.")
    return seconds
