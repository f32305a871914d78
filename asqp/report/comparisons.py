"""The tables of tests: each cell against its baseline, and the mean effect of each axis."""

from collections.abc import Callable
from typing import Any, NamedTuple

import polars as pl

from asqp.config.naming import label, varying
from asqp.plan.axes import applies, shown
from asqp.plan.baselines import choice_notes
from asqp.report.pairing import OLD_LOG
from asqp.report.results import DIFFERENCE, Results
from asqp.report.statistics import LEVEL, difference, holm
from asqp.report.table import Column, Row, Table, cell_table, heading, number, shared_notes

NAMES = {"test_f1": "test F1", "adv_f1": "adversarial F1", "gap": "gap"}
FEW_SEEDS = "With two or three seeds, the test finds only large differences."


def interval(row: Row) -> str:
    return "" if row["low"] is None else f"[{number(row['low'], '+.2f')}, {number(row['high'], '+.2f')}]"


def p_value(p: float | None) -> str:
    """Never rounded across the level."""
    if p is None:
        return ""
    return "<0.001" if p < 0.001 else f"{min(p, LEVEL - 0.001) if p < LEVEL else p:.3f}"


def with_star(change: str, p: str) -> Callable[[Row], str]:
    return lambda row: number(row[change], "+.2f") + "*" * (row[p] is not None and row[p] < LEVEL)


INTERVAL = Column("95% interval", interval)
P_HOLM = Column("p (Holm)", lambda row: p_value(row["p_holm"]))
_TESTS = [
    Column("paired seeds", lambda row: str(row["paired_seeds"])),
    Column("difference", with_star("difference", "p_holm")),
    INTERVAL,
    Column("p", lambda row: p_value(row["p"])),
    P_HOLM,
]


def test_notes(tests: pl.DataFrame, star: bool = False) -> list[str]:
    """How the intervals came about, and why any is missing."""
    notes, untested = [], tests.filter(pl.col("p").is_null())["paired_seeds"]
    if tests["p"].is_not_null().any():
        notes.append(
            "Tests cover the noise of seeds and of the test sample. "
            + (f"* marks p below {LEVEL:g} after Holm's correction." if star else "Intervals are not corrected.")
        )
    if tests.filter(pl.col("p").is_not_null())["paired_seeds"].is_in([2, 3]).any():
        notes.append(FEW_SEEDS)
    if (untested == 1).any():
        notes.append("With one seed, no interval can be given.")
    if (untested > 1).any():
        notes.append("No interval can be given where a log lacks its predictions, or for one test sentence.")
    return notes


def baseline_choice_notes(results: Results) -> list[str]:
    """Which baseline the cells got and why, where the key `baseline` left a choice."""
    held = set(results.runs["cell"])
    choices = {cell: choice for cell, choice in results.baseline_choices.items() if cell in held}
    return choice_notes(results.sweep["cells"], choices)


def differences_table(results: Results) -> Table:
    runs = dict((results.whole or results).cells.select("cell", "runs").iter_rows())
    cells = results.cells.drop(*DIFFERENCE, "baseline", strict=False)
    tests = results.differences.join(cells, on="cell", maintain_order="left").sort("cell", maintain_order=True)
    tests = tests.with_columns(
        pl.col("score").replace(NAMES),
        runs=pl.col("runs") + " vs " + pl.Series([runs[cell] for cell in tests["baseline"]], dtype=pl.String),
    )
    notes = test_notes(tests, star=True) or ["No finished cell has a finished baseline. The key `baseline` names one."]
    words = ["score"]
    if not tests.is_empty() and (chosen := baseline_choice_notes(results)):
        names = varying(results.settings)
        against = [results.labels.get(cell) or label(results.settings[cell], names) for cell in tests["baseline"]]
        tests, words, notes = tests.with_columns(against=pl.Series(against)), [*words, "against"], chosen + notes
    unit = "Points, the cell minus its baseline. Each score is corrected for all of the sweep's comparisons."
    return cell_table("Differences", results, tests, _TESTS, [*DIFFERENCE], notes, words=words, unit=unit)


class _Contrast(NamedTuple):
    """One value of an axis against another, with the pairs of complete cells that differ in this."""

    axis: str
    value: str
    against: str
    pairs: list[tuple[int, int]]


