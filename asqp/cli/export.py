import os
from pathlib import Path

import click

from asqp.addresses import Workdir
from asqp.cli.command import Command, note

_PATH = click.Path(path_type=Path)


@click.command(cls=Command)
@click.argument("workdir", metavar="[DIR]", type=_PATH, default="runs")
@click.option("--to", "folder", metavar="MODEL", type=_PATH, required=True, help="A new folder.")
@click.option("--sweep", help="The sweep, if not the latest.")
@click.option("--dataset", help="The dataset, if the sweep has several.")
@click.option("--last-launch", is_flag=True, help="Only among the cells and seeds of the sweep's last launch.")
@click.option("--where", multiple=True, metavar="SETTING=A,B", help="Only among these cells. May be repeated.")
def export(
    workdir: Workdir,
    folder: Path,
    sweep: str | None,
    dataset: str | None,
    last_launch: bool = False,
    where: tuple[str, ...] = (),
) -> None:
    """Write a sweep's best model by dev F1 as a folder for `asqp predict`."""
    from asqp.export.choose import choose
    from asqp.store.history import run_tag

    choice = choose(workdir, sweep, dataset, last_launch, where)
    for message in (*choice.notes, *(f"Warning: {warning}" for warning in choice.warnings)):
        note(message)
    if choice.unfinished:
        note(f"{choice.unfinished} runs of {choice.sweep} have yet to end, so this is the best model so far.")
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from asqp.export.folder import export as write

    if "method" not in choice.plugins:
        from asqp.model.load import silence

        silence()
    write(choice, folder)
    scores = choice.measurement["scores"]
    note(
        f"Wrote {folder}: {choice.label} {run_tag(choice.seed, choice.fold)} of {choice.sweep}, "
        f"with dev F1 {scores['dev_f1']:.2f} and test F1 {scores['test_f1']:.2f}."
    )
    if choice.fold and (pooled := choice.scores.get(choice.seed)):
        note(f"That is one fold's. Over all folds, these settings have a test F1 of {pooled['test_f1']:.2f}.")
