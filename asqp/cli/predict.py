import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

import click

from asqp.cli.command import Command, given_plugins, note, plugin_option
from asqp.data.formats.columns import Columns
from asqp.errors import InputError
from asqp.files import DATA_LIMIT, limited, read_bytes

if TYPE_CHECKING:
    from asqp.predict.review import Review

_PATH = click.Path(path_type=Path)
_REMARKS = {
    "pieces": "Texts that were read in several pieces: {}.",
    "cut_off": "Texts whose output reached its length limit, so that quads may be missing: {}.",
    "rejected": "Texts with an output that is no quad of theirs: {}. JSON Lines has it under `rejected`.",
}


@click.command(cls=Command)
@click.argument("model", type=_PATH)
@click.argument("file", type=click.Path(path_type=Path, allow_dash=True), default="-")
@click.option("--to", "output", type=_PATH, help="A new file, in place of standard output.")
@click.option("--format", "kind", type=click.Choice(["jsonl", "csv"]), help="By default CSV only for a .csv file.")
@click.option("--constrained", is_flag=True, help="Decode within the grammar, even if the sweep did not.")
@click.option("--as-is", is_flag=True, help="Do not bring the text into the training data's style.")
@click.option("--lines", "as_lines", is_flag=True, help="Take each line for a text, whatever the file looks like.")
@click.option("--keep", multiple=True, metavar="COLUMNS", help="Input columns to carry over, such as id,date, or all.")
@click.option("--min-confidence", type=float, default=0.0, metavar="X", help="Drop the quads below this, from 0 to 1.")
@plugin_option
def predict(
    model: Path,
    file: Path,
    output: Path | None,
    kind: str | None,
    constrained: bool,
    as_is: bool,
    as_lines: bool = False,
    keep: tuple[str, ...] = (),
    min_confidence: float = 0.0,
) -> None:
    """Find the quads of each text in FILE, or in standard input: plain lines, or any format of labelled sentences."""
    from asqp.data.texts.read import read_rows, read_texts
    from asqp.predict.feed import NAME, arrivals
    from asqp.predict.manifest import Manifest, read_manifest
    from asqp.predict.output import write_reviews
    from asqp.predict.review import check_confidence

    manifest = read_manifest(model)  # before torch is imported
    if output and os.path.lexists(output):
        raise InputError(f"--to: {output} exists already. Remove it, or give another file.")
    check_confidence(min_confidence, "--min-confidence")
    is_piped, rows = str(file) == "-", []
    if names := [name.strip() for given in keep for name in given.split(",") if name.strip()]:
        data = limited(sys.stdin.buffer, NAME, DATA_LIMIT) if is_piped else read_bytes(file)
        rows = read_rows(data, NAME if is_piped else file, note, as_lines, Columns(None if names == ["all"] else names))
    texts = (
        [text for text, _ in rows]
        if names
        else None
        if is_piped
        else read_texts(read_bytes(file), file, note, as_lines)
    )
    if texts is None and sys.stdin.isatty():
        note("Type a review on each line, and end with Ctrl-D.")
    from asqp.model.allocator import keep_freed_memory
    from asqp.predict.model import Model

    if isinstance(manifest, Manifest) or not manifest.plugins:
        from asqp.model.load import silence

        silence()
    keep_freed_memory()
    loaded = Model(model, plugins=given_plugins())
    for message in loaded.notes:
        note(message)
    coming = arrivals(sys.stdin.buffer, note, as_lines) if texts is None else iter([texts])
    batches = chain([next(coming, [])], coming)  # bad input shows before a file is begun
    stream_of = partial(loaded.stream, constrained=constrained, as_is=as_is, min_confidence=min_confidence)
    reviews = chain.from_iterable(map(stream_of, batches))
    as_csv = kind == "csv" or (kind is None and output is not None and output.suffix.lower() == ".csv")
    try:
        with ExitStack() as stack:
            stream = stack.enter_context(output.open("xb")) if output else sys.stdout.buffer
            shown = _followed(reviews, len(texts) if texts else None, bar=not stream.isatty())
            remarks = write_reviews(shown, stream, as_csv, bool(output), [row for _, row in rows])
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"{output or 'The output'} cannot be written ({error.strerror}). Give another --to.") from None
    for name, times in remarks.items():
        remedy = " --constrained prevents it." if name == "rejected" and isinstance(manifest, Manifest) else ""
        note(_REMARKS[name].format(times) + remedy)


def _followed(reviews: Iterable["Review"], total: int | None, bar: bool) -> Iterator["Review"]:
    from asqp.progress import counting

    with counting("Predicting", "texts", bar=bar) as show:
        show(0, total)
        for done, review in enumerate(reviews, 1):
            yield review
            show(done, total)
