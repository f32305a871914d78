"""The tables of scores: F1, the robustness gap, and the ablation."""

from collections.abc import Callable, Sequence

import polars as pl

from asqp.config.naming import label, varying
from asqp.metrics.summary import FULL_COVERAGE
from asqp.report.comparisons import INTERVAL, P_HOLM, baseline_choice_notes, test_notes, with_star
from asqp.report.finding import best_cells
from asqp.report.layout import Layout
from asqp.report.pivot import UPDATES, pivot_table
from asqp.report.published import with_published
from asqp.report.results import Results
from asqp.report.statistics import LEVEL
from asqp.report.table import Column, Row, Table, cell_table, mean, number

_NAMED_BASELINES = 3
GAP_COLUMNS = [
    mean("standard F1", "standard_f1", spread=True),
    mean("adversarial F1", "adv_f1", spread=True),
    mean("gap", "gap", spread=True, best="min"),
    Column("drop rate", lambda row: (text := number(row["drop_rate"], ".1f")) and f"{text}%", ("drop_rate",), "min"),
]
GAP_FIGURES = [figure for column in GAP_COLUMNS for figure in column.figures]
#: A pruned cell has that at its rung. The CSV leaves that out, since programs take its `dev_f1` for a finished cell's.
_DEV = Column(
    "dev F1",
    lambda row: number(row["dev_f1" if row["finished"] else "pruned_dev_f1"]),
    ("dev_f1",),
    "max",
    of_unfinished=True,
)
_TEST = [mean("precision", "test_precision"), mean("recall", "test_recall"), mean("test F1", "test_f1", spread=True)]


def f1_table(results: Results, layout: Layout | None = None) -> Table:
    """A row for each cell, unless `layout` says otherwise."""
    cells, citations = with_published(results)
    published, notes = [], []
    if cells["paper_f1"].is_not_null().any():
        published = [mean("as published", "test_f1_published", best=None), mean("paper", "paper_f1", best=None)]
        notes.append(f"As published: our test F1 as the papers' script counts it. Paper: the figure in {citations}.")
    if cut := results.runs["train_cut_off"].max():
        notes.append(f"Training targets that lost their end to max_tokens: up to {cut!s} in a run.")
    notes += _cut_off(results, "test")
    if rejected := sum(
        log.summary.get("rejected_labels", 0)
        for key in results.each_run.finished["key"]
        if (log := results.each_run.logs.get(key))
    ):
        notes.append(
            f"Labels of a prompted model that failed the checks and were left out, over all splits: {rejected}."
        )
    if has_pruned := bool(((cells["finished"] == 0) & (cells["pruned"] > 0)).any()):
        notes.append("A pruned cell's dev F1 is that at the rung where it stopped. It was not tested.")
    if layout:
        columns, stars = _starred(results, [*_TEST, *published])
        columns += [_DEV._replace(figures=(), best=None)] * has_pruned
        return pivot_table("F1", results, cells, columns, notes + stars, layout)

    columns = [
        *[UPDATES] * (cells["updates"].drop_nulls().n_unique() > 1),
        _DEV,
        *_TEST,
        *published,
    ]
    if any(cell["baseline"] for cell in results.sweep["cells"]):
        columns.append(Column("vs baseline", _versus(results, lambda row: number(row["vs_baseline"], "+.2f"))))
        columns += [INTERVAL, P_HOLM] * cells["p"].is_not_null().any()
        notes += ["Differences are in test F1, over the same seeds.", *baseline_choice_notes(results)]
        notes += test_notes(cells)
    if (cells["finished"] > 0).sum() > 1:
        for best in (best for best in best_cells(results) if None not in (best["dev_f1"], best["test_f1"])):
            name = label(results.settings[best["cell"]], varying(results.chosen))
            name = results.name(best, results.axes) if best["cell"] in results.labels else name
            notes.append(f"Best by dev F1: {name}, with test F1 {best['test_f1']:.2f}.")
    figures = ["updates", "dev_f1", "test_precision", "test_recall", "test_f1", "test_f1_std", "test_f1_published"]
    return cell_table(
        "F1", results, cells, columns, [*figures, "vs_baseline", "low", "high", "p_holm", "paper_f1"], notes
    )


