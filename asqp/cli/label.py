import os
from pathlib import Path

import click

from asqp.addresses import Workdir
from asqp.cli.command import Command, note, plugin_option, polarity_option, reading_options, write_out
from asqp.errors import InputError, quoted

_PATH = click.Path(path_type=Path)


@click.command(cls=Command, context_settings={"show_default": True})
@click.argument("file", type=_PATH)
@click.option("--labeller", metavar="api:MODEL", required=True, help="The language model.")
@click.option("--examples", metavar="DATA", required=True, help="Labelled sentences, which give the categories too.")
@click.option("--to", "output", type=_PATH, help="A new CSV file, in place of standard output.")
@click.option("--shots", type=click.IntRange(0, 1000), default=20, help="How many of the examples the model is shown.")
@click.option("--samples", type=click.IntRange(1, 20), default=3, help="How many replies vote on each sentence.")
@click.option("--tries", type=click.IntRange(1, 20), default=3, help="How often a reply with a fault is asked for.")
@click.option("--seed", type=int, default=5, help="It draws the examples that are shown.")
@click.option("--workdir", type=_PATH, default="runs", help="Where replies are stored.")
@click.option("--dry-run", is_flag=True, help="Print the requests and tokens that it would take, and send nothing.")
@polarity_option
@reading_options
@plugin_option
def label(
    file: Path,
    labeller: str,
    examples: str,
    output: Path | None,
    shots: int,
    samples: int,
    tries: int,
    seed: int,
    workdir: Workdir,
    dry_run: bool,
    polarities: dict[str, str],
    categories: dict[str, str],
    fill_down: bool,
) -> None:
    """Have a language model label FILE, as a sheet to correct. The least confident sentences come first."""
    from asqp.config.settings import api_model
    from asqp.data.datasets import Dataset, read_files
    from asqp.data.options import ReadingOptions
    from asqp.data.quads import MODEL_LABELLED
    from asqp.data.style import style_of
    from asqp.data.texts.pool import read_unlabelled, sentences_of
    from asqp.digests import digest
    from asqp.labelling.api import ApiLabeller, cost_of
    from asqp.labelling.labels import rejections
    from asqp.labelling.prompts import few_shot_prompt
    from asqp.labelling.sheet import sheet_lines
    from asqp.progress import counting
    from asqp.store import open_store

    if not (model := api_model(labeller)):
        raise InputError(
            f"--labeller: {quoted(labeller)} is not api:MODEL. An exported model labels with asqp predict."
        )
    _check_output(output)
    options = ReadingOptions(categories, fill_down)
    train, *_ = read_files(examples, polarities=polarities, note=note, options=options).values()
    if not (known := Dataset(train, [], [])).categories:
        raise InputError(f"--examples: {examples} has no quad, and so no categories. Give labelled sentences.")
    texts = sentences_of(read_unlabelled(file, polarities, note, options).texts, style_of(known.texts))
    prompt = few_shot_prompt(known.categories, train, shots, seed)
    asker = ApiLabeller(model, prompt, open_store(workdir).answers("replies", digest(model)), tries, samples)
    if dry_run:
        click.echo(f"{cost_of(asker.open_requests(texts).values())}.")
        return
    with counting("Labelling", "sentences") as progress:
        sentences = asker.label_all(texts, progress)
    _write("".join(sheet_lines(sentences, labeller)), output)
    note(f"{MODEL_LABELLED}: {len(sentences)} sentences, with {sum(len(each.quads) for each in sentences)} quads")
    for reason, times in rejections(sentences).items():
        note(f"rejected, {reason}: {times}")


def _check_output(output: Path | None) -> None:
    if output and os.path.lexists(output):  # it may hold someone's corrections
        raise InputError(f"--to: {output} exists already. Remove it, or give another file.")
    if output and output.suffix.lower() in (".xlsx", ".xls", ".json", ".jsonl"):
        raise InputError(f"--to: the sheet is CSV, which spreadsheets open. Give {output.with_suffix('.csv')}.")


def _write(text: str, output: Path | None) -> None:
    from asqp.files import publish

    if output is None:
        write_out(text)
        return
    try:
        publish(output, f"\ufeff{text}")  # without the mark, Excel garbles accents
    except OSError as error:
        raise InputError(f"--to: {output} cannot be written ({error.strerror}). Give another file.") from None
