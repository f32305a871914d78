"""What every table is made of: its columns, its marks for the best, and the notes that all of them carry."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import polars as pl

from asqp.config.naming import ABLATIONS, setting_names, varying
from asqp.config.settings import ABOUT, DEFAULTS, OUTSIDE
from asqp.plan.axes import OUTER, Values, key, naming_setting, outer_first, shown
from asqp.plan.conditions import LABEL
from asqp.report.data_warnings import warning_notes
from asqp.report.results import STATUSES, Results

Row = dict[str, Any]
#: (row, column)
Place = tuple[int, int]
PERCENT = "Percent, mean ± standard deviation over the finished seeds."
#: Scores compete for bold where these agree. A setting that no search may choose decides what is scored.
_SAME_DATA = ("fraction", "probe", "test_set", *(name for name, about in ABOUT.items() if not about.searchable))
#: Under `labels`, these keep columns of their own, and the column `SYSTEM` names each row's cell.
BESIDE_LABELS, SYSTEM = ("dataset", "fraction"), "system"
#: A heading names these if the cells share another value than the default.
_NOTABLE = ("fraction", "method", "recipe", "loss", "ensemble", "unlabelled", "labeller")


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
    #: For each column, the heading that it shares with its neighbours. Empty if there are none.
    groups: list[str] = field(default_factory=list)
    #: `best` or `second`.
    marks: dict[Place, str] = field(default_factory=dict)
    #: The W&B ids of the runs behind a figure.
    runs: dict[Place, str] = field(default_factory=dict)
    #: The user's own caption, and the name for LaTeX's `\ref`.
    caption: str | None = None
    label: str | None = None


class Column(NamedTuple):
    name: str
    show: Callable[[Row], str]
    #: The figures that it shows. If `best` is `max` or `min`, cells are ranked by the first.
    figures: tuple[str, ...] = ()
    best: str | None = None
    #: Whether a cell may have it although none of its seeds has finished.
    of_unfinished: bool = False

    def entry(self, row: Row) -> str:
        return self.show(row) if row["finished"] or self.of_unfinished else ""


def mean(name: str, figure: str, spread: bool = False, best: str | None = "max") -> Column:
    def show(row: Row) -> str:
        deviation = row[f"{figure}_std"] if spread else None
        return number(row[figure]) + ("" if deviation is None else f" ± {deviation:.2f}")

    return Column(name, show, (figure, f"{figure}_std") if spread else (figure,), best)


def number(value: float | None, form: str = ".2f") -> str:
    """Never `-0.00`."""
    return "" if value is None else format(value, form.replace(".", "z."))


def cell_table(
    title: str,
    results: Results,
    cells: pl.DataFrame,
    columns: Sequence[Column],
    figures: list[str],
    notes: list[str],
    words: Sequence[str] = (),
    unit: str = PERCENT,
) -> Table:
    """A row for each of `cells`: its settings, its seeds, its `words`, then `columns`. CSV has `figures` for those."""
    names = outer_first(varying(results.chosen)) or [naming_setting(results.chosen)]
    cells = in_order(cells, [name for name in names if name in OUTER])
    listed, beside = cells.rows(named=True), names
    if results.labels:
        beside = [*(name for name in names if name in BESIDE_LABELS), SYSTEM]
        listed = with_system(results, listed, beside)
    left = len(beside) + 1 + len(words)
    rows = [
        [shown(row[name]) for name in beside]
        + [seeds(row), *(str(row[name]) for name in words)]
        + [column.entry(row) for column in columns]
        for row in listed
    ]
    entries = [((r, c), row, column) for r, row in enumerate(listed) for c, column in enumerate(columns, left)]
    kept = dict.fromkeys([*[LABEL] * bool(results.labels), *names, "dataset", "eval_limit"])
    frame = results.with_labels(cells).select(*kept, *STATUSES, "pruned_at", *words, *figures)
    frame = frame.with_columns(profile=pl.lit(results.sweep["profile"]), runs=cells["runs"])
    header = [*beside, "seeds", *(word.replace("_", " ") for word in words), *(column.name for column in columns)]
    notes = [unit, *shared_notes(results, listed), *notes] if rows else notes
    return marked(Table(f"{title}: {heading(results, names)}", header, rows, left, notes, frame), entries)


def with_system(results: Results, cells: Iterable[Row], shown_apart: Sequence[str]) -> list[Row]:
    """Each row with its name, which leaves out the settings that the table shows elsewhere."""
    names = [name for name in results.axes if name not in shown_apart]
    return [row | {SYSTEM: results.name(row, names)} for row in cells]


def in_order(cells: pl.DataFrame, names: Sequence[str]) -> pl.DataFrame:
    """Cells that agree in the first of `names` stand together, and so on. Values keep the sweep's order."""
    return cells.sort(*(pl.col("cell").min().over(name) for name in names), "cell", maintain_order=True)


