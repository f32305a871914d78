"""A first sweep file for a dataset and a machine."""

import json
import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from asqp.data.check import UNREADABLE
from asqp.data.datasets import SHARES, Dataset, folds_of, split_by_shares
from asqp.data.options import PLAIN_READING, ReadingOptions
from asqp.data.quads import Example
from asqp.errors import InputError
from asqp.hardware import Hardware
from asqp.model.coverage import unknown_characters
from asqp.model.locate import Located

SCHEMA_FILE = "sweep.schema.json"
#: About how many input-target pairs a run trains on, unless one epoch has more.
_PAIRS = {"cpu": 2_500, "gpu": 60_000}
_MOST_EPOCHS = 20
#: On a CPU, scoring the orders of more sentences would take longer than training on them.
_MOST_SCORED = 1_000
#: With fewer sentences, a tenth of them is too few to test on.
_ENOUGH_TO_SPLIT = 1_000
_FOLDS = 5
#: Up to so many training sentences, it proposes what did best with few labels in docs/results.md.
_FEW_LABELS = 1_000


class Division(NamedTuple):
    """How a single file is divided."""

    folds: int | None
    group_by: str | None
    #: Its splits, or those of its first fold.
    dataset: Dataset


def division_for(path: Path, examples: Sequence[Example]) -> Division:
    """The best that the sentences are enough for: by review if they name theirs, and in folds if they are few."""
    reviews = Counter(example.origin.review for example in examples if example.origin and example.origin.review)
    columns = (example.origin.review_column for example in examples if example.origin)
    # A value that very many sentences share is a status or a rating.
    names_reviews = 1 < max(reviews.values(), default=0) <= len(examples) / _FOLDS
    group_by = next(filter(None, columns), "review") if names_reviews else None
    if len(examples) < _ENOUGH_TO_SPLIT:
        with suppress(InputError):  # a few sentences cannot even make folds
            return Division(_FOLDS, group_by, folds_of({path: examples}, _FOLDS, SHARES[1], bool(group_by))[0])
    return Division(None, group_by, split_by_shares(path, examples, SHARES, bool(group_by)))


def starter(
    name: str,
    data: str,
    dataset: Dataset,
    hardware: Hardware,
    polarities: Mapping[str, str],
    plugins: Sequence[str] = (),
    options: ReadingOptions = PLAIN_READING,
    division: Division | None = None,
) -> str:
    """`data` is the dataset's name, or its path from the sweep file."""
    device, size, sentences = *(("gpu", "base") if hardware.gpus else ("cpu", "small")), len(dataset.train)
    backbone, why = f"google-t5/t5-{size}", "for a GPU" if hardware.gpus else "for a CPU; t5-base is better and slower"
    if (unknown := unknown_characters(Located(backbone, backbone), dataset.texts)) and unknown[0] > UNREADABLE:
        backbone, why = f"google/mt5-{size}", f"T5's tokenizer cannot represent {unknown[0]:.0%} of this text"
    order = "dlo" if hardware.gpus or sentences <= _MOST_SCORED else "dlo-random"
    folds = division and division.folds
    rates = ["1e-4", "3e-4", "1e-3"] if hardware.gpus else ["1e-3"] if folds else ["5e-4", "1e-3"]
    epochs = min(_MOST_EPOCHS, math.ceil(_PAIRS[device] / (3 * sentences)))
    voting = [("  votes: true", "the orders vote, which gives each quad a confidence")]
    if sentences <= _FEW_LABELS:
        if hardware.gpus:
            voting = [("  method: mvp", "each order is asked for by a prompt, and the answers vote")]
        else:
            voting = [("  votes: true", "the orders vote; `method: mvp` in its place does better, in twice the time")]
        voting.append(("  ensemble: 3", "three models vote, for about 3 points of F1; 1 takes a third of the time"))
    lines = [
        (f"name: {json.dumps(_name(name), ensure_ascii=False)}", ""),
        ("base:", "the settings of every cell"),
        (
            f"  dataset: {json.dumps(data, ensure_ascii=False)}",
            f"{sentences:,} train, {len(dataset.dev):,} dev and {len(dataset.test):,} test sentences",
        ),
        (f"  backbone: {backbone}", why),
        ("  recipe: fast", "`paper` is the published training, at about a third of the speed"),
        (f"  order: {order}", "each sentence is trained with its quads' elements in several orders"),
        ("  top_k: 3", "so many orders"),
        *voting,
        (f"  epochs: {epochs}", "more is usually better, up to about 20"),
        ("  batch_size: 12", ""),
        ("  attack: none", "`rules` also measures robustness, for English text"),
        ("axes:", "every combination is a cell, and the best by dev F1 is exported"),
        (f"  lr: [{', '.join(rates)}]", "[5e-4, 1e-3] tries two, in twice the time" * (len(rates) == 1)),
        ("seeds: [5, 10, 15]" if hardware.gpus else "seeds: [5]", "with three or more, the tables show the noise"),
        ("log_text: true", "`false` keeps your sentences out of the W&B logs and the report"),
    ]
    if len(rates) > 1:
        lines.append(("prune: {rule: wilcoxon}", "a cell stops early only if it is clearly behind on dev"))
    if folds:
        lines.append(
            (f"folds: {folds}", "cross-validation: so many runs for each seed, which test every sentence once")
        )
    if division and (division.group_by or not folds):
        parts = [f"shares: {list(SHARES)}"] * (not folds)
        parts += [f"group_by: {json.dumps(division.group_by, ensure_ascii=False)}"] * bool(division.group_by)
        together = "near-duplicates" + " and a review's sentences" * bool(division.group_by)
        lines.append((f"split: {{{', '.join(parts)}}}", f"{together} stay on one side"))
    given = {"polarities": dict(polarities), "categories": dict(options.categories), "fill_down": options.fill_down}
    for key, value in (given | {"plugins": list(plugins)}).items():
        lines += [(f"{key}: {json.dumps(value, ensure_ascii=False)}", "")] * bool(value)
    head = (
        f"# yaml-language-server: $schema={SCHEMA_FILE}\n"
        f"# Sized for {f'{hardware.gpus} GPU' if hardware.gpus else f'{hardware.cpus} CPU core'}"
        f"{'s' * ((hardware.gpus or hardware.cpus) > 1)}. `asqp sweep FILE --dry-run` says how long it takes.\n"
    )
    return head + "".join(f"{line:34}  # {comment}\n" if comment else f"{line}\n" for line, comment in lines)


def _name(text: str) -> str:
    return re.sub(r"\W+", "-", text)[:60].strip("-") or "reviews"
