"""From a folder of W&B logs to the report's files."""

from collections.abc import Callable
from pathlib import Path

from asqp.errors import InputError
from asqp.files import publish
from asqp.report.diagnosis import errors_table, examples_table, probes_table
from asqp.report.formats import as_csv, as_latex, as_markdown
from asqp.report.results import Results, results_of, sweep_names
from asqp.report.tables import Table, f1_table, robustness_table
from asqp.tracking.read import read_logs

TABLES: dict[str, Callable[[Results], Table]] = {"f1": f1_table, "robustness": robustness_table}
DIAGNOSIS: dict[str, Callable[[Results], Table]] = {
    "probes": probes_table,
    "errors": errors_table,
    "examples": examples_table,
}


def load_results(source: Path, sweep: str | None = None, note: Callable[[str], None] = lambda _: None) -> Results:
    """The named sweep, or the latest, from a folder that holds W&B runs."""
    # A work directory may hold others, whose sweeps are not its own.
    logs, torn = read_logs(source / "wandb" if (source / "store" / "format.json").is_file() else source)
    for path in torn:
        note(f"{path} is torn or unfinished, and is not counted.")
    if not (names := sweep_names(logs)):
        raise InputError(f"{source}: there is no W&B log of a sweep here. Give a sweep's work directory.")
    if sweep is None and len(names) > 1:
        note(f"Showing the latest sweep, {names[0]}. --sweep chooses among {', '.join(names)}.")
    return results_of(logs, sweep or names[0])


def write_report(results: Results, folder: Path) -> None:
    files = {"results.csv": as_csv(results.runs.drop("cell"))}
    for name, make in (TABLES | DIAGNOSIS).items():
        table = make(results)
        files |= {
            f"{name}.md": as_markdown(table),
            f"{name}.tex": as_latex(table),
            f"{name}.csv": as_csv(table.frame),
        }
    try:
        for name, text in files.items():
            publish(folder / name, text)
    except OSError as error:
        raise InputError(f"{folder}: the report cannot be written ({error.strerror}). Give another folder.") from None
