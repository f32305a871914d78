from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from asqp.addresses import Workdir
from asqp.cli.command import Command, note

#: The keys of `asqp.report.build.all_tables`, which `--help` should not wait to import.
TABLE_NAMES = [
    "f1",
    "robustness",
    "ablation",
    "subtasks",
    "differences",
    "effects",
    "published",
    "transfer",
    "labelling",
    "compute",
    "data",
    "pruning",
    "search",
    "probes",
    "errors",
    "examples",
]


def show_report(
    source: Workdir | str,
    sweep: str | None,
    to: Path | None = None,
    only: str | None = None,
    diagnosis: bool = False,
    tables: Sequence[str] = (),
    rows: str | None = None,
    columns: str | None = None,
    conditions: Sequence[str] = (),
    form: str = "text",
    caption: str | None = None,
    label: str | None = None,
) -> None:
    """Prints tables. Writes the report to `to`, or else to its place if `source` is a work directory.

    A choice of cells or of a layout is written to `to` alone, so that the sweep's own report stays whole. So is
    an earlier launch that stands in for one whose log is torn.
    """
    from asqp.report import formats
    from asqp.report.build import DIAGNOSIS, TABLES, all_tables, load_results, write_in_place, write_report
    from asqp.report.layout import layout_of, where
    from asqp.report.sources import is_superseded
    from asqp.store.sweeps import launch_order

    results = where(load_results(source, sweep, note, launch_order(source)), conditions)
    layout = layout_of(rows, columns, results.selectable)
    names = [*(tables or ([only] if only else TABLES)), *(DIAGNOSIS if diagnosis else ())]
    by_name = {name: all_tables(layout)[name](results) for name in dict.fromkeys(names)}
    by_name[names[0]] = formats.captioned(by_name[names[0]], caption, label)
    made = by_name.values()
    texts = {
        "text": (formats.as_text(table, styled=True) for table in made),  # click drops the styles in a pipe
        "markdown": map(formats.as_markdown, made),
        "latex": map(formats.as_latex, made),
        "csv": (formats.as_csv(table.frame) for table in made),
    }
    try:
        click.echo("\n".join(texts[form]), nl=False)
    finally:  # a reader such as `head` may close standard output early
        if to:
            write_report(results, to, layout, by_name)
            note(f"Report: {to}")
        elif not (layout or conditions or is_superseded(results)):
            write_in_place(results, source, note, by_name)


def _command(name: str, only: str | None, summary: str) -> click.Command:
    source = "SOURCE is a folder that holds W&B runs (default: runs), s3://BUCKET/PREFIX or wandb://ENTITY/PROJECT."

    @click.command(name, cls=Command, help=f"{summary} {source}")
    @click.argument("source", default="runs")
    @click.option("--sweep", help="Which sweep. Default: the latest.")
    @click.option("--to", type=click.Path(path_type=Path), help="The folder for the report's files.")
    @click.option("--table", "tables", multiple=True, type=click.Choice(TABLE_NAMES), help="What to print. Repeatable.")
    @click.option("--rows", metavar="SETTINGS", help="The settings down the side, such as order,top_k.")
    @click.option("--columns", metavar="SETTINGS", help="The settings across the top, such as dataset.")
    @click.option("--where", "conditions", multiple=True, metavar="SETTING=A,B", help="Only these cells. Repeatable.")
    @click.option("--format", "form", type=click.Choice(["text", "markdown", "latex", "csv"]), default="text")
    @click.option("--caption", metavar="TEXT", help="The caption of the first table, as plain text.")
    @click.option("--label", metavar="NAME", help="The LaTeX label of the first table, such as tab:main.")
    @click.option("--diagnosis", is_flag=True, help="Also print the gap by probe, the kinds of error and examples.")
    def command(**options: Any) -> None:
        show_report(only=only, **options)

    return command


report = _command("report", None, "Build the report from W&B logs.")
f1_table = _command("f1_table", "f1", "Print the F1 table from W&B logs.")
robustness_table = _command("robustness_table", "robustness", "Print the robustness-gap table from W&B logs.")
