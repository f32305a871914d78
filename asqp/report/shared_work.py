"""Counting once the training and the evaluations that several runs share, so that sums over runs are right."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

import polars as pl

from asqp.tracking.read import UNREADABLE, Log

_COSTS = ("train_examples", "train_seconds", "eval_seconds")


def counted_once(runs: pl.DataFrame, logs: Mapping[str, Log]) -> pl.DataFrame:
    """`runs` with each shared cost divided among the rows that share it. `logs` are by key."""
    costs = {name: runs[name].to_list() for name in _COSTS}
    trainings: dict[str, list[tuple[int, Log]]] = defaultdict(list)
    for row, key in enumerate(runs["key"]):
        if log := logs.get(key):
            trainings[log.config.get("training_key", key)].append((row, log))
    for sharing in trainings.values():
        sharing.sort(key=lambda run: -run[1].summary.get("share", 1))
        for name in ("train_examples", "train_seconds"):
            own = {row: log.summary[name] for row, log in sharing if name in log.summary}
            for row, part in _divided(own, whole=name == "train_examples").items():
                costs[name][row] = part
        for row, seconds in _eval_seconds(sharing):
            costs["eval_seconds"][row] = seconds
    return runs.with_columns(pl.Series(name, values, runs.schema[name], strict=False) for name, values in costs.items())


def _divided(own: dict[int, float], whole: bool) -> dict[int, float]:
    """The first row's cost, which is that of the whole training, divided by how much of it each row used."""
    if len(own) < 2 or not (total := sum(own.values())):
        return own
    first = next(iter(own))
    parts = {row: own[first] * cost // total if whole else own[first] * cost / total for row, cost in own.items()}
    return parts | {first: parts[first] + own[first] - sum(parts.values())} if whole else parts


def _eval_seconds(sharing: Sequence[tuple[int, Log]]) -> Iterator[tuple[int, float | None]]:
    """Each row's part of the seconds of its evaluations.

    Runs whose keys begin alike share the evaluations at their rungs, and runs with one key share all. A log before
    asqp 0.5 has only their sum, which counts either wholly or not at all.
    """
    counted: set[tuple[str, int]] = set()
    timed = {}
    for row, log in sharing:
        total = log.summary.get("eval_seconds")
        evaluations = _evaluations(log) if total is not None and len(sharing) > 1 else []
        if evaluations and "eval_curve" in log.summary:
            timed[row] = list(zip(evaluations, json.loads(log.summary["eval_curve"]), strict=True))
        else:
            yield row, 0.0 if evaluations and counted.issuperset(evaluations) else total
            counted.update(evaluations)
    users = Counter(evaluation for its in timed.values() for evaluation, _ in its)
    for row, its in timed.items():
        yield row, sum(seconds / users[evaluation] for evaluation, (_, seconds) in its if evaluation not in counted)


def _evaluations(log: Log) -> list[tuple[str, int]]:
    """For each of the run's evaluations, the key that it is stored under, and its step."""
    try:
        curve = json.loads(log.summary["eval_curve"]) if "eval_curve" in log.summary else log.dev_curve()
    except UNREADABLE:
        return []
    key = log.config["key"]
    evaluations = [(key.partition("-")[0], step) for step, _ in curve]
    if evaluations and log.summary["status"] == "finished":
        evaluations[-1] = key, evaluations[-1][1]
    return evaluations
