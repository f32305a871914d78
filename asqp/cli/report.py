from pathlib import Path

import click

from asqp.cli.command import Command, note
from asqp.errors import InputError


def show_report(
    source: Path, sweep: str | None, to: Path | None = None, only: str | None = None, diagnosis: bool = False
) -> None:
    """Prints the tables. Writes the report to `to`, or else to its place if `source` is a work directory."""
    from asqp.report.build import DIAGNOSIS, TABLES, load_results, write_report
    from asqp.report.formats import as_text

    results = load_results(source, sweep, note)
    shown = [make for name, make in TABLES.items() if only in (None, name)] + [*DIAGNOSIS.values()] * diagnosis
    click.echo("\n".join(as_text(make(results)) for make in shown), nl=False)
    own = [folder for folder in source.glob("sweeps/*") if folder.name == results.sweep["name"]]
    if folder := to or (own[0] / "report" if own else None):
        write_report(results, folder)
        note(f"Report: {folder}")


def _command(name: str, only: str | None, summary: str) -> click.Command:
    @click.command(name, cls=Command, help=f"{summary} SOURCE is a folder that holds W&B runs (default: runs).")
    @click.argument("source", default="runs")
    @click.option("--sweep", help="Which sweep. Default: the latest.")
    @click.option("--to", type=click.Path(path_type=Path), help="The folder for the report's files.")
    @click.option("--diagnosis", is_flag=True, help="Also print the gap by probe, the kinds of error and examples.")
    def command(source: str, sweep: str | None, to: Path | None, diagnosis: bool) -> None:
        if source.startswith("wandb://"):
            raise InputError(f"{source}: this version reads logs from a folder only. Give the work directory.")
        show_report(Path(source), sweep, to, only, diagnosis)

    return command


report = _command("report", None, "Build the report from W&B logs.")
f1_table = _command("f1_table", "f1", "Print the F1 table from W&B logs.")
robustness_table = _command("robustness_table", "robustness", "Print the robustness-gap table from W&B logs.")
