"""`asqp compare`: the test of the difference between any two cells with the same test set."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from asqp.config.naming import label, varying
from asqp.errors import InputError
from asqp.plan.axes import shown
from asqp.plan.conditions import meeting
from asqp.report.comparisons import NAMES, interval, p_value
from asqp.report.results import Results
from asqp.report.statistics import LEVEL, Seeds, difference
from asqp.report.table import number

#: Conditions that say where a cell is, and not which.
_PLACES = ("source", "sweep")


class Side(NamedTuple):
    option: str
    results: Results
    cell: int

    @property
    def settings(self) -> dict[str, Any]:
        return self.results.settings[self.cell]

    @property
    def name(self) -> str:
        return self.results.labels.get(self.cell) or label(self.settings, varying(self.results.settings))


def side_of(option: str, conditions: Sequence[str], load: Callable[[str | None, str | None], Results]) -> Side:
    """`load` takes the `source=` and the `sweep=` among the conditions, or `None` for each that is not."""
    given = {name.strip(): value for name, _, value in (condition.partition("=") for condition in conditions)}
    results = load(*map(given.get, _PLACES))
    rest = [condition for condition in conditions if condition.partition("=")[0].strip() not in _PLACES]
    first, *others = meeting(results.selectable, rest, option)
    if others:
        settings = [results.settings[cell] for cell in (first, *others)]
        axis = results.only([first, *others]).axes[0]
        values = ", ".join(dict.fromkeys(shown(cell.get(axis)) for cell in settings))
        raise InputError(
            f"{option}: {len(settings)} cells of {results.sweep['name']} meet this, and it must be one. They differ in "
            f"{', '.join(varying(settings))}. Add {option} {axis}=VALUE, with one of {values}."
        )
    return Side(option, results, first)


def compare(a: Side, b: Side, score: str, note: Callable[[str], None]) -> dict[str, Any]:
    """A minus B. Runs pair up by their seeds or, where the cells share fewer than two, in their order."""
    _check_alike(a, b, score)
    ours, theirs = (_scores(side, score, a.settings["dataset"]) for side in (a, b))
    if len(ours.keys() & theirs.keys()) < min(2, len(ours), len(theirs)):
        note("The cells have different seeds, so their runs are paired in order.")
        ours, theirs = (dict(enumerate(cell.values())) for cell in (ours, theirs))
    found, seeds = difference([(ours, theirs)]), ours.keys() & theirs.keys()
    assert found
    if len(seeds) < max(len(ours), len(theirs)):
        note(
            f"Only {len(seeds)} of the {max(len(ours), len(theirs))} seeds have a partner, and the others are left out."
        )
    sides = {
        side.option.strip("-"): {"name": side.name, "sweep": side.results.sweep["name"], "settings": side.settings}
        | {"mean": sum(scores[seed].value for seed in seeds) / len(seeds)}
        for side, scores in ((a, ours), (b, theirs))
    }
    test = {"difference": found.mean, "low": found.low, "high": found.high, "p": found.p}
    return test | {"score": score, "paired_seeds": found.seeds} | sides


def in_words(found: dict[str, Any]) -> list[str]:
    lines = [
        f"{side.upper()}: {NAMES[found['score']]} {number(own['mean'])}, {own['name']} of {own['sweep']}"
        for side, own in ((side, found[side]) for side in "ab")
    ]
    size = f"A minus B: {number(found['difference'], '+.2f')} points"
    if found["p"] is None:
        why = "With one seed" if found["paired_seeds"] == 1 else "Without each sentence's counts"
        return [*lines, f"{size}. {why}, no interval can be given, so this may be noise."]
    verdict = "beyond" if found["p"] < LEVEL else "within"
    return [
        *lines,
        f"{size}, which is {verdict} noise: 95% interval {interval(found)}, p {p_value(found['p'])}.",
        f"Paired seeds: {found['paired_seeds']}. The test is not corrected for any other that you make.",
    ]


def _scores(side: Side, score: str, test_set: str) -> Seeds:
    own = side.results.only([side.cell])
    if not (scores := own.scores_on(test_set)[score].get(side.cell)):
        statuses = set(own.runs["status"])
        remedy = "Launch its sweep with --no-prune." if "pruned" in statuses else "Run its sweep to the end."
        remedy = "Compare the test F1." if "finished" in statuses and score != "test_f1" else remedy
        raise InputError(f"{side.option}: {side.name} has no finished run with a {NAMES[score]}. {remedy}")
    return scores


def _check_alike(a: Side, b: Side, score: str) -> None:
    if _test_set(a) != _test_set(b):
        ours, theirs = (
            side.settings["dataset"]
            + f" in {side.results.sweep.get('folds')} folds" * ("folds" in side.results.sweep)
            + f" with eval_limit {side.settings.get('eval_limit')}" * bool(side.settings.get("eval_limit"))
            for side in (a, b)
        )
        raise InputError(
            f"--b: its test set ({theirs}) is not that of --a ({ours}), so the two cannot be compared. Choose cells "
            "with the same sentences and labels in the same order, and the same split, folds and eval_limit."
        )
    if score != "test_f1" and any(
        a.settings.get(name) != b.settings.get(name) for name in ("attack", "gate", "fluency")
    ):
        raise InputError("--b: its attack is not that of --a. Choose cells with the same one, or compare the test F1.")


def _test_set(side: Side) -> object:
    """Its content counts, and not its name."""
    settings, logged = side.settings, side.results.sweep.get("data", ())
    splits = [split for split in logged if (split["dataset"], split["split"]) == (settings["dataset"], "test")]
    sizes = [
        (split["digest"], min(split["sentences"], settings.get("eval_limit") or split["sentences"])) for split in splits
    ]
    return sizes or (settings["dataset"], settings.get("eval_limit"))
