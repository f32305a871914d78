"""The tables that say what the attack did: the gap by probe, the kinds of error, and examples."""

from collections.abc import Callable, Iterator
from typing import Any

import polars as pl

from asqp.metrics.errors import ERRORS
from asqp.report.results import Results
from asqp.report.table import Column, Row, Table, cell_table
from asqp.report.tables import GAP_COLUMNS, GAP_FIGURES, text_notes

_SCORES = ("standard_f1", "adv_f1", "gap")


def probes_table(results: Results) -> Table:
    schema: dict[str, Any] = {"cell": pl.Int64, "probe": pl.String, "rewrites": pl.Int64}
    rows = []
    for cell, run, diagnosis in _diagnosed(results):
        everything = {"rewrites": sum(probe["rewrites"] for probe in diagnosis["probes"].values())}
        for probe, found in {"all": run | everything, **diagnosis["probes"]}.items():
            standard, attacked = found["standard_f1"], found["adv_f1"]
            rows.append((cell, probe, found["rewrites"], standard, attacked, standard - attacked))
    means = (
        pl.DataFrame(rows, schema=schema | dict.fromkeys(_SCORES, pl.Float64), orient="row")
        .group_by("cell", "probe", maintain_order=True)
        .agg(pl.col("rewrites").first(), pl.col(*_SCORES).mean(), pl.col(*_SCORES).std().name.suffix("_std"))
        .with_columns(drop_rate=pl.when(pl.col("standard_f1") > 0).then(100 * pl.col("gap") / pl.col("standard_f1")))
    )
    columns = [Column("rewrites", lambda row: str(row["rewrites"])), *GAP_COLUMNS]
    notes = ["A probe's standard F1 is taken on the sentences that it rewrote.", *text_notes(results.cells)]
    cells = _with_cells(means, results)
    return cell_table("Gap by probe", results, cells, columns, ["rewrites", *GAP_FIGURES], notes, words=["probe"])


def errors_table(results: Results) -> Table:
    figures = [f"{kind}_{side}" for kind in ERRORS for side in ("before", "after")]
    rows = [
        {"cell": cell, "right_before": diagnosis["right_before"], "broken": diagnosis["broken"]}
        | {f"{kind}_{side}": n for kind, sides in diagnosis.get("errors", {}).items() for side, n in sides.items()}
        for cell, _, diagnosis in _diagnosed(results)
    ]
    figures += ["right_before", "broken"]
    means = pl.DataFrame(rows, schema=dict.fromkeys(["cell", *figures], pl.Int64)).group_by("cell").mean()

    def pair(first: str, link: str, second: str) -> Callable[[Row], str]:
        return lambda row: "" if row[first] is None else f"{row[first]:.0f} {link} {row[second]:.0f}"

    columns = [Column(kind.replace("_", " "), pair(f"{kind}_before", "to", f"{kind}_after")) for kind in ERRORS]
    columns.append(Column("broken", pair("broken", "of", "right_before")))
    notes = [
        "Errors on the rewrites' sources, then on the rewrites. A source counts once for each of its rewrites.",
        "Distractor: a hallucinated aspect that a contrastive probe put into the sentence. Hallucination: any other.",
        "Broken: rewrites with an error, of those whose source had none.",
    ]
    cells = _with_cells(means, results)
    return cell_table("Errors", results, cells, columns, figures, notes, unit="Mean counts over the finished seeds.")


def examples_table(results: Results) -> Table:
    words = ["error", "probe", "source", "rewrite", "gold", "predicted"]
    found: dict[tuple[int, str], tuple[Any, ...]] = {}
    for cell, run, diagnosis in _diagnosed(results):
        for e in diagnosis.get("examples", ()) if results.has_text else ():
            texts = (e["probe"], e["source"], e["sentence"], _quads(e["gold"]), _quads(e["predicted"]))
            found.setdefault((cell, e["error"]), (cell, run["seed"], e["error"].replace("_", " "), *texts))
    schema: dict[str, Any] = {"cell": pl.Int64, "seed": pl.Int64} | dict.fromkeys(words, pl.String)
    cells = _with_cells(pl.DataFrame(list(found.values()), schema=schema, orient="row"), results)
    unit = "One rewrite for each cell and kind of error. The model had its source wholly right."
    notes = [] if found else ["No example: the attack broke no sentence, or the sweep has log_text: false."]
    return cell_table("Broken by the attack", results, cells, [], [], notes, words=["seed", *words], unit=unit)


def _diagnosed(results: Results) -> Iterator[tuple[int, Row, dict[str, Any]]]:
    for run in results.runs.select("cell", "key", "seed", "standard_f1", "adv_f1").iter_rows(named=True):
        if diagnosis := results.diagnoses.get(run["key"]):
            yield run["cell"], run, diagnosis


def _with_cells(figures: pl.DataFrame, results: Results) -> pl.DataFrame:
    cells = results.cells.drop(set(figures.columns) - {"cell"}, strict=False)
    return figures.join(cells, on="cell", maintain_order="left").sort("cell", maintain_order=True)


def _quads(quads: list[dict[str, str | None] | None]) -> str:
    texts = [f"({', '.join(value or 'NULL' for value in quad.values())})" if quad else "unparsed" for quad in quads]
    return "; ".join(texts) or "nothing"
