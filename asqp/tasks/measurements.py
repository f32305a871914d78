"""From answers to a run's rows of predictions and its scores, for one model and for an ensemble alike."""

import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from pydantic import BaseModel

from asqp.data.quads import Answer, Example, wording
from asqp.metrics.f1 import Counts, count
from asqp.metrics.sentence_counts import packed
from asqp.metrics.summary import at_thresholds, summarise, transfer_counts
from asqp.store.store import END, Store

Row = dict[str, Any]


def transfer_split(number: int) -> str:
    """What a run's rows call a test set of `test_on`, from 1."""
    return f"transfer{number}"


class ScoredRun(BaseModel, frozen=True, extra="allow"):
    """One of the runs that share a training. Its extras are its own values of the evaluation's settings."""

    #: The keys of the stored sentences of `dev`, `test`, and perhaps `adv` and those of `test_on`.
    splits: dict[str, str]
    #: For each test set of `test_on`, how many of its sentences are left out because the run trains on them.
    overlaps: tuple[int, ...] = ()

    def splits_at(self, share: float) -> dict[str, str]:
        """A rung scores dev. Test and adversarial sentences are seen at the end."""
        return self.splits if share == END else {"dev": self.splits["dev"]}

    def has_card(self, share: float) -> bool:
        """Whether this measurement may go into a model card, which needs a confidence for each quad of dev."""
        return share == END and "test" in self.splits


def scored(
    store: Store,
    run: ScoredRun,
    share: float,
    answers: Mapping[str, Sequence[Answer]],
    categories: Sequence[str],
    as_published: Callable[[Example, Answer], Counts],
) -> tuple[list[Row], dict[str, Any]]:
    """The predictions, and the measurement's entries that follow from them. `answers` are by split."""
    rows = {split: store.rows(run.splits[split]) for split in answers}
    predictions = [
        _prediction(split, n, row, answer, as_published)
        for split in answers
        for n, (row, answer) in enumerate(zip(rows[split], answers[split], strict=True))
    ]
    if not all("confidence" in row for row in predictions):  # a table has the same columns in every row
        predictions = [{name: row[name] for name in row if name != "confidence"} for row in predictions]
    entries: dict[str, Any] = {"scores": summarise(predictions)}
    if share < END and predictions:
        entries["dev_counts"] = packed(run.splits["dev"], (row["counts"] for row in predictions))
    if run.has_card(share) and "dev" in answers:
        entries["dev_thresholds"] = at_thresholds(list(map(Example.from_json, rows["dev"])), answers["dev"])
    if share == END and run.overlaps:
        entries["transfer"] = _transfer(run, predictions, categories)
    return predictions, entries


def keep(store: Store, run: str, share: float, predictions: Sequence[Row], measurement: Row, repeat: bool) -> None:
    if repeat:
        store.add_repeat(run, measurement)
        return
    if share == END:
        store.add_predictions(run, predictions)
    store.add_measurement(run, share, measurement)


def _prediction(
    split: str, index: int, row: Row, answer: Answer, as_published: Callable[[Example, Answer], Counts]
) -> Row:
    example = Example.from_json(row)
    return {
        "split": split,
        "index": row.get("source_index", index),
        "sentence": row["text"],
        "source": row.get("source"),
        "probe": row.get("kind"),
        "gold": row["quads"],
        "predicted": [quad and quad._asdict() for quad in answer.quads],
        "counts": count(example.quads, answer.quads),
        "published_counts": as_published(example, answer),
        "cut_off": answer.cut_off,
    } | ({} if answer.confidence is None else {"confidence": answer.confidence})


def _transfer(run: ScoredRun, predictions: Sequence[Row], categories: Sequence[str]) -> str:
    found, dev = [], {wording(row["sentence"]) for row in predictions if row["split"] == "dev"}
    for number, overlap in enumerate(run.overlaps, 1):
        rows = [row for row in predictions if row["split"] == transfer_split(number)]
        in_dev = sum(wording(row["sentence"]) in dev for row in rows)
        found.append({"overlap": overlap, "in_dev": in_dev} | transfer_counts(rows, categories))
    return json.dumps(found)
