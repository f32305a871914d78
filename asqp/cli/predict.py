import os
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import click

from asqp.cli.command import Command, given_plugins, note, plugin_option
from asqp.data.write import csv_line, json_line
from asqp.errors import InputError
from asqp.files import read_bytes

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
@plugin_option
def predict(
    model: Path,
    file: Path,
    output: Path | None,
    kind: str | None,
    constrained: bool,
    as_is: bool,
    as_lines: bool = False,
) -> None:
    """Find the quads of each text in FILE, or in standard input: plain lines, or any format of labelled sentences."""
    from asqp.predict.feed import arrivals
    from asqp.predict.manifest import Manifest, read_manifest
    from asqp.predict.texts import read_texts

    manifest = read_manifest(model)  # before torch is imported
    if output and os.path.lexists(output):
        raise InputError(f"--to: {output} exists already. Remove it, or give another file.")
    texts = None if str(file) == "-" else read_texts(read_bytes(file), file, note, as_lines)
    if texts is None and sys.stdin.isatty():
        note("Type a review on each line, and end with Ctrl-D.")
    from asqp.model.allocator import keep_freed_memory
    from asqp.predict.model import Model

    if isinstance(manifest, Manifest):
        from asqp.model.load import silence

        silence()
    keep_freed_memory()
    loaded = Model(model, plugins=given_plugins())
    for message in loaded.notes:
        note(message)
    coming = arrivals(sys.stdin.buffer, note, as_lines) if texts is None else iter([texts])
    batches = chain([next(coming, [])], coming)  # bad input shows before a file is begun
    reviews = (review for batch in batches for review in loaded.stream(batch, constrained=constrained, as_is=as_is))
    as_csv = kind == "csv" or (kind is None and output is not None and output.suffix.lower() == ".csv")
    try:
        with ExitStack() as stack:
            stream = stack.enter_context(output.open("xb")) if output else sys.stdout.buffer
            shown = _followed(reviews, len(texts) if texts else None, bar=not stream.isatty())
            remarks = _write(shown, stream, as_csv, marked=bool(output))
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"{output or 'The output'} cannot be written ({error.strerror}). Give another --to.") from None
    for name, times in remarks.items():
        remedy = " --constrained prevents it." if name == "rejected" and isinstance(manifest, Manifest) else ""
        note(_REMARKS[name].format(times) + remedy)


def _write(reviews: Iterable["Review"], stream: BinaryIO, as_csv: bool, marked: bool) -> Counter[str]:
    """A `marked` CSV file has a byte-order mark, without which Excel garbles accents."""
    from asqp.predict.review import COLUMNS

    remarks: Counter[str] = Counter()
    if as_csv:
        stream.write(csv_line(COLUMNS).encode("utf-8-sig" if marked else "utf-8"))
    for number, review in enumerate(reviews, 1):
        stream.write(
            ("".join(map(csv_line, review.to_rows(number))) if as_csv else json_line(review.to_json())).encode()
        )
        stream.flush()
        applies = {"pieces": review.pieces > 1, "cut_off": review.cut_off, "rejected": bool(review.rejected)}
        remarks.update(filter(applies.get, applies))
    return remarks


def _followed(reviews: Iterable["Review"], total: int | None, bar: bool) -> Iterator["Review"]:
    from asqp.progress import counting

    with counting("Predicting", "texts", bar=bar) as show:
        show(0, total)
        for done, review in enumerate(reviews, 1):
            yield review
            show(done, total)
