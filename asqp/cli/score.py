import json
from pathlib import Path

import click

from asqp.cli.command import Command, note, plugin_option, polarity_option
from asqp.errors import printable
from asqp.metrics.files import paired, scores
from asqp.metrics.sides import SPLITS, read_sides

_FIGURES = ("precision", "recall", "f1")


@click.command(cls=Command)
@click.argument("gold", type=click.Path(path_type=Path))
@click.argument("predicted", type=click.Path(path_type=Path), required=False)
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@click.option("--by-position", is_flag=True, help="Pair the sentences in their order, even where their texts differ.")
@click.option("--split", type=click.Choice(SPLITS), help="Of a run's predictions.json. By default the other file's.")
@polarity_option
@plugin_option
def score(
    gold: Path,
    predicted: Path | None,
    as_json: bool,
    by_position: bool = False,
    polarities: dict[str, str] | None = None,
    split: str | None = None,
) -> None:
    """Score predictions against gold quads, in all, by element and by category.

    The files have the same sentences, in any order. A run's predictions.json holds its gold too, and may stand alone.
    """
    files = read_sides(gold, predicted, split, polarities, note)
    found = scores(paired(*files, by_position, note))
    lines = [f"{name:9}  {found[name]:6.2f}" for name in _FIGURES]
    for title, rows in (("element", found["elements"]), ("category", found["categories"])):
        lines += ["", f"precision  recall      f1    gold  {title}"]
        lines += [
            "{precision:9.2f}{recall:8.2f}{f1:8.2f}{gold:8}  ".format(**rows[name]) + printable(name) for name in rows
        ]
    click.echo(json.dumps(found) if as_json else "\n".join(lines))
