"""The F1 table and the robustness-gap table."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from asqp.metrics.summary import FULL_COVERAGE
from asqp.report.results import STATUSES, Results
from asqp.settings import DEFAULTS, label, varying

Row = dict[str, Any]
Column = tuple[str, Callable[[Row], str]]


@dataclass
class Table:
    title: str
    header: list[str]
    rows: list[list[str]]
    #: The first so many columns are words, and the rest figures.
    left: int
    notes: list[str]
    #: The same as numbers, for CSV.
    frame: pl.DataFrame


def f1_table(results: Results) -> Table:
    columns: list[Column] = [
        ("dev F1", _mean("dev_f1")),
        ("precision", _mean("test_precision")),
        ("recall", _mean("test_recall")),
        ("test F1", _mean("test_f1", spread=True)),
    ]
    if results.cells["updates"].drop_nulls().n_unique() > 1:
        columns.insert(0, ("updates", lambda row: f"{row['updates']:.0f}"))
    notes = []
    if baselines := {index for index, cell in enumerate(results.sweep["cells"]) if cell["baseline"]}:
        columns.append(
            (
                "vs baseline",
                lambda row: "baseline" if row["cell"] in baselines else _signed(row["vs_baseline"]),
            )
        )
        notes.append("Differences are in test F1, over the same seeds, and are not tested for significance.")
    finished = results.cells.filter(pl.col("finished") > 0)
    if len(finished) > 1:
        best = finished.row(finished["dev_f1"].arg_max() or 0, named=True)
        name = label(results.settings[best["cell"]], varying(results.settings))
        notes.append(f"Best by dev F1: {name}, with test F1 {best['test_f1']:.2f}.")
    figures = [
        "updates",
        "dev_f1",
        "test_precision",
        "test_recall",
        "test_f1",
        "test_f1_std",
        "test_f1_published",
    ]
    if cut := results.runs["train_cut_off"].max():
        notes.append(f"Training targets that lost their end to max_tokens: up to {cut!s} in a run.")
    notes += _cut_off(results, "test")
    return cell_table("F1", results, results.cells, columns, [*figures, "vs_baseline"], notes)


def robustness_table(results: Results) -> Table:
    cells = results.cells.filter(pl.col("attack") != "none")
    notes = ["Gap = standard F1 - adversarial F1. Drop rate = gap / standard F1.", *text_notes(cells)]
    if cells.is_empty():
        notes = ["No cell has an attack."]
    partial = cells.filter(pl.col("adv_coverage") < FULL_COVERAGE).select("dataset", "attack", "adv_coverage")
    for dataset, attack, coverage in partial.unique(maintain_order=True).iter_rows():
        notes.append(
            f"On {dataset}, the attack {attack} covers {coverage:.0f}% of the test sentences. "
            "Standard F1 is taken on those."
        )
    figures = [*GAP_FIGURES, "adv_coverage"]
    return cell_table("Robustness gap", results, cells, GAP_COLUMNS, figures, notes + _cut_off(results, "adv"))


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


def cell_table(
    title: str,
    results: Results,
    cells: pl.DataFrame,
    columns: list[Column],
    figures: list[str],
    notes: list[str],
    words: Sequence[str] = (),
    unit: str = "Percent, mean ± standard deviation over the finished seeds.",
) -> Table:
    """A row for each of `cells`: its settings, its seeds, its `words`, then `columns`. CSV has `figures` for those."""
    names = varying(results.settings) or ["order"]
    # Comparable cells stand together: those that share a baseline, and within them a stratum.
    outer = [name for name in ("dataset", "backbone", "fraction", "augment") if name in names]
    names = outer + [name for name in names if name not in outer]
    if outer:
        cells = cells.sort(*(pl.col("cell").min().over(name) for name in outer), "cell", maintain_order=True)
    rows = [
        [_setting(row[name]) for name in names]
        + [_seeds(row), *(str(row[name]) for name in words)]
        + [show(row) if row["finished"] else "" for _, show in columns]
        for row in cells.iter_rows(named=True)
    ]
    frame = cells.select(*dict.fromkeys([*names, "dataset", "eval_limit"]), *STATUSES, "pruned_at", *words, *figures)
    return Table(
        title=f"{title}: {_heading(results, names)}",
        header=[*names, "seeds", *words, *(name for name, _ in columns)],
        rows=rows,
        left=len(names) + 1 + len(words),
        notes=[unit, *_shared_notes(results), *notes] if rows else notes,
        frame=frame.with_columns(profile=pl.lit(results.sweep["profile"])),
    )


def _heading(results: Results, columns: Sequence[str]) -> str:
    first = results.settings[0]
    parts = [f"{results.sweep['name']}, profile {results.sweep['profile']}"]
    parts += [first[name] for name in ("dataset", "backbone") if name not in columns]
    parts += [
        f"{name} {first[name]}"
        for name in ("fraction", "recipe")
        if name not in columns and first[name] != DEFAULTS[name]
    ]
    return ", ".join(parts)


def _shared_notes(results: Results) -> list[str]:
    notes = []
    if limits := sorted({cell["eval_limit"] for cell in results.settings if "eval_limit" in cell}):
        most = " or ".join(map(str, limits))
        notes.append(f"eval_limit: scored on a fixed sample of at most {most} dev and test sentences.")
    for missing, stand_in in results.sweep["stand_ins"].items():
        notes.append(f"The dataset {stand_in} stands in for {missing}, which was not available.")
    if any(cell["dataset"] == "sample" for cell in results.settings):
        notes.append("sample is model-written and model-labelled. Its scores do not compare with the benchmarks'.")
    return notes


def _cut_off(results: Results, split: str) -> list[str]:
    count = results.runs[f"{split}_cut_off"].sum()
    return [f"Outputs that ran into the length limit and were scored as they stood: {count}."] if count else []


def _setting(value: object) -> str:
    return "-" if value is None else f"{value:g}" if isinstance(value, float) else str(value)


def _seeds(row: Row) -> str:
    """`2`, `pruned at 50%`, or `1, 1 failed`."""
    words = {"pruned": f"pruned at {row['pruned_at'] or 0:.0%}", "failed": "failed", "pending": "pending"}
    present = [status for status in STATUSES if row[status]]
    if len(present) == 1 and present[0] != "finished":
        return words[present[0]]
    return ", ".join(f"{row[status]} {words.get(status, '')}".strip() for status in present)


def _mean(name: str, spread: bool = False) -> Callable[[Row], str]:
    def show(row: Row) -> str:
        deviation = row[f"{name}_std"] if spread else None
        return f"{row[name]:.2f}" + ("" if deviation is None else f" ± {deviation:.2f}")

    return show


def _signed(value: float | None) -> str:
    return "" if value is None else f"{value:+.2f}"


GAP_COLUMNS: list[Column] = [
    ("standard F1", _mean("standard_f1", spread=True)),
    ("adversarial F1", _mean("adv_f1", spread=True)),
    ("gap", _mean("gap", spread=True)),
    ("drop rate", lambda row: "" if row["drop_rate"] is None else f"{row['drop_rate']:.1f}%"),
]
GAP_FIGURES = ["standard_f1", "standard_f1_std", "adv_f1", "adv_f1_std", "gap", "gap_std", "drop_rate"]
