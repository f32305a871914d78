"""Finding a sweep's W&B logs, in a folder or on a server."""

from collections.abc import Callable, Sequence
from pathlib import Path

from asqp.addresses import Workdir, address_error, is_address, is_s3
from asqp.errors import InputError
from asqp.report.results import Results, results_of, sweep_names
from asqp.store import files_of as files_of
from asqp.store import open_store
from asqp.tracking.read import Log, read_logs
from asqp.tracking.remote import SCHEME, read_project
from asqp.tracking.torn import with_latest_plan
from asqp.tracking.upload import upload_command

_SUPERSEDED = (
    "These figures are from an earlier launch, since the log of a later one is torn. Launch the sweep again, which "
    "trains nothing that is finished."
)


def load_results(
    source: Workdir | str,
    sweep: str | None = None,
    note: Callable[[str], None] = lambda _: None,
    launch_order: Sequence[str] = (),
) -> Results:
    """The named sweep, or the latest, from a folder with W&B runs, a bucket or `wandb://ENTITY/PROJECT`.

    The latest is the first of `launch_order` that has a log, or else the one with the newest log.
    """
    logs, torn = _logs(source)
    latest, superseded = sweep or next(iter(launch_order), None), None
    if not _is_remote(source):
        logs, superseded = with_latest_plan(logs, [Path(str(place)) for place in torn], latest)
    for place in torn:
        consequence = f" {_SUPERSEDED}" if Path(str(place)).parent == superseded else ""
        note(f"{place} is torn or unfinished, and is not counted.{consequence}")
    if not (names := sweep_names(logs)):
        remedy = (
            f"Upload offline logs with `{upload_command()}`" if _is_remote(source) else "Give a sweep's work directory"
        )
        raise InputError(f"{source}: there is no W&B log of a sweep here. {remedy}.")
    names = list(dict.fromkeys([*(name for name in launch_order if name in names), *names]))
    if sweep is None and latest not in (None, names[0]):
        note(f"The latest sweep, {latest}, has no W&B log yet, so this shows {names[0]}.")
    elif sweep is None and len(names) > 1:
        note(f"Showing the latest sweep, {names[0]}. --sweep chooses among {', '.join(names)}.")
    results = results_of(logs, sweep or names[0], note)
    if superseded:
        warning = {"backbone": None, "kind": "superseded", "message": _SUPERSEDED, "plain": _SUPERSEDED}
        datasets = dict.fromkeys(settings["dataset"] for settings in results.settings)
        results.sweep["warnings"] = [*(warning | {"dataset": d} for d in datasets), *results.sweep.get("warnings", ())]
    return results


def is_superseded(results: Results) -> bool:
    """Whether they are from a launch before the last."""
    return any(warning["kind"] == "superseded" for warning in results.sweep.get("warnings", ()))


def _is_remote(source: Workdir | str) -> bool:
    return str(source).startswith(SCHEME)


def _logs(source: Workdir | str) -> tuple[list[Log], Sequence[object]]:
    if _is_remote(source):
        return read_project(str(source))
    if is_s3(source):
        return read_logs(files_of(source).fetch(wandb=True) / "wandb")
    if is_address(str(source)):
        raise address_error(str(source), "SOURCE", takes_s3=True)
    folder = Path(str(source)).expanduser()
    # A work directory may hold others, whose sweeps are not its own.
    return read_logs(folder / "wandb" if open_store(folder).exists() else folder)
