import click

from asqp.addresses import Workdir
from asqp.cli.command import Command, note
from asqp.cli.monitor import workdir_argument


@click.command(cls=Command)
@workdir_argument
@click.option("--weights", is_flag=True, help="Also the final weights that sweeps keep.")
@click.option("--outdated", is_flag=True, help="Also those of them that no sweep's last launch has.")
@click.option("--dry-run", is_flag=True, help="List the files and delete nothing.")
def clean(workdir: Workdir, weights: bool, dry_run: bool, outdated: bool = False) -> None:
    """Delete the checkpoints in DIR that no sweep needs. Kept weights, scores, logs and rewrites stay."""
    from asqp.errors import printable
    from asqp.store.cleaning import amount, clean_up

    found = clean_up(workdir, weights, dry_run, note, outdated)
    for path in found if dry_run else ():
        click.echo(printable(str(path)))
    click.echo(f"{'Would free' if dry_run else 'Freed'} {amount(sum(found.values()))} in {len(found)} files.")
