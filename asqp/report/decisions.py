"""Why each cell was pruned or went on, for the report's page and the dashboard alike.

A sweep's W&B log and its status describe cells and decisions in the same form. Brackets and cut-offs are stored in
neither: they are worked out here, so that sweeps of earlier releases have them too.
"""

import math
from collections import defaultdict
from collections.abc import Container, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import polars as pl

from asqp.config.naming import label, varying
from asqp.config.settings import UNTRAINED
from asqp.config.spec import Prune
from asqp.plan.axes import key
from asqp.report.table import Table, number
from asqp.scheduling.pruners import reduction_factor
from asqp.scheduling.pruning import cut_off, dealt, share_by_rank

Entry = Mapping[str, Any]
#: Why a cell goes on, by the `reason` of its decision.
REASONS = {
    "rank": "by rank",
    "protected": "protected",
    "twin": "for its augmented twin",
    "unranked": "has no score here",
}
#: So many protected cells are named, and the rest are counted.
_NAMED = 12
_SCHEMA: dict[str, Any] = (
    dict.fromkeys(("stratum", "cell"), pl.String)
    | dict.fromkeys(("rung", "dev_f1", "cut_off"), pl.Float64)
    | {"kept": pl.Boolean, "reason": pl.String}
)


class Ruling(NamedTuple):
    """One decision, with what the cell was measured against."""

    stratum: str
    cell: str
    rung: float
    dev_f1: float | None
    #: `None` until all of the stratum's scores are there, and where all go on whatever they score.
    cut_off: float | None
    kept: bool
    reason: str


class Explanation(NamedTuple):
    #: Sentences by their topic. There are none for a sweep that prunes nothing.
    rule: dict[str, str]
    decisions: Table


def explain_pruning(sweep: Entry, chosen: Container[int] | None = None) -> Explanation:
    """`sweep` is a sweep's log or its status. With `chosen`, only strata that hold one of those cells are listed."""
    cells, prune = sweep["cells"], _prune(sweep)
    rule: dict[str, str] = {}
    rulings: list[Ruling] = []
    if prune.rungs:
        strata = named_strata(cells, prune.within)
        # Without a logged rule the share that is kept is unknown, and so is every cut-off.
        keep = prune.keep if "prune" in sweep else None
        names = [name for name in varying([cell["settings"] for cell in cells]) if name not in prune.within]
        for name, members in strata:
            if chosen is None or any(index in chosen for index in members):
                ranked = [cells[index] for index in members if cells[index]["settings"].get("method") not in UNTRAINED]
                rulings += _cell_rulings(name, ranked, names, prune, keep)
        rule = {
            "Rule": _rule(prune, keep),
            "Stratum": _stratum(prune, [len(members) for _, members in strata]),
            "Cut-off": "There is none, since the test also weighs how evenly a cell is behind."
            if prune.rule == "wilcoxon"
            else "It is the lowest dev F1 that goes on by rank, and each stratum has its own at each rung.",
            "Protected": _protected(cells),
        }
        if example := _example(rulings):
            rule["For example"] = example
    studies = sweep.get("searches", ())
    if any(trial["decisions"] for study in studies for trial in study["trials"]):
        rule["Trials"] = _trial_rule(studies[0])
        rulings = [ruling for study in studies for ruling in _trial_rulings(study)] + rulings
    return Explanation(rule, _table(sweep, rulings))


def named_strata(cells: Sequence[Entry], within: Sequence[str]) -> list[tuple[str, list[int]]]:
    """Each stratum's name, and the positions of its cells."""
    names = [name for name in within if len({cell["settings"].get(name) for cell in cells}) > 1]
    strata = defaultdict(list)
    for index, cell in enumerate(cells):
        strata[key(cell["settings"], names)].append(index)

    def named(values: tuple[Any, ...]) -> str:
        pairs = zip(names, values, strict=True)
        return " ".join(f"no {name}" if value is None else f"{name}={value}" for name, value in pairs)

    return [(named(values) or "all cells", members) for values, members in strata.items()]


def _prune(sweep: Entry) -> Prune:
    if logged := sweep.get("prune"):
        later = {name: logged[name] for name in ("rule", "p", "by") if name in logged}
        return Prune(tuple(logged["rungs"]), logged["keep"], (), tuple(logged["within"]), logged["bracket"], **later)
    rungs = sorted({decision["rung"] for cell in sweep["cells"] for decision in cell["decisions"]})
    return Prune(tuple(rungs), within=tuple(sweep.get("within", Prune.within)))


