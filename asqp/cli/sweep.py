import json
import sys
from pathlib import Path

import click

from asqp.addresses import Workdir
from asqp.cli.command import Command, note
from asqp.cli.report import show_report


@click.command(cls=Command)
@click.argument("file", type=click.Path(path_type=Path))
@click.option(
    "--workdir",
    type=click.Path(path_type=Path),
    default="runs",
    show_default=True,
    help="Where all is kept: a folder, or s3://BUCKET/PREFIX.",
)
@click.option("--profile", help="A profile of the file, or `full` for the file as written.")
@click.option("--set", "changes", multiple=True, metavar="KEY=VALUE", help="Change a setting or key. May be repeated.")
@click.option("--seeds", metavar="1,2", help="Seeds in place of the file's.")
@click.option("--only", multiple=True, metavar="SETTING=A,B", help="Run only these cells for now. May be repeated.")
@click.option("--no-prune", is_flag=True, help="Train every cell to the end.")
@click.option("--address", metavar="HOST:PORT", help="Join this Ray cluster, or with `auto` the one on this machine.")
@click.option("--autoscaling", is_flag=True, help="With --address: wait for nodes that the cluster does not have yet.")
@click.option("--time-budget", metavar="8h", help="Save all runs and stop after this long.")
@click.option(
    "--executor",
    type=click.Choice(["ray", "process"]),
    default="ray",
    help="`process` runs one task at a time in this process, without Ray, where a debugger can stop it.",
)
@click.option("--dry-run", is_flag=True, help="Show the plan, its hours and its disk, and change nothing.")
@click.option("--json", "as_json", is_flag=True, help="With --dry-run: the plan as JSON.")
def sweep(
    file: Path,
    workdir: Workdir,
    profile: str | None,
    changes: tuple[str, ...],
    seeds: str | None,
    no_prune: bool,
    dry_run: bool,
    as_json: bool,
    address: str | None = None,
    autoscaling: bool = False,
    time_budget: str | None = None,
    executor: str = "ray",
    only: tuple[str, ...] = (),
) -> None:
    """Run what is missing of a sweep, and print its tables."""
    if as_json and not dry_run:
        raise click.UsageError("--json goes with --dry-run. A sweep's results are in its report's CSV files.")
    from asqp.launcher.dry_run import preview_text
    from asqp.launcher.request import SweepRequest

    options = not no_prune, address, autoscaling, time_budget, executor, only
    request = SweepRequest(file, workdir, note, profile, changes, seeds, *options)
    if dry_run:
        described = request.dry_run()
        click.echo(json.dumps(described, indent=2) if as_json else preview_text(described))
        return
    ending, spec = request.launch(), request.plan.spec
    if ending.logged:
        self_trains = any(cell.settings.self_trains for cell in request.plan.runs_of)
        uses = {"transfer": spec.test_on, "labelling": self_trains, "search": spec.search}
        further = [name for name, used in uses.items() if used]
        show_report(workdir, spec.name, tables=("f1", "robustness", *further))
    if request.conclude(ending):
        sys.exit(1)
