"""Reading the gold and the predicted side of a score. Either may be a run's `predictions.json`."""

import json
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from os.path import isfile
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel

from asqp.data.formats import Record
from asqp.data.labels import renamed
from asqp.data.options import PLAIN_READING, ReadingOptions
from asqp.data.quads import Quad, likeness
from asqp.data.read import read_records
from asqp.errors import InputError
from asqp.files import read_text
from asqp.metrics.pairing import sentences

#: Where several would fit, the first is scored.
SPLITS = ("test", "dev", "adv")
_STORED = re.compile(r'\s*\{[^{}\[]*"rows"\s*:\s*\[')

Note = Callable[[str], None]


class _Row(BaseModel):
    split: str
    sentence: str
    gold: list[Quad]
    predicted: list[Quad | None]


class _Stored(BaseModel):
    rows: list[_Row]


class Sides(NamedTuple):
    gold: list[Record]
    predicted: list[Record]


def read_sides(
    gold: Path,
    predicted: Path | None,
    split: str | None,
    polarities: Mapping[str, str] | None,
    note: Note,
    options: ReadingOptions = PLAIN_READING,
) -> Sides:
    """Without `predicted`, `gold` is a run's file and gives both. `split` chooses among a run's rows."""
    gold_run = _read_run(gold, options)
    predicted_run = _read_run(predicted, options) if predicted else gold_run
    if gold_run and predicted_run:
        name = split or next((name for name in SPLITS if name in gold_run), SPLITS[0])
        sides = Sides(_rows(gold_run, name, gold).gold, _rows(predicted_run, name, predicted or gold).predicted)
        note(_chosen(predicted or gold, predicted_run, name))
        return sides
    if predicted is None:
        read_records(gold, False, polarities, note)  # a wrong path is the likelier cause, and this names it
        raise InputError(f"{gold}: this is not a run's predictions.json. Give the predictions as a second file.")
    if gold_run:
        others = read_records(predicted, True, polarities, note, options)
        own, others = _against(gold_run, gold, others, predicted, split, note)
        return Sides(own.gold, others)
    others = read_records(gold, False, polarities, note, options)
    if predicted_run:
        own, others = _against(predicted_run, predicted, others, gold, split, note)
        return Sides(others, own.predicted)
    if split:
        raise InputError("--split: neither file is a run's predictions.json, so there is none to choose. Leave it out.")
    return Sides(others, read_records(predicted, True, polarities, note, options))


def read_predicted(path: Path, polarities: Mapping[str, str], note: Note, options: ReadingOptions) -> list[Record]:
    """Of a run's file, the rows of all splits."""
    if run := _read_run(path, options):
        return [record for sides in run.values() for record in sides.predicted]
    return read_records(path, True, polarities, note, options)


def _read_run(path: Path, options: ReadingOptions) -> dict[str, Sides]:
    """A run's rows by split, or nothing for any other file."""
    text = ""
    with suppress(InputError):  # `read_records` takes a workbook, and says what is wrong with anything else
        text = read_text(path) if isfile(path) else ""  # noqa: PTH113 (never raises). A pipe can be read only once.
    if not (_STORED.match(text) and '"predicted"' in text):
        return {}
    try:
        rows = _Stored.model_validate(json.loads(text)).rows
    except (ValueError, RecursionError):
        raise InputError(
            f"{path}: this looks like a run's predictions.json, but is damaged. Launch its sweep, which makes it "
            "again, or score a whole copy of it."
        ) from None
    splits: dict[str, Sides] = {}
    for number, row in enumerate(rows, 1):
        sides, place = splits.setdefault(row.split, Sides([], [])), f"{path} (row {number})"
        sides.gold.append(Record(place, row.sentence, renamed(row.gold, options)))
        sides.predicted.append(Record(place, row.sentence, renamed(row.predicted, options)))
    return splits


def _rows(run: dict[str, Sides], split: str, path: Path) -> Sides:
    if split not in run:
        raise InputError(f"{path}: the run has no {split} rows. Give --split {' or '.join(run)}.")
    return run[split]


def _chosen(path: Path, run: dict[str, Sides], split: str) -> str:
    others = " or ".join(name for name in run if name != split)
    return f"{path}: its {len(run[split].gold):,} {split} rows are scored." + f" --split gives {others}." * bool(others)


def _against(
    run: dict[str, Sides], path: Path, others: list[Record], other_path: Path, split: str | None, note: Note
) -> tuple[Sides, list[Record]]:
    """The run's split that fits another file, and that file's sentences which the split has."""
    theirs = sentences(others)

    def fit(name: str) -> tuple[bool, bool, int, bool]:
        ours = sentences(run[name].gold).keys()
        is_within, common = ours <= theirs.keys(), len(ours & theirs.keys())
        return ours == theirs.keys(), is_within, 0 if is_within else common, len(run[name].gold) == len(others)

    split = split or max((name for name in SPLITS if name in run), key=fit, default=SPLITS[0])
    own = _rows(run, split, path)
    note(_chosen(path, run, split))
    if not (ours := sentences(own.gold)).keys() < theirs.keys():
        return own, others
    # Of a repeated sentence, the copies that the run had are told by their quads.
    stored = {(likeness(record.text), frozenset(record.quads)) for record in own.gold}
    copies = [(likeness(record.text), frozenset(record.quads)) for record in others]
    kept = []
    for n in sorted(range(len(others)), key=lambda n: copies[n] not in stored):
        if ours[copies[n][0]] > 0:
            ours[copies[n][0]] -= 1
            kept.append(n)
    note(
        f"{other_path}: the run has {len(kept):,} of its {len(others):,} sentences, as under eval_limit or in a split "
        "of one file. The others are not scored."
    )
    return own, [others[n] for n in sorted(kept)]