def _cell_rulings(
    stratum: str, cells: Sequence[Entry], names: Sequence[str], prune: Prune, keep: float | None
) -> Iterator[Ruling]:
    """`names` are the settings by which a cell is called."""
    brackets = [list(cells)] if keep is None else dealt(cells, prune.bracket, lambda cell: cell["settings"])
    for position, live in enumerate(brackets, 1):
        name = stratum + f", bracket {position} of {len(brackets)}" * (len(brackets) > 1)
        for rung in prune.rungs:
            decisions = [_decision(cell, rung) for cell in live]
            lowest = None if keep is None or prune.rule == "wilcoxon" else _cut_off(decisions, prune)
            yield from _ranked(
                [
                    Ruling(name, _name(cell, names), rung, d["score"], lowest, d["kept"], d["reason"])
                    for cell, d in zip(live, decisions, strict=True)
                    # A cell that is protected, or has no rival, has passed every rung before it begins.
                    if d and (d["score"] is not None or _has_ended(cell))
                ]
            )
            live = [cell for cell, d in zip(live, decisions, strict=True) if d is None or d["kept"]]


def _name(cell: Entry, names: Sequence[str]) -> str:
    """With its settings also where it has a label, since those are what a rule for pruning names."""
    return ": ".join(filter(None, [cell.get("name"), label(cell["settings"], names)]))


def _cut_off(decisions: Sequence[Entry | None], prune: Prune) -> float | None:
    """Of one bracket at one rung, once it has been ranked. `None` stands for a cell that is still undecided."""
    scored = [decision for decision in decisions if decision and decision["score"] is not None]
    was_ranked = any(decision["reason"] in ("rank", "unranked") for decision in filter(None, decisions))
    if not scored or share_by_rank(len(decisions), prune) >= 1 or not (was_ranked or len(scored) == len(decisions)):
        return None
    # After the ranking, a cell is undecided only if it is below the cut-off and its augmented twin may yet save it.
    scores = [decision["score"] for decision in scored] + [-math.inf] * decisions.count(None)
    return cut_off(scores, share_by_rank(len(scores), prune))


def _trial_rulings(study: Entry) -> Iterator[Ruling]:
    """Only a status says which wave a trial is in, so trials of a log have no cut-off."""
    trials, name = study["trials"], f"search: {study['label']}"
    for rung in sorted({decision["rung"] for trial in trials for decision in trial["decisions"]}):
        decided = [(trial, decision) for trial in trials if (decision := _decision(trial, rung))]
        for trial, d in decided:
            lowest = None
            if "keep" in study:
                rivals = [theirs["score"] for other, theirs in decided if other["wave"] <= trial["wave"]]
                lowest = cut_off(rivals, study["keep"])
            values = label(trial["params"], list(trial["params"]))
            yield Ruling(name, values, rung, d["score"], lowest, d["kept"], d["reason"])


def _decision(owner: Entry, rung: float) -> Entry | None:
    return next((decision for decision in owner["decisions"] if decision["rung"] == rung), None)


def _has_ended(cell: Entry) -> bool:
    return all(run["status"] not in ("pending", "running") for run in cell["runs"])


def _ranked(rulings: list[Ruling]) -> list[Ruling]:
    return sorted(rulings, key=lambda ruling: math.inf if ruling.dev_f1 is None else -ruling.dev_f1)


def _rule(prune: Prune, keep: float | None) -> str:
    of = "the updates of the stratum's shortest training" if prune.by == "updates" else "training"
    ranking = (
        f"At {_listed(list(map(_percent, prune.rungs)))} of {of} (the rung{'s' * (len(prune.rungs) > 1)}), the cells "
        "of each stratum are ranked by their mean dev F1 over the seeds."
    )
    if prune.rule == "wilcoxon" and keep != 1:
        return (
            f"{ranking} A cell is pruned if a signed-rank test over the dev sentences puts it behind the best, with p "
            f"below {prune.p:g}."
        )
    best = "best" if keep is None else f"best {_percent(keep)}, rounded up,"
    if prune.rule == "halving" and keep != 1:
        best = f"best 1 in {reduction_factor(prune.keep)}, rounded down but at least one,"
    return f"{ranking} The {best} go on with their ties, and the rest are pruned."


