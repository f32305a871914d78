import json
import os
from pathlib import Path

import click

from asqp.cli.command import Command, note, plugin_option, polarity_option


@click.command(cls=Command)
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--backbone", default="google-t5/t5-base", show_default=True, help="The model that scores.")
@click.option("--entropy", type=click.Choice(["mean", "sum"]), default="mean", help="Per token, or per target.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@polarity_option
@plugin_option
def orders(file: Path, backbone: str, entropy: str, as_json: bool, polarities: dict[str, str] | None = None) -> None:
    """Rank the 24 orders by their mean entropy on a file, lowest first."""
    from asqp.data.lengths import refuse_long
    from asqp.data.read import read_examples
    from asqp.model.locate import locate

    examples, model = read_examples(file, polarities=polarities, note=note), locate(backbone)
    refuse_long(examples)
    model.parameters()  # says what is wrong with the model before torch is imported
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from rich.console import Console
    from rich.progress import track

    from asqp.model.entropy import score_orders
    from asqp.model.load import load, silence
    from asqp.targets.orders import mean_entropies

    silence()
    scorer, console = load(model.source), Console(stderr=True)
    shown = track(examples, "Scoring", console=console, transient=True, disable=not console.is_terminal)
    means = mean_entropies([score_orders(scorer, example).entropies(entropy) for example in shown])
    lines = [f"{rank:2}  {order}  {mean:.4f}" for rank, (order, mean) in enumerate(means.items(), 1)]
    click.echo(json.dumps(means, indent=2) if as_json else "\n".join(lines))
