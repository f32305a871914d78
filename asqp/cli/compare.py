import json
from functools import cache
from typing import TYPE_CHECKING

import click

from asqp.cli.command import Command, note
from asqp.errors import printable

if TYPE_CHECKING:
    from asqp.report.results import Results

_CELL = "Chooses cell {}. May be repeated. `sweep=NAME` and `source=DIR` say where it is, and `label=NAME` works too."


@click.command(cls=Command)
@click.argument("source", default="runs")
@click.option("--a", "a", multiple=True, required=True, metavar="SETTING=VALUE", help=_CELL.format("A"))
@click.option("--b", "b", multiple=True, required=True, metavar="SETTING=VALUE", help=_CELL.format("B"))
@click.option("--sweep", help="The sweep of both cells. Default: the latest.")
@click.option("--score", type=click.Choice(["test_f1", "adv_f1", "gap"]), default="test_f1", show_default=True)
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def compare(source: str, a: tuple[str, ...], b: tuple[str, ...], sweep: str | None, score: str, as_json: bool) -> None:
    """Test the difference A minus B between any two cells with the same test set.

    SOURCE is a folder that holds W&B runs (default: runs), s3://BUCKET/PREFIX or wandb://ENTITY/PROJECT.
    """
    from asqp.report import compare as comparing
    from asqp.report.sources import load_results
    from asqp.store.sweeps import launch_order

    @cache
    def load(own_source: str | None, own_sweep: str | None) -> "Results":
        place = own_source or source
        return load_results(place, own_sweep or sweep, note, launch_order(place))

    found = comparing.compare(comparing.side_of("--a", a, load), comparing.side_of("--b", b, load), score, note)
    click.echo(json.dumps(found) if as_json else "\n".join(map(printable, comparing.in_words(found))))