def _stratum(prune: Prune, sizes: Sequence[int]) -> str:
    if not prune.within:
        text = "All cells are in one stratum."
    elif len(sizes) == 1:
        text = f"It holds the cells with the same {_listed(prune.within)}. This sweep has one."
    else:
        text = (
            f"It holds the cells with the same {_listed(prune.within)}. This sweep has {len(sizes):,}. A cell "
            "competes only in its own, so one may be pruned with a higher score than another goes on with."
        )
    if max(sizes) > prune.bracket:
        text += f" A stratum of more than {prune.bracket} cells is dealt into brackets, which are ranked apart."
    return text


def _protected(cells: Sequence[Entry]) -> str:
    names = varying([cell["settings"] for cell in cells])
    protected = [
        f"{_name(cell, names)} ({'baseline' if cell['baseline'] else 'prune.never'})"
        for cell in cells
        if cell.get("protected", cell["baseline"]) and cell["settings"].get("method") not in UNTRAINED
    ]
    more = [f"and {len(protected) - _NAMED:,} more"] * (len(protected) > _NAMED)
    text = "No cell is protected."
    if protected:
        text = f"These cells are ranked too, and go on whatever their rank: {'; '.join(protected[:_NAMED] + more)}."
    if len({cell["settings"]["augment"] == "none" for cell in cells}) > 1:
        text += " An augmented cell that goes on takes its twin with it: the same cell with augment=none."
    return text


def _example(rulings: Sequence[Ruling]) -> str | None:
    """The widest case of a cell that was pruned with a higher score than another went on with."""
    cases = []
    for rung in dict.fromkeys(ruling.rung for ruling in rulings):
        scored = _ranked([ruling for ruling in rulings if ruling.rung == rung and ruling.dev_f1 is not None])
        pruned = next((ruling for ruling in scored if not ruling.kept), None)
        kept = next((ruling for ruling in reversed(scored) if ruling.kept), None)
        if pruned and kept and (lead := (pruned.dev_f1 or 0) - (kept.dev_f1 or 0)) > 0:
            cases.append((lead, pruned, kept))
    if not cases:
        return None
    _, pruned, kept = max(cases, key=lambda case: case[0])
    below = "" if pruned.cut_off is None else f", below the cut-off of {number(pruned.cut_off)}"
    return (
        f"At {_percent(pruned.rung)}, {pruned.cell} was pruned with {number(pruned.dev_f1)}{below} among "
        f"{pruned.stratum}. Among {kept.stratum}, {kept.cell} went on with {number(kept.dev_f1)} "
        f"({REASONS[kept.reason]})."
    )


def _trial_rule(study: Entry) -> str:
    best = f"best {_percent(study['keep'])}" if "keep" in study else "best"
    return (
        f"A search's trial goes on at a rung if it is among the {best} of its own wave and the earlier waves of its "
        "study. The first trial has the file's own values, and is protected."
    )


def _table(sweep: Entry, rulings: Sequence[Ruling]) -> Table:
    rows = [
        [
            *(ruling.stratum, ruling.cell, _percent(ruling.rung)),
            f"goes on, {REASONS[ruling.reason]}" if ruling.kept else "pruned",
            *map(number, (ruling.dev_f1, ruling.cut_off)),
        ]
        for ruling in rulings
    ]
    notes = ["Dev F1 at the rung, in percent, as the mean over the seeds."]
    if any(ruling.cut_off is None for ruling in rulings) and _prune(sweep).rule != "wilcoxon":
        notes.append("A cut-off is blank where it is not known, or where so few cells are left that all go on.")
    return Table(
        title=f"Pruning decisions: {sweep['name']}, profile {sweep['profile']}",
        header=["stratum", "cell", "rung", "outcome", "dev F1", "cut-off"],
        rows=rows,
        left=4,
        notes=notes if rows else ["No cell was ranked."],
        frame=pl.DataFrame(rulings, _SCHEMA, orient="row"),
    )


def _percent(share: float) -> str:
    return f"{100 * share:.4g}%"


def _listed(words: Sequence[str]) -> str:
    return " and ".join(filter(None, (", ".join(words[:-1]), words[-1])))
