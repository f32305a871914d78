import json
from pathlib import Path

import click

from asqp.cli.command import Command, note
from asqp.data.quads import tidy
from asqp.data.read import read_examples
from asqp.errors import InputError
from asqp.metrics.f1 import count, total


@click.command(cls=Command)
@click.argument("gold", type=click.Path(path_type=Path))
@click.argument("predicted", type=click.Path(path_type=Path))
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def score(gold: Path, predicted: Path, as_json: bool) -> None:
    """Score predictions against gold quads. The files pair up by position."""
    wanted, found = read_examples(gold), read_examples(predicted, predictions=True)
    if len(wanted) != len(found):
        raise InputError(
            f"{predicted} has {len(found)} sentences and {gold} has {len(wanted)}. They pair up by position: "
            "give every sentence a line, with an empty list where nothing is predicted."
        )
    pairs = list(zip(wanted, found, strict=True))
    if differing := [n for n, (one, other) in enumerate(pairs, 1) if tidy(one.text) != tidy(other.text)]:
        note(f"The text of {len(differing)} sentences differs, first at number {differing[0]}. Check the order.")
    counts = total(count(one.quads, other.quads) for one, other in pairs)
    scores = {"precision": counts.precision, "recall": counts.recall, "f1": counts.f1}
    lines = [f"{name:9}  {value:6.2f}" for name, value in scores.items()]
    click.echo(json.dumps(scores | counts._asdict()) if as_json else "\n".join(lines))
