"""The figures of both papers, and which of a sweep's cells have the settings that they were measured with."""

from functools import cache
from pathlib import Path
from typing import Any

import polars as pl
import yaml

from asqp.config.naming import setting_names
from asqp.config.settings import ABOUT, DEFAULTS, Settings
from asqp.plan.axes import Values, described, key
from asqp.registry import METHODS
from asqp.report.data_warnings import warning_notes
from asqp.report.results import Results
from asqp.report.table import Row, Table, heading, number

_FOLDER = Path(__file__).parent
_VARIED = ("dataset", "fraction", "backbone", "order", "top_k", "template", "augment")
#: These bear on the attack, on memory or on how batches are drawn. A cell matches a paper with any value of them.
_ALWAYS_OPEN = ("attack", "random_batches", *(name for name, about in ABOUT.items() if not about.keyed))
_OTHER_NAMES = {"t5-base": "google-t5/t5-base"}


@cache
def _sources() -> dict[str, Any]:
    return dict(yaml.safe_load((_FOLDER / "setups.yaml").read_text(encoding="utf-8")))


@cache
def figures() -> list[Row]:
    """One row for each published result. One with no `setup` is of a system that cannot be run here."""
    return pl.read_csv(_FOLDER / "figures.csv", schema_overrides={"table": pl.String}, infer_schema_length=None).rows(
        named=True
    )


def _key(cell: Values, names: list[str]) -> tuple[Any, ...]:
    """A log lacks the settings that are newer than it, and its runs had their defaults."""
    return key({**DEFAULTS, **cell}, names)


@cache
def _by_settings() -> list[tuple[list[str], dict[tuple[Any, ...], Row]]]:
    """For each setup, the settings that must agree, and its figures by their values of those."""
    indices = []
    for name, setup in _sources()["setups"].items():
        stated = METHODS[setup["settings"].get("method", DEFAULTS["method"])].defaults | setup["settings"]
        own = setting_names([Settings(**stated).effective()])
        names, rows = [setting for setting in own if setting not in (*_ALWAYS_OPEN, *setup["open"])], {}
        for row in figures():
            if row["setup"] == name:
                values = stated | setup.get("datasets", {}).get(row["dataset"], {})
                settings = Settings(**values | {n: row[n] for n in _VARIED if row[n] is not None})
                rows[_key(settings.effective(), names)] = row | {"attack": setup.get("attack")}
        indices.append((names, rows))
    return indices


def published(cell: Values) -> Row | None:
    """The published result for a cell's settings. Its `adv_f1` is there only if the same teacher attacked."""
    cell = {**cell, "backbone": _OTHER_NAMES.get(backbone := cell.get("backbone", ""), backbone)}
    for names, rows in _by_settings():
        if row := rows.get(_key(cell, names)):
            return row if row["attack"] == cell.get("attack") else row | {"adv_f1": None}
    return None


def _is_quoted(row: Row) -> bool:
    """Whether it is another system's, which the paper sets beside its own."""
    return not row["setup"] or bool(_sources()["setups"][row["setup"]].get("quoted"))


def cited(row: Row) -> str:
    return str(_sources()["papers"][row["paper"]]["short"])


def published_for(results: Results, cell: int) -> Row | None:
    """Under cross-validation, or with other categories, a sweep has another test set than any paper."""
    return None if results.sweep.keys() & {"folds", "maps_categories"} else published(results.settings[cell])


def with_published(results: Results) -> tuple[pl.DataFrame, str]:
    """The cells with `paper_f1` and `paper_gap`, and the papers that those are from."""
    rows = [published_for(results, cell) for cell in results.cells["cell"]]
    cells = results.cells.with_columns(
        paper_f1=pl.Series([row and row["f1"] for row in rows], dtype=pl.Float64),
        paper_gap=pl.Series([row and row["adv_f1"] and row["f1"] - row["adv_f1"] for row in rows], dtype=pl.Float64),
    )
    return cells, " and ".join(dict.fromkeys(cited(row) for row in rows if row))


def published_table(results: Results) -> Table:
    """The cells that match a paper, and the other systems that it quotes on the same data."""
    papers = _sources()["papers"]
    pairs: list[tuple[Row, Row]] = [
        (row, cell) for cell in results.cells.iter_rows(named=True) if (row := published_for(results, cell["cell"]))
    ]
    whole = {(row["paper"], row["dataset"]) for row, _ in pairs if row["fraction"] is None}
    matched = {(row["setup"], row["dataset"]) for row, _ in pairs}
    quoted = [row for row in figures() if _is_quoted(row) and (row["setup"], row["dataset"]) not in matched]
    pairs += [(row, {}) for row in quoted if (row["paper"], row["dataset"]) in whole]
    listed: list[Row] = [
        {
            "dataset": row["dataset"],
            "system": described(row, _VARIED[1:]) if not _is_quoted(row) else row["method"],
            "source": f"{cited(row)}, Table {row['table']}",
        }
        | {name: row[name] for name in ("precision", "recall", "f1")}
        | {"ours": (ours := cell.get("test_f1_published")), "difference": None if ours is None else ours - row["f1"]}
        | {"runs": cell.get("runs")}
        for row, cell in sorted(pairs, key=lambda pair: pair[0]["dataset"])
    ]
    words, scores = ["dataset", "system", "source"], ["precision", "recall", "f1", "ours"]
    schema: dict[str, Any] = dict.fromkeys(words, pl.String) | dict.fromkeys([*scores, "difference"], pl.Float64)
    notes = ["No cell has the settings of a published result."]
    if pairs:
        notes = ["Ours: test F1 as the papers' script counts it, as a mean over the finished seeds."]
        notes += [papers[paper]["citation"] for paper in dict.fromkeys(row["paper"] for row, _ in pairs)]
        notes += warning_notes(results, [cell for _, cell in pairs if cell])
    return Table(
        title=f"Beside the papers: {heading(results, results.axes)}",
        header=[*words, "precision", "recall", "F1", "ours", "difference"],
        rows=[
            [*(row[name] for name in words), *(number(row[name]) for name in scores), number(row["difference"], "+.2f")]
            for row in listed
        ],
        left=len(words),
        notes=notes,
        frame=pl.DataFrame(listed, schema=schema | {"runs": pl.String}),
        runs={(r, len(words) + 3): row["runs"] for r, row in enumerate(listed) if row["runs"]},
    )
