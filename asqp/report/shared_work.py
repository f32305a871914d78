"""Counting once the training and the evaluations that several runs share, so that sums over runs are right."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import polars as pl

from asqp.tracking.read import UNREADABLE, Log

_COSTS = ("train_examples", "train_seconds", "eval_seconds")


def counted_once(runs: pl.DataFrame, logs: Mapping[str, Log]) -> pl.DataFrame:
    """`runs` with each shared cost on one row, and 0 for it on the others. `logs` are by key.

    A training stands on the first of the runs that took it furthest.
    """
    costs = {name: runs[name].to_list() for name in _COSTS}
    trainings: dict[str, list[tuple[int, Log]]] = defaultdict(list)
    for row, key in enumerate(runs["key"]):
        if log := logs.get(key):
            trainings[log.config.get("training_key", key)].append((row, log))
    for sharing in trainings.values():
        sharing.sort(key=lambda run: -run[1].summary.get("share", 1))
        for rank, (row, log) in enumerate(sharing):
            for name in ("train_examples", "train_seconds"):
                costs[name][row] = 0 if rank and name in log.summary else log.summary.get(name)
        for row, seconds in _eval_seconds(sharing):
            costs["eval_seconds"][row] = seconds
    return runs.with_columns(pl.Series(name, values, runs.schema[name], strict=False) for name, values in costs.items())


def _eval_seconds(sharing: Sequence[tuple[int, Log]]) -> Iterator[tuple[int, float | None]]:
    """The seconds of each row's evaluations that no row before it has counted.

    Runs whose keys begin alike share the evaluations at their rungs, and runs with one key share all. A log before
    asqp 0.5 has only their sum, so it comes first, and counts either wholly or not at all.
    """
    counted: set[tuple[str, int]] = set()
    for row, log in sorted(sharing, key=lambda run: "eval_curve" in run[1].summary):
        total = log.summary.get("eval_seconds")
        if total is not None and len(sharing) > 1 and (evaluations := _evaluations(log)):
            if counted.issuperset(evaluations):
                total = 0.0
            elif "eval_curve" in log.summary:
                timed = zip(evaluations, json.loads(log.summary["eval_curve"]), strict=True)
                total = sum(seconds for evaluation, (_, seconds) in timed if evaluation not in counted)
            counted.update(evaluations)
        yield row, total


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
