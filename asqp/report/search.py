"""The table of what a sweep's search tried and chose."""

from collections import Counter
from typing import Any

import polars as pl

from asqp.plan.axes import shown
from asqp.report.data_warnings import warning_notes
from asqp.report.results import STATUSES, Results
from asqp.report.table import Table, number

_SCHEMA: dict[str, Any] = (
    {"study": pl.String}
    | dict.fromkeys(("trials", *STATUSES), pl.Int64)
    | {"winner": pl.String, "own_dev_f1": pl.Float64, "winner_dev_f1": pl.Float64}
)


def search_table(results: Results) -> Table:
    figures, rows = [], []
    for study in results.sweep.get("searches", ()):
        trials, counts = study["trials"], Counter(trial["status"] for trial in study["trials"])
        counts["pending"] += study["planned"] - len(trials)
        winner = {} if study["winner"] is None else trials[study["winner"]]
        values = " ".join(f"{name}={shown(value)}" for name, value in winner.get("params", {}).items())
        own, best = trials[0]["dev_f1"] if study["starts_at_own_values"] else None, winner.get("dev_f1")
        figures.append([study["label"], study["planned"], *(counts[status] for status in STATUSES), values, own, best])
        tried = ", ".join(f"{counts[status]} {status}" for status in STATUSES if counts[status])
        rows.append([study["label"], tried, values, number(own), number(best)])
    notes = [
        "Trials are scored on dev alone, with the search's seeds. The winner's dev F1 is the best of several, so it "
        "flatters. The F1 table has its test score over all seeds.",
        *warning_notes(results, [study["settings"] for study in results.sweep.get("searches", ())]),
    ]
    return Table(
        f"Search: {results.sweep['name']}, profile {results.sweep['profile']}",
        ["study", "trials", "winner", "dev F1, file's values", "dev F1, winner"],
        rows,
        3,
        notes if rows else ["The sweep has no search."],
        pl.DataFrame(figures, _SCHEMA, orient="row"),
    )
