import json
from pathlib import Path

import click

from asqp.cli.command import Command, note, plugin_option, polarity_option, reading_options
from asqp.data.options import ReadingOptions
from asqp.errors import printable
from asqp.metrics.files import element_scores, paired, scores
from asqp.metrics.sides import read_sides
from asqp.metrics.subtasks import checked_elements

_FIGURES = ("precision", "recall", "f1")
_PARTS = {
    "subtasks": "subtask",
    "terms": "explicit and implicit terms",
    "elements": "element",
    "categories": "category",
}


@click.command(cls=Command)
@click.argument("gold", type=click.Path(path_type=Path))
@click.argument("predicted", type=click.Path(path_type=Path), required=False)
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@click.option("--by-position", is_flag=True, help="Pair the sentences in their order, even where their texts differ.")
@click.option("--split", help="Of a run's predictions.json, such as test, dev or adv. By default the other file's.")
@click.option("--elements", metavar="aspect,opinion", help="Score these elements together, and the usual subtasks.")
@polarity_option
@reading_options
@plugin_option
def score(
    gold: Path,
    predicted: Path | None,
    as_json: bool,
    by_position: bool = False,
    polarities: dict[str, str] | None = None,
    split: str | None = None,
    elements: str | None = None,
    categories: dict[str, str] | None = None,
    fill_down: bool = False,
) -> None:
    """Score predictions against gold quads, in all, by element and by category.

    The files have the same sentences, in any order. A run's predictions.json holds its gold too, and may stand alone.
    """
    chosen = None if elements is None else checked_elements(elements, "--elements")
    files = read_sides(gold, predicted, split, polarities, note, options := ReadingOptions(categories or {}, fill_down))
    for message in options.idle_notes():
        note(message)
    pairs = paired(*files, by_position, note)
    found = element_scores(pairs, chosen) if chosen else scores(pairs)
    lines = [f"{name:9}  {found[name]:6.2f}" for name in _FIGURES]
    for title, rows in ((title, found[part]) for part, title in _PARTS.items() if part in found):
        lines += ["", f"precision  recall      f1    gold  {title}"]
        lines += [
            "{precision:9.2f}{recall:8.2f}{f1:8.2f}{gold:8}  ".format(**rows[name]) + printable(name) for name in rows
        ]
    click.echo(json.dumps(found) if as_json else "\n".join(lines))
