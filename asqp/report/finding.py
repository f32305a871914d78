"""What a sweep found, in a few sentences."""

from collections.abc import Iterable
from typing import NamedTuple

import polars as pl

from asqp.metrics.summary import FULL_COVERAGE
from asqp.report.comparisons import FEW_SEEDS, interval, p_value
from asqp.report.results import Results
from asqp.report.statistics import LEVEL
from asqp.report.table import Row, mean, number, seeds


class Finding(NamedTuple):
    cell: Row
    name: str
    score: str
    #: `better`, `worse`, `noise`, `untested`, `baseline`, or `alone` where there is nothing to compare with.
    outcome: str
    verdict: str


def best_cells(results: Results) -> list[Row]:
    """Each dataset's best by dev F1."""
    ranked = results.cells.filter(pl.col("finished") > 0).with_columns(first=pl.col("cell").min().over("dataset"))
    ranked = ranked.sort("first", "dev_f1", descending=[False, True], nulls_last=True, maintain_order=True)
    return ranked.unique("dataset", keep="first", maintain_order=True).rows(named=True)


def findings(results: Results, cells: Iterable[Row] | None = None) -> list[Finding]:
    """By default those of the best cells."""
    names = [name for name in (results.whole or results).axes if name != "dataset"]
    found = []
    for row in best_cells(results) if cells is None else cells:
        count = f"{seeds(row)} seed{'s' * (row['finished'] > 1)}" if row["complete"] else f"seeds: {seeds(row)}"
        score = f"test F1 {mean('', 'test_f1', spread=True).show(row)} ({count})"
        found.append(Finding(row, results.name(row, names), score, *_verdict(results, row, names)))
    return found


def robustness(results: Results, row: Row) -> str:
    """What the attack costs a cell, and what it costs the cell's baseline."""
    if row["gap"] is None:
        return "It was not attacked, so it has no robustness gap."
    text = (
        f"Its robustness gap is {mean('', 'gap', spread=True).show(row)} points: F1 goes from "
        f"{number(row['standard_f1'])} to {number(row['adv_f1'])} under the attack ({row['attack']})"
    )
    if (row["adv_coverage"] or FULL_COVERAGE) < FULL_COVERAGE:
        text += f", on the {row['adv_coverage']:.0f}% of the test sentences that it covers"
    baseline = (results.whole or results).cells.filter(
        pl.col("cell") == results.baselines.get(row["cell"], -1),
        pl.col("attack") == row["attack"],
        pl.col("gap").is_not_null(),
    )
    return f"{text}." + "".join(f" Its baseline's gap is {number(gap)}." for gap in baseline["gap"])


def _verdict(results: Results, row: Row, names: list[str]) -> tuple[str, str]:
    if results.sweep["cells"][row["cell"]]["baseline"]:
        return "baseline", "It is a baseline: on dev, no other finished cell did better."
    if row["vs_baseline"] is None:
        return "alone", "It has no finished baseline to compare with."
    change = row["vs_baseline"]
    baseline = (results.whole or results).name(results.settings[row["baseline"]] | {"cell": row["baseline"]}, names)
    size = f"It is {number(abs(change))} points {'below' if change < 0 else 'above'} its baseline ({baseline})"
    if row["p"] is None:
        why = "With one seed" if row["paired_seeds"] == 1 else "Without each sentence's counts"
        return "untested", f"{size}. {why}, no interval can be given, so this may be noise."
    test = f"95% interval {interval(row)}, p {p_value(row['p_holm'])} after Holm's correction"
    if row["p_holm"] < LEVEL:
        return "better" if change > 0 else "worse", f"{size}, which is beyond noise: {test}."
    caution = f" {FEW_SEEDS}" * (row["paired_seeds"] <= 3)
    return "noise", f"{size}, which is within noise: {test}.{caution}"
