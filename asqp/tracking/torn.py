"""A sweep's newest log may be torn. The one before it must then not pass for the sweep as it stands."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from asqp.tracking.read import FORMAT, SWEEP_FILE, UNREADABLE, Log, read_torn


def later_sweep_logs(torn: Sequence[Path], whole: Log) -> list[Log]:
    """The torn logs of any sweep that were begun after `whole`, oldest first."""
    logs = [log for log in map(read_torn, torn) if log.kind == "sweep" or (log.folder / "files" / SWEEP_FILE).exists()]
    return sorted((log for log in logs if _is_later(log, whole)), key=_begun)


def with_latest_plan(logs: list[Log], torn: Sequence[Path], sweep: str | None) -> tuple[list[Log], Path | None]:
    """The logs, and a torn one that is the newest of `sweep` (or of any) if its plan is whole.

    Also that log's folder if its plan is lost, and with it which cells the last launch had.
    """
    heads = [log for log in logs if log.kind == "sweep"]
    if not (heads := [log for log in heads if log.config["sweep"] == sweep] or heads):
        return logs, None
    for log in reversed(later_sweep_logs(torn, last := heads[-1])):
        name = log.sweep().get("name") if log.has_its_plan() else log.config.get("sweep")
        if sweep is not None and name not in (None, sweep):
            continue
        if log.has_its_plan():
            config = {"asqp_log": "sweep", "asqp_format": FORMAT, "sweep": name, "logged_at": last.time + 1e-3}
            log.config = config | log.config
            return sorted([*logs, log], key=lambda each: each.time), None
        same_launch = "launch" in log.config and log.config["launch"] == last.config.get("launch")
        return logs, None if same_launch else log.folder
    return logs, None


def _is_later(log: Log, whole: Log) -> bool:
    return log.time > whole.time if "logged_at" in log.config else _begun(log) > _begun(whole)


def _begun(log: Log) -> tuple[str, float]:
    """wandb names a log's folder for the second in which it began, such as `offline-run-20260102_030405-ID`."""
    second = "".join(log.folder.name.split("-")[-2:-1])
    with suppress(*UNREADABLE):
        return second, (log.folder / "files" / SWEEP_FILE).stat().st_mtime
    return second, 0
