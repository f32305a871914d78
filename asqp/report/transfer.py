"""The table of the scores on the test sets of `test_on`."""

import json
from typing import Any

import polars as pl

from asqp.metrics.f1 import Counts
from asqp.report.results import Results
from asqp.report.table import Column, Table, cell_table, mean, number

_SCORES, _SIZES = ("f1", "f1_without_categories"), ("overlap", "in_dev", "sentences", "unknown_categories")


def transfer_table(results: Results) -> Table:
    rows, names = [], results.sweep.get("test_on", ())
    for cell, key in results.finished.select("cell", "key").iter_rows():
        for name, found in zip(names, json.loads(results.summaries.get(key, {}).get("transfer", "[]")), strict=False):
            scores = (
                Counts(*found[entry]).f1 if found["sentences"] else None for entry in ("counts", "without_categories")
            )
            rows.append((cell, name, *scores, *(found[size] for size in _SIZES)))
    schema: dict[str, Any] = {"cell": pl.Int64, "test_set": pl.String} | dict.fromkeys((*_SCORES, *_SIZES), pl.Float64)
    means = (
        pl.DataFrame(rows, schema=schema, orient="row")
        .group_by("cell", "test_set", maintain_order=True)
        .agg(pl.col(*_SCORES, *_SIZES).mean(), pl.col(_SCORES).std().name.suffix("_std"))
    )
    means = means.with_columns(pl.col(size).cast(pl.Int64) for size in _SIZES if (means[size] % 1 == 0).all())
    cells = means.join(results.cells, on="cell", maintain_order="left")
    columns = [_size("sentences"), _size("overlap"), mean("F1", "f1", spread=True)]
    notes = ["Overlap: the test set's sentences that a run trained on. They are left out, and the others are scored."]
    differing = cells.filter(pl.col("unknown_categories") > 0).group_by("test_set", "dataset", maintain_order=True)
    for test_set, dataset, count in differing.agg(pl.col("unknown_categories").max()).iter_rows():
        notes.append(
            f"The category sets differ: {test_set} has {count:.0f} that the training split of {dataset} lacks."
        )
    if len(notes) > 1:
        columns.append(mean("F1 without categories", "f1_without_categories", spread=True))
        notes.append(
            "Without categories: aspect, opinion and polarity. The key `categories` maps one set to the other."
        )
    if cells["in_dev"].sum():
        columns.insert(2, _size("in_dev"))
        notes.append(
            "In dev: scored sentences that the run's dev set has too. Dev chose the model, so they flatter it."
        )
    if cells.is_empty():
        notes = ["No run has finished." if names else "The sweep has no other test set. The key `test_on` names some."]
    figures = [*(f"{score}{part}" for score in _SCORES for part in ("", "_std")), *_SIZES]
    return cell_table("Transfer", results, cells, columns, figures, notes, words=["test_set"])


def _size(name: str) -> Column:
    return Column(name.replace("_", " "), lambda row: number(float(row[name]), ".1f").removesuffix(".0"), (name,))
