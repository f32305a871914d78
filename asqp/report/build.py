"""From W&B logs to the report's files."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

import polars as pl

from asqp.addresses import Workdir, is_s3
from asqp.errors import InputError
from asqp.files import publishing
from asqp.report.charts.chart import Point
from asqp.report.charts.drawing import drawing
from asqp.report.charts.every import NAMES, charts
from asqp.report.comparisons import differences_table, effects_table
from asqp.report.compute import compute_table
from asqp.report.datasets import data_table
from asqp.report.decisions import explain_pruning
from asqp.report.diagnosis import errors_table, examples_table, probes_table
from asqp.report.formats import as_csv, as_latex, as_markdown
from asqp.report.labelling import labelling_table
from asqp.report.layout import Layout
from asqp.report.page import page
from asqp.report.published import published_table
from asqp.report.results import Results
from asqp.report.savings import pruning_table
from asqp.report.search import search_table
from asqp.report.sources import files_of
from asqp.report.sources import load_results as load_results
from asqp.report.subtasks import subtasks_table
from asqp.report.table import Table
from asqp.report.tables import ablation_table, f1_table, robustness_table
from asqp.report.transfer import transfer_table

Makers = dict[str, Callable[[Results], Table]]
#: What a sweep prints.
TABLES: Makers = {"f1": f1_table, "robustness": robustness_table}
DIAGNOSIS: Makers = {"probes": probes_table, "errors": errors_table, "examples": examples_table}


def all_tables(layout: Layout | None = None) -> Makers:
    arranged = {"f1": f1_table, "robustness": robustness_table, "ablation": ablation_table, "subtasks": subtasks_table}
    return (
        {name: partial(make, layout=layout) for name, make in arranged.items()}
        | {"differences": differences_table, "effects": effects_table, "published": published_table}
        | {"transfer": transfer_table, "labelling": labelling_table, "compute": compute_table}
        | {"data": data_table, "pruning": pruning_table, "search": search_table}
        | DIAGNOSIS
    )


def write_report(results: Results, folder: Path, layout: Layout | None = None, made: Mapping[str, Table] = {}) -> None:
    """`made` are tables that the caller has already, by name."""
    figures, texts = charts(results), {"results.csv": as_csv(results.frame)}
    with drawing(figures) as drawn:
        tables = {name: made.get(name) or make(results) for name, make in all_tables(layout).items()}
        decisions = explain_pruning(results.sweep, set(results.runs["cell"])).decisions
        for name, own in (tables | {"decisions": decisions}).items():
            texts |= {f"{name}.md": as_markdown(own), f"{name}.tex": as_latex(own), f"{name}.csv": as_csv(own.frame)}
        for name, chart in figures.items():
            points = pl.DataFrame(chart.points, Point._fields, orient="row", infer_schema_length=None, strict=False)
            texts[f"figures/{name}.csv"] = as_csv(points)
        files = {f"figures/{name}": data for name, data in drawn().items()}
    files |= {name: text.encode() for name, text in texts.items()}
    svgs = {name: files[f"figures/{name}.svg"] for name in figures}
    files["index.html"] = page(results, tables, figures, svgs, files).encode()
    outdated = [f"figures/{name}.{kind}" for name in NAMES if name not in figures for kind in ("svg", "pdf", "csv")]
    _write(folder, files, outdated)


def write_in_place(
    results: Results, source: Workdir | str, note: Callable[[str], None], made: Mapping[str, Table] = {}
) -> None:
    """Writes the sweep's own report, if the source is a work directory that has the sweep."""
    files = files_of(source)
    try:
        with files.rewriting():
            if not (own := [each for each in files.folder.glob("sweeps/*") if each.name == results.sweep["name"]]):
                return
            write_report(results, own[0] / "report", None, made)
    except OSError as error:  # a key that may only read is enough for the tables
        note(f"The report's files could not be put into {source} ({error.strerror}). --to writes them to a folder.")
    else:
        note(f"Report: {own[0] / 'report'}" + f", a copy of that in {source}" * is_s3(source))


def _write(folder: Path, files: Mapping[str, bytes], outdated: Sequence[str]) -> None:
    try:
        for name, data in files.items():
            with publishing(folder / name) as file:
                file.write(data)
        for name in outdated:
            (folder / name).unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"{folder}: the report cannot be written ({error.strerror}). Give another folder.") from None