def marked(table: Table, entries: Iterable[tuple[Place, Row, Column]]) -> Table:
    """The table with each entry's runs, and with the best and second best of each score on the same data."""
    rivals = defaultdict(list)
    for place, row, column in entries:
        if row["finished"]:
            table.runs[place] = row["runs"]
            if column.best and row[column.figures[0]] is not None:
                rivals[column, key(row, _SAME_DATA)].append((round(row[column.figures[0]], 2), place))
    for (column, _), scores in rivals.items():
        ranked = sorted({score for score, _ in scores}, reverse=column.best == "max")
        marks = dict(zip(ranked[:-1], ("best", "second"), strict=False))  # the worst is never marked
        table.marks |= {place: marks[score] for score, place in scores if score in marks}
    return table


def heading(results: Results, columns: Sequence[str]) -> str:
    """The sweep, and what its cells share that no column shows."""
    whole, shared = results.whole or results, {n: v for cell in reversed(results.chosen) for n, v in cell.items()}
    fixed = set(varying(whole.chosen)) - set(varying(results.chosen))  # by --where
    parts = [f"{results.sweep['name']}, profile {results.sweep['profile']}"]
    names = [name for name in setting_names(results.chosen) if name not in columns and shared.get(name) is not None]
    for name in sorted(names, key=lambda name: name not in ("dataset", "backbone")):
        if name in ("dataset", "backbone"):
            parts.append(shared[name])
        elif name in fixed or (name in _NOTABLE and shared[name] != DEFAULTS[name]):
            parts.append(f"{name} {shown(shared[name])}")
    return ", ".join(parts)


def shared_notes(results: Results, cells: Iterable[Values] | None = None) -> list[str]:
    """What bears on any score. Warnings about the data are those of `cells`, if a table shows only these."""
    notes = []
    if limits := sorted({cell["eval_limit"] for cell in results.chosen if "eval_limit" in cell}):
        most = " or ".join(map(str, limits))
        each = " in each fold" * ("folds" in results.sweep)
        notes.append(f"eval_limit: scored on a fixed sample of at most {most} dev and test sentences{each}.")
    if folds := results.sweep.get("folds"):
        notes.append(f"Cross-validation: a seed's test scores pool its {folds} folds, and its dev F1 is their mean.")
    paths = [cell["predictions.path"] for cell in results.chosen if cell["method"] == OUTSIDE]
    if any("{seed}" not in path for path in paths) and results.runs["seed"].n_unique() > 1:
        notes.append("One file of another system's predictions stands for every seed, so its own spread is not known.")
    for missing, stand_in in results.sweep["stand_ins"].items():
        notes.append(f"The dataset {stand_in} stands in for {missing}, which was not available.")
    if any(cell["dataset"] == "sample" for cell in results.chosen):
        notes.append("sample is model-written and model-labelled. Its scores do not compare with the benchmarks'.")
    if any("unlabelled" in cell for cell in results.chosen):
        notes.append("A cell with `unlabelled` also trains on model-labelled sentences.")
    for name, (value, note) in ABLATIONS.items():
        notes += [note] * any(cell.get(name) == value for cell in results.chosen)
    return notes + warning_notes(results, cells)


def seeds(row: Row) -> str:
    """`2`, `pruned at 50%`, or `1, 1 failed`."""
    words = {"pruned": f"pruned at {row['pruned_at'] or 0:.0%}", "failed": "failed", "pending": "pending"}
    present = [status for status in STATUSES if row[status]]
    if len(present) == 1 and present[0] != "finished":
        return words[present[0]]
    return ", ".join(f"{row[status]} {words.get(status, '')}".strip() for status in present)