def _contrasts(results: Results) -> list[_Contrast]:
    complete, contrasts = results.cells.filter("complete")["cell"].to_list(), []
    for axis in results.axes:
        by_value: dict[Any, list[int]] = {}
        for cell in complete:
            if applies(settings := results.settings[cell], axis):
                by_value.setdefault(settings.get(axis), []).append(cell)
        marked = [v for v, cells in by_value.items() if any(results.sweep["cells"][n]["baseline"] for n in cells)]
        reference = next(iter(marked or by_value), None)
        for value, cells in by_value.items():
            if value != reference:
                pairs = list(results.design.pairs(axis, cells, by_value[reference]))
                contrasts.append(_Contrast(axis, shown(value), shown(reference), pairs))
    return contrasts


def effects(results: Results) -> pl.DataFrame:
    """Each value of each axis against the baseline's, over the pairs of complete cells that differ in that alone.

    `along_with` names the settings that follow the axis in those pairs, and so are part of its effect.
    """
    return _effects(results, _contrasts(results))


def _effects(results: Results, contrasts: list[_Contrast]) -> pl.DataFrame:
    ids, rows = dict(results.cells.select("cell", "runs").iter_rows()), []
    for score, scores in results.scores.items():
        tests = [
            (contrast, scored, found)
            for contrast in contrasts
            if (scored := [pair for pair in contrast.pairs if scores.keys() >= set(pair)])
            and (found := difference([(scores[ours], scores[theirs]) for ours, theirs in scored]))
        ]
        for (contrast, pairs, d), adjusted in zip(tests, holm([found.p for *_, found in tests]), strict=True):
            runs = " vs ".join(" ".join(map(ids.__getitem__, dict.fromkeys(side))) for side in zip(*pairs, strict=True))
            along = ", ".join(results.design.along_with(contrast.axis, pairs)) or None
            test = d.mean, d.seeds, d.low, d.high, d.p, adjusted
            rows.append((NAMES[score], *contrast[:3], len(pairs), *test, runs, along))
    schema: dict[str, Any] = dict.fromkeys(("score", "axis", "value", "against"), pl.String) | {"pairs": pl.Int64}
    return pl.DataFrame(rows, schema=schema | DIFFERENCE | {"runs": pl.String, "along_with": pl.String}, orient="row")


def effects_table(results: Results) -> Table:
    contrasts = _contrasts(results)
    frame, design = _effects(results, contrasts), results.design
    followed = bool(frame["along_with"].is_not_null().any())
    words, listed = ["score", "axis", "value", "against", *["along_with"] * followed, "pairs"], frame.rows(named=True)
    rows = [[shown(row[name]) for name in words] + [column.show(row) for column in _TESTS] for row in listed]
    paired = {cell for contrast in contrasts for pair in contrast.pairs for cell in pair}
    notes = [
        "Points, as a mean over the pairs of complete cells that differ in this axis alone, and in what follows it. "
        "Each score is corrected for its rows here.",
        *["Along with: settings that change with the axis. The difference is their joint effect."] * followed,
        *shared_notes(results, [results.settings[cell] for cell in paired]),
        *test_notes(frame, star=True),
    ]
    if unpaired := [axis for axis in results.axes if axis not in frame["axis"]]:
        notes.append(f"No two complete cells differ in this alone: {', '.join(unpaired)}.")
    if lone := [f"{c.axis} {c.value} against {c.against}" for c in contrasts if not (c.pairs or c.axis in unpaired)]:
        notes.append(f"Left out, since their complete cells differ in other settings too: {'; '.join(lone)}.")
    if results.cells["pruned"].sum():
        notes.append("Pruned cells are left out, which flatters the values that were often pruned.")
    doubt = [OLD_LOG] * (design.guessed and (followed or bool(design.included)))
    return Table(
        title=f"Effect of each axis: {heading(results, results.axes)}",
        header=[*(word.replace("_", " ") for word in words), *(column.name for column in _TESTS)],
        rows=rows,
        left=len(words) - 1,
        notes=(notes if rows else ["No two complete cells differ in one axis alone."]) + doubt,
        frame=frame,
        runs={(r, len(words) + 1): row["runs"] for r, row in enumerate(listed)},
    )
