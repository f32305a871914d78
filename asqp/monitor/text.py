"""A status for the terminal."""

from asqp.errors import printable
from asqp.monitor import running, summary
from asqp.monitor.status import Status

_LISTED = 10


def status_text(status: Status) -> str:
    lines = [f"{status['name']}, profile {status['profile']}: {summary.headline(status)}"]
    lines += filter(None, (summary.trial_counts(status), summary.run_counts(status), summary.best(status)))
    if nodes := status["nodes"]:
        lines.append(f"Nodes: {sum(node['jobs'] > 0 for node in nodes)} of {len(nodes)} in use")
    busy = [
        f"{run['share']:4.0%}  {name}  on {run['node']}" + (f": {said}" if (said := running.figures(run)) else "")
        for name, run in summary.runs_that_are(status, "running")
    ]
    lines += _listed("Running", busy)
    waiting = summary.runs_that_are(status, "waiting")
    lines += _listed("Waiting at a rung", [f"{run['waiting_at']:4.0%}  {name}" for name, run in waiting])
    lines += _listed("Failed", [f"{name}: {run['error']}" for name, run in summary.runs_that_are(status, "failed")])
    if others := [name for name in status["sweeps"] if name != status["name"]]:
        lines.append(f"--sweep shows another: {', '.join(others)}")
    return "\n".join(map(printable, lines))


def _listed(title: str, entries: list[str]) -> list[str]:
    more = [f"and {len(entries) - _LISTED:,} more"] * (len(entries) > _LISTED)
    return [f"{title}:", *(f"  {entry}" for entry in (*entries[:_LISTED], *more))] if entries else []