def robustness_table(results: Results, layout: Layout | None = None) -> Table:
    cells, citations = with_published(results)
    cells, columns = cells.filter(pl.col("attack") != "none"), GAP_COLUMNS
    notes = ["Gap = standard F1 - adversarial F1. Drop rate = gap / standard F1.", *text_notes(cells)]
    if cells.is_empty():
        notes = ["No cell has an attack."]
    partial = cells.filter(pl.col("adv_coverage") < FULL_COVERAGE).select("dataset", "attack", "adv_coverage")
    for dataset, attack, coverage in partial.unique(maintain_order=True).iter_rows():
        notes.append(
            f"On {dataset}, the attack {attack} covers {coverage:.0f}% of the test sentences. "
            "Standard F1 is taken on those."
        )
    if cells["paper_gap"].is_not_null().any():
        columns = [*columns, mean("paper's gap", "paper_gap", best=None)]
        notes.append(f"Paper's gap: from {citations}, on rewrites of its own.")
    notes += _cut_off(results, "adv")
    if layout:
        columns, stars = _starred(results, columns)
        return pivot_table("Robustness gap", results, cells, columns, notes + stars, layout)
    return cell_table("Robustness gap", results, cells, columns, [*GAP_FIGURES, "adv_coverage", "paper_gap"], notes)


def ablation_table(results: Results, layout: Layout | None = None) -> Table:
    """Each variant's scores beside what it gains over the baseline."""
    cells, columns = results.cells, []
    for name, score in ("test F1", "test_f1"), ("adversarial F1", "adv_f1"):
        if cells[score].is_not_null().any():
            columns.append(mean(name, score, spread=True))
            if not (own := results.differences.filter(pl.col("score") == score)).is_empty():
                figures = (f"{score}_change", f"{score}_p_holm")
                own = own.select("cell", pl.col("difference").alias(figures[0]), pl.col("p_holm").alias(figures[1]))
                cells = cells.join(own, on="cell", how="left", maintain_order="left")
                columns.append(Column("change", _versus(results, with_star(*figures)), figures))
    notes = []
    if not results.differences.is_empty():
        notes = ["Change: from the baseline, over the same seeds.", *baseline_choice_notes(results)]
        notes += test_notes(results.differences, star=True)
    notes += text_notes(cells.filter(pl.col("adv_f1").is_not_null()))
    return pivot_table("Ablation", results, cells, columns, notes, layout or Layout())


def text_notes(cells: pl.DataFrame) -> list[str]:
    """What a reader of adversarial scores should know about who wrote the text."""
    notes, by_rules = [], cells.filter(pl.col("attack") == "rules")
    if not by_rules.is_empty():
        both = "rules" in by_rules["teacher"].to_list()
        notes.append(
            "Measured with rule-written text"
            + (": one rule set wrote the training rewrites and the attack, in different wordings." if both else ".")
        )
    if "terms" in cells["gate"].to_list():
        notes.append("gate: terms checks no rewrite for new adjectives, negation or fluency.")
    return notes


def _starred(results: Results, columns: Sequence[Column]) -> tuple[list[Column], list[str]]:
    """For a wide table, which has no room for the tests: the columns with a star where one is passed, and its notes."""
    tests = results.differences.filter(pl.col("score").is_in([column.figures[0] for column in columns]))
    passed = set(tests.filter(pl.col("p_holm") < LEVEL).select("cell", "score").iter_rows())

    def starred(column: Column) -> Column:
        return column._replace(show=lambda row: column.show(row) + "*" * ((row["cell"], column.figures[0]) in passed))

    whole = results.whole or results
    axes = [name for name in whole.axes if name not in ("dataset", "fraction")]
    names = dict.fromkeys(whole.name(whole.settings[cell] | {"cell": cell}, axes) for cell in tests["baseline"])
    against = f"its baseline ({'; '.join(names)})" if len(names) <= _NAMED_BASELINES else "its baseline"
    notes = [f"Each cell is tested against {against}."] * tests["p"].is_not_null().any()
    return list(map(starred, columns)), notes + test_notes(tests, star=True)


def _versus(results: Results, show: Callable[[Row], str]) -> Callable[[Row], str]:
    return lambda row: "baseline" if results.sweep["cells"][row["cell"]]["baseline"] else show(row)


def _cut_off(results: Results, split: str) -> list[str]:
    count = results.runs[f"{split}_cut_off"].sum()
    return [f"Outputs that ran into the length limit and were scored as they stood: {count}."] if count else []
