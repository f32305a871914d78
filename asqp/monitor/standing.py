"""How far runs and trials have got. People are shown one state more than `status.json` has: `waiting`, at a rung."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

Entry = Mapping[str, Any]
#: In the order in which they are shown.
SHOWN_STATES = ("finished", "pruned", "failed", "running", "waiting", "pending")
#: A cell or a trial is in the first of these that one of its runs is in.
_PRECEDENCE = ("running", "failed", "waiting", "pending", "pruned", "finished")


class Standing(NamedTuple):
    state: str
    #: The share of its training that is behind it. For one that has ended, that is all of it.
    done: float


def run_standing(run: Entry) -> Standing:
    if run["status"] == "running":
        return Standing("running", run["share"])
    if "waiting_at" in run:
        return Standing("waiting", run["waiting_at"])
    return Standing(run["status"], float(run["status"] != "pending"))


def owner_state(owner: Entry) -> str:
    """Of a cell or a trial."""
    return min((run_standing(run).state for run in owner["runs"]), key=_PRECEDENCE.index)


def run_standings(status: Entry) -> list[Standing]:
    return [run_standing(run) for cell in status["cells"] for run in cell["runs"]]


def trial_standings(studies: Iterable[Entry]) -> list[Standing]:
    """Trials that are yet to be proposed count as pending."""
    found = []
    for study in studies:
        for trial in study["trials"]:
            if trial["status"] == "pending":
                runs = list(map(run_standing, trial["runs"]))
                states = {run.state for run in runs}
                state = next((state for state in ("running", "waiting") if state in states), "pending")
                found.append(Standing(state, progress(runs)))
            else:
                found.append(Standing(trial["status"], 1.0))
        found += [Standing("pending", 0.0)] * (study["planned"] - len(study["trials"]))
    return found


def progress(standings: list[Standing]) -> float:
    """From 0 to 1. Each counts alike, however long it takes."""
    return sum(standing.done for standing in standings) / max(1, len(standings))


def counted(standings: Iterable[Standing]) -> str:
    """Such as `1 finished, 2 waiting at a rung`."""
    counts = Counter(standing.state for standing in standings)
    return ", ".join(f"{counts[state]:,} {in_words(state)}" for state in SHOWN_STATES if counts[state])


def in_words(state: str) -> str:
    return "waiting at a rung" if state == "waiting" else state
