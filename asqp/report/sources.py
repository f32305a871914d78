"""Finding a sweep's W&B logs, in a folder or on a server."""

from collections.abc import Callable, Sequence
from pathlib import Path

from asqp.errors import InputError
from asqp.report.results import Results, results_of, sweep_names
from asqp.tracking.read import Log, read_logs
from asqp.tracking.remote import SCHEME, read_project


def load_results(source: Path | str, sweep: str | None = None, note: Callable[[str], None] = lambda _: None) -> Results:
    """The named sweep, or the latest, from a folder that holds W&B runs or from `wandb://ENTITY/PROJECT`."""
    logs, torn = _logs(source)
    for place in torn:
        note(f"{place} is torn or unfinished, and is not counted.")
    if not (names := sweep_names(logs)):
        remedy = "Upload offline logs with `wandb sync`" if _is_remote(source) else "Give a sweep's work directory"
        raise InputError(f"{source}: there is no W&B log of a sweep here. {remedy}.")
    if sweep is None and len(names) > 1:
        note(f"Showing the latest sweep, {names[0]}. --sweep chooses among {', '.join(names)}.")
    return results_of(logs, sweep or names[0], note)


def _is_remote(source: Path | str) -> bool:
    return str(source).startswith(SCHEME)


def _logs(source: Path | str) -> tuple[list[Log], Sequence[object]]:
    if _is_remote(source):
        return read_project(str(source))
    folder = Path(source).expanduser()
    # A work directory may hold others, whose sweeps are not its own.
    return read_logs(folder / "wandb" if (folder / "store" / "format.json").is_file() else folder)
