import json
import sys
from pathlib import Path

import click

from asqp.cli.command import Command, note
from asqp.cli.report import show_report


@click.command(cls=Command)
@click.argument("file", type=click.Path(path_type=Path))
@click.option(
    "--workdir", type=click.Path(path_type=Path), default="runs", show_default=True, help="Where all is kept."
)
@click.option("--profile", help="A profile of the file, or `full` for the file as written.")
@click.option("--set", "changes", multiple=True, metavar="KEY=VALUE", help="Change a setting or key. May be repeated.")
@click.option("--seeds", metavar="1,2", help="Seeds in place of the file's.")
@click.option("--no-prune", is_flag=True, help="Train every cell to the end.")
@click.option("--dry-run", is_flag=True, help="Show the plan and change nothing.")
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
) -> None:
    """Run what is missing of a sweep, and print its tables."""
    if as_json and not dry_run:
        raise click.UsageError("--json goes with --dry-run. A sweep's results are in its report's CSV files.")
    from asqp.sweep.hardware import local_hardware
    from asqp.sweep.plan import make_plan
    from asqp.sweep.sweep_file import load_sweep

    hardware = local_hardware()
    plan = make_plan(load_sweep(file, hardware.gpus, profile, changes, seeds), workdir)
    for message in plan.notes:
        note(message)
    if dry_run:
        from asqp.sweep.preview import preview, preview_text

        described = preview(plan, workdir, hardware, not no_prune, note)
        click.echo(json.dumps(described, indent=2) if as_json else preview_text(described))
        return

    from asqp.sweep.launch import run_sweep

    tally = run_sweep(plan, workdir, hardware, not no_prune)
    show_report(workdir.expanduser(), plan.spec.name)
    if tally["failed"]:
        note(f"{tally['failed']} of {tally.total()} runs failed. The same command tries them again.")
        sys.exit(1)
