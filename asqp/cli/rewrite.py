import json
from pathlib import Path

import click

from asqp.cli.command import Command, note
from asqp.data.read import read_examples
from asqp.rewrite.augment import MODES, rewrite_all
from asqp.rewrite.teachers import load_teacher


@click.command(cls=Command)
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--mode", type=click.Choice(MODES), required=True)
@click.option("--teacher", default="rules", show_default=True, help="rules or file:PATH.")
@click.option("--tau", type=click.IntRange(min=1), default=15, show_default=True, help="Harden below this many words.")
def rewrite(file: Path, mode: str, teacher: str, tau: int) -> None:
    """Print a file's accepted rewrites as JSON Lines."""
    examples = read_examples(file)
    outcome = rewrite_all(examples, mode, load_teacher(teacher), tau)
    for accepted in outcome.accepted:
        click.echo(json.dumps(accepted.to_json(), ensure_ascii=False))
    note(f"accepted: {len(outcome.accepted)}, of {outcome.covered} out of {len(examples)} sentences")
    for reason, times in outcome.rejected.most_common():
        note(f"rejected, {reason}: {times}")
