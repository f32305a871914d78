from pathlib import Path

import click

from asqp.cli.command import Command, note
from asqp.cli.monitor import workdir_argument


@click.command(cls=Command)
@workdir_argument
@click.option("--weights", is_flag=True, help="Also the final weights that sweeps keep.")
@click.option("--dry-run", is_flag=True, help="List the files and delete nothing.")
def clean(workdir: Path, weights: bool, dry_run: bool) -> None:
    """Delete the checkpoints and weights in DIR that no sweep needs. Scores, logs and rewrites stay."""
    from asqp.errors import printable
    from asqp.sweep.cleaning import clean_up

    found = clean_up(workdir, weights, dry_run, note)
    for path in found if dry_run else ():
        click.echo(printable(str(path)))
    size = sum(found.values())
    amount = f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{size / 1e6:.1f} MB"
    click.echo(f"{'Would free' if dry_run else 'Freed'} {amount} in {len(found)} files.")
