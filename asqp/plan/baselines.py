"""Which baseline each cell is compared with, and why. Planning uses this too, so it imports no polars."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from asqp.config.naming import label, setting_names, varying
from asqp.config.settings import DEFAULTS
from asqp.plan.axes import APART, Values, key, matching
from asqp.registry import METHODS

#: A note names this many cells, and counts the rest.
_NAMED = 4


class Choice(NamedTuple):
    """How one cell came by its baseline. Cells are positions in the sweep."""

    baseline: int
    #: The baselines with the cell's dataset and fraction, and with its backbone if they could share one.
    candidates: tuple[int, ...]
    #: `only`, `alike` (it shares the most settings), `search` (it is tuned if the cell is) or `last` (of equals).
    reason: str


def choose_baselines(cells: Sequence[Mapping[str, Any]]) -> dict[int, Choice]:
    """The choice of each cell that is no baseline and has one. `cells` are as the sweep logs them.

    What a search chose for the cells does not count, and a tuned cell prefers a tuned baseline.
    """
    settings = _before_search(cells)
    names, baselines = setting_names(settings), {n: settings[n] for n, cell in enumerate(cells) if cell["baseline"]}
    fitting: dict[int, list[int]] = defaultdict(list)
    for index, baseline in matching({n: own for n, own in enumerate(settings) if n not in baselines}, baselines, APART):
        fitting[index].append(baseline)
    # A tagger cannot have the backbone of a generative baseline.
    alone = {n: own for n, own in enumerate(settings) if n not in baselines and n not in fitting}
    for index, baseline in matching(alone, baselines, ("dataset", "fraction")):
        if _is_tagger(alone[index]) != _is_tagger(baselines[baseline]):
            fitting[index].append(baseline)

    def likeness(one: int, other: int) -> tuple[int, bool, int]:
        ours, theirs = settings[one], settings[other]
        # Cells of two methods do not share a setting by both lacking it.
        compared = names if ours.get("method") == theirs.get("method") else ours
        same = sum(ours.get(name) == theirs.get(name) for name in compared)
        return same, ("untuned" in cells[one]) == ("untuned" in cells[other]), other

    choices = {}
    for index, candidates in sorted(fitting.items()):
        best, *others = sorted((likeness(index, other) for other in candidates), reverse=True)
        reason = "only"
        if others:
            reason = "alike" if best[0] > others[0][0] else "search" if best[1] > others[0][1] else "last"
        choices[index] = Choice(best[2], tuple(sorted(candidates)), reason)
    return choices


def _is_tagger(cell: Values) -> bool:
    return bool(getattr(METHODS.built_in.get(cell.get("method", "")), "tags_tokens", False))


def choice_notes(cells: Sequence[Mapping[str, Any]], choices: Mapping[int, Choice]) -> list[str]:
    """Says which baseline was taken and why, for those of `choices` that had several to take from."""
    if not (choices := {index: choice for index, choice in choices.items() if choice.reason != "only"}):
        return []
    settings = _before_search(cells)
    groups = {choice.candidates for choice in choices.values()}
    differing = {name for group in groups for name in varying([settings[index] for index in group])}
    names, labelled = [name for name in setting_names(settings) if name in differing], varying(settings)
    partly_tuned = len({"untuned" in cells[index] for group in groups for index in group}) > 1

    def name_of(index: int, shown_settings: Sequence[str]) -> str:
        tuning = " (tuned)" if "untuned" in cells[index] else " (not tuned)"
        return label(settings[index], shown_settings) + tuning * partly_tuned

    def baseline_name(index: int) -> str:
        # A setting that is null is left out of a label, and may be all that tells this baseline from the others.
        unset = [f"{name}=null" for name in names if DEFAULTS.get(name, 0) is None and name not in settings[index]]
        return " ".join([name_of(index, names), *unset])

    own, rest = [], defaultdict(list)
    for index, choice in choices.items():
        if choice.reason == "alike" and names and key(settings[index], names) == key(settings[choice.baseline], names):
            own.append(index)
        else:
            rest[baseline_name(choice.baseline), choice.reason].append(name_of(index, labelled))
    candidates = (baseline_name(index) for group in sorted(groups) for index in group)
    backbones = [{settings[index].get("backbone") for index in group} for group in groups]
    backbone = ", backbone" * all(len(found) == 1 and None not in found for found in backbones)
    notes = [f"Several baselines have the same dataset{backbone} and fraction: {_listed(candidates)}."]
    if own:
        notes.append(f"A cell is compared with the one that has its own {' and '.join(names)}.")
    reasons = {
        "alike": "the two share the most settings",
        "search": "several are equally alike, and both of these are tuned or neither is",
        "last": "several are equally alike, and this is the last of them in the sweep",
    }
    for (name, reason), labels in list(rest.items())[:_NAMED]:
        which = labels[0] if len(labels) == 1 else f"each of {_listed(labels)}"
        notes.append(f"The baseline of {which} is {name}, because {reasons[reason]}.")
    if len(rest) > _NAMED:
        notes.append("The other cells follow the same rule, and the table of differences names each one's baseline.")
    if names and rest:
        notes.append(f"To choose yourself, give baseline one value of {' and '.join(names)}.")
    return notes


def _before_search(cells: Sequence[Mapping[str, Any]]) -> list[Values]:
    return [cell.get("untuned", cell["settings"]) for cell in cells]


def _listed(labels: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(labels))
    return "; ".join(distinct[:_NAMED]) + f" and {len(distinct) - _NAMED} more" * (len(distinct) > _NAMED)
