"""`index.html`: the whole report on one page, which needs no network and no other file."""

from base64 import b64encode
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import jinja2
import polars as pl

from asqp.config.settings import OUTSIDE
from asqp.errors import printable
from asqp.report.charts.chart import Chart
from asqp.report.columns import estimated_width, name_columns
from asqp.report.decisions import explain_pruning
from asqp.report.finding import findings, robustness
from asqp.report.formats import spans
from asqp.report.mistakes import mistakes
from asqp.report.results import STATUSES, Results
from asqp.report.table import Table, number, shared_notes

#: Stated here, since `mimetypes` differs between machines and the same logs must give the same page.
_TYPES = {
    ".tex": "application/x-tex",
    ".md": "text/markdown",
    ".csv": "text/csv",
    ".pdf": "application/pdf",
    ".svg": "image/svg+xml",
}


class Download(NamedTuple):
    name: str
    #: A `data:` address, which holds the file itself.
    address: str


def templates(*folders: Path) -> jinja2.Environment:
    """The report's templates, after those in `folders`. Whatever is filled in stays text."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader([*folders, Path(__file__).parent]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    environment.globals |= {"spans": spans, "name_columns": name_columns, "estimated_width": estimated_width}
    return environment


def page(
    results: Results,
    tables: Mapping[str, Table],
    charts: Mapping[str, Chart],
    svgs: Mapping[str, bytes],
    files: Mapping[str, bytes] = {},
) -> str:
    """`files` are the report's other files by their paths. The page carries those that it links to."""

    def downloads(*paths: str) -> list[Download]:
        return [Download(Path(path).name, _address(path, files[path])) for path in paths if path in files]

    found, errors = findings(results), []
    others = results.cells.filter(pl.col("finished") > 0, pl.col("method") == OUTSIDE).rows(named=True)
    for finding in (*found, *(each for each in findings(results, others) if each not in found)):
        run = results.finished.filter(pl.col("cell") == finding.cell["cell"]).row(0, named=True)
        log = results.logs.get(run["key"])
        errors.append((finding, run, mistakes(log) if log and results.has_text else []))
    counts = dict(results.each_run.runs["status"].value_counts().iter_rows())
    template = templates().get_template("page.html")
    return template.render(
        sweep=results.sweep,
        cells=len(results.chosen),
        is_part=results.whole is not None,
        tally=", ".join(f"{counts[status]:,} {status}" for status in STATUSES if status in counts),
        findings=[(finding, robustness(results, finding.cell)) for finding in found],
        caveats=shared_notes(results),
        tables=tables,
        charts=[(name, chart, b64encode(svgs[name]).decode()) for name, chart in charts.items()],
        downloads=downloads,
        pruning=explain_pruning(results.sweep, set(results.runs["cell"])),
        has_pruned="pruned" in counts,
        errors=errors,
        provenance=_provenance(results),
        runs=_runs(results),
    )


def _address(path: str, data: bytes) -> str:
    return f"data:{_TYPES[Path(path).suffix]};base64,{b64encode(data).decode()}"


def _provenance(results: Results) -> list[tuple[str, str]]:
    logged = results.sweep.get("provenance", {})
    facts = [
        ("Profile", results.sweep["profile"]),
        ("Commit of asqp", logged.get("commit") or "not run from a checkout"),
    ]
    if logged:
        hardware = logged["hardware"]
        machine = f"{hardware['cpus']} CPUs, {hardware['gpus']} GPUs, {hardware['memory'] / 1e9:.0f} GB"
        facts.append(("Versions", ", ".join(f"{name} {version}" for name, version in logged["versions"].items())))
        facts.append(("Last launched on", f"{logged['platform']}, {machine}"))
    for title, name in (("Trained on", "device"), ("Engine", "engine")):
        if values := sorted({log.summary[name] for log in results.logs.values() if name in log.summary}):
            facts.append((title, ", ".join(values)))
    splits = results.sweep.get("data", ())
    return facts + [
        (f"Checksum of {split['dataset']}, {split['split']}{_fold(split)}", split["digest"]) for split in splits
    ]


def _fold(row: Mapping[str, object]) -> str:
    return f", fold {row['fold']}" if "fold" in row else ""


def _runs(results: Results) -> Table:
    scores = ("dev_f1", "test_f1", "adv_f1")
    rows = [
        [results.name(run, results.axes), f"{run['seed']}{_fold(run)}", run["wandb_id"] or ""]
        + [run["status"] + f": {run['error']}" * bool(run["error"])]
        + [number(run[name]) for name in scores]
        for run in results.each_run.runs.iter_rows(named=True)
    ]
    header = ["cell", "seed", "W&B id", "status", "dev F1", "test F1", "adversarial F1"]
    return Table("Runs: the ids are those that a score shows under the pointer", header, rows, 4, [], results.runs)
