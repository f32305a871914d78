"""The unlabelled sentences that a run may have labelled and train on."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from asqp.data.datasets import Dataset
from asqp.data.formats.columns import Columns
from asqp.data.leaks import resembling
from asqp.data.options import ReadingOptions
from asqp.data.quads import MODEL_LABELLED, Example, Quad, likeness, wording
from asqp.data.read import read_examples
from asqp.data.style import Style
from asqp.data.texts.pieces import pieces
from asqp.data.texts.read import read_rows
from asqp.digests import digest
from asqp.errors import InputError
from asqp.files import read_bytes

Note = Callable[[str], None]


@dataclass(frozen=True)
class Unlabelled:
    texts: Sequence[str]
    #: Those of its sentences whose true labels are known. They measure a labeller, and nothing trains on them.
    known: Sequence[Example] = ()


@dataclass(frozen=True, eq=False)
class Pool:
    #: Each once, and none that resembles a sentence of dev or test.
    texts: list[str]
    #: How many were taken out for that.
    held_out: int
    #: The true quads where they are known, by the `likeness` of the text.
    truth: Mapping[str, Sequence[Quad]]

    @cached_property
    def identity(self) -> str:
        return digest(self.texts)

    def beside(self, labelled: Sequence[Example]) -> list[str]:
        """The sentences that a run does not have with their labels already."""
        own = {wording(example.text) for example in labelled}
        return [text for text in self.texts if wording(text) not in own]


def read_unlabelled(path: Path, polarities: Mapping[str, str], note: Note, options: ReadingOptions) -> Unlabelled:
    rows = read_rows(read_bytes(path), path, note, False, Columns(None))
    if not any(map(str.strip, texts := [text for text, _ in rows])):
        raise InputError(f"{path}: the file has no text. Write one review a line, or give a table with a column text.")
    by_model = {likeness(text) for text, row in rows if any(map(_is_model_mark, row.values()))}
    with suppress(InputError):  # most such files have no labels
        examples = read_examples(path, polarities=polarities, options=options)
        return Unlabelled(texts, [example for example in examples if likeness(example.text) not in by_model])
    return Unlabelled(texts)


def _is_model_mark(value: object) -> bool:
    """Whether a cell is the `origin` of a sheet of `asqp label`, however its column has been renamed."""
    return str(value).strip().lower().startswith(MODEL_LABELLED)


def sentences_of(texts: Sequence[str], style: Style) -> list[str]:
    """Each distinct sentence once, split and written as the labelled sentences are."""
    first: dict[str, str] = {}
    for piece in (piece for text in texts for piece in pieces(text, style)):
        first.setdefault(wording(piece.text), piece.text)
    return list(first.values())


def pool_of(sentences: Sequence[str], known: Sequence[Example], dataset: Dataset) -> Pool:
    distinct = list(dict.fromkeys(sentences))
    close = resembling(distinct, [example.text for example in (*dataset.dev, *dataset.test)])
    truth = {likeness(example.text): example.quads for example in (*dataset.train, *known)}
    return Pool([text for text in distinct if text not in close], len(close), truth)
