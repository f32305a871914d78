"""Sums over runs count the training and the evaluations that they share once."""

import json

import pytest
from simulated import write_log

from asqp.config.settings import Settings
from asqp.report.build import load_results
from asqp.report.layout import where
from asqp.report.savings import pruning_table

COSTS = ("train_examples", "train_seconds", "eval_seconds")
#: Settings, training key, run's key, and the seconds of its evaluations: at a rung, and at the end unless it is pruned.
RUNS = [
    ({"beams": 2}, "t", "b-x", [3.0]),
    ({}, "t", "a-x", [1.0, 10.0]),
    ({"attack": "none"}, "t", "a-y", [1.0, 20.0]),
    ({"attack": "bundled"}, "t", "a-z", [1.0]),
    ({"gradient_checkpointing": True}, "t", "a-x", [1.0, 10.0]),
    ({"lr": 1e-6}, "u", "c-x", [5.0]),
    ({"lr": 1e-6, "attack": "none"}, "u", "c-y", [5.0]),
]


def logged(folder, with_curve):
    cells, ours = [], {"sweep": "s", "asqp_format": 1, "logged_at": 0.0}
    for index, (values, training, key, seconds) in enumerate(RUNS):
        share = len(seconds) / 2
        status, curve = "finished" if share == 1 else "pruned", list(enumerate(seconds, 1))
        summary = {"status": status, "share": share, "updates": 2, "dev_curve": json.dumps([(n, 0) for n, _ in curve])}
        summary |= {"train_examples": int(40 * share), "train_seconds": 100 * share, "eval_seconds": sum(seconds)}
        summary |= {"eval_curve": json.dumps(curve)} if with_curve else {}
        write_log(folder, f"run{index}", ours | {"asqp_log": "run", "key": key, "training_key": training}, summary)
        cells.append(
            {
                "settings": Settings(**values).effective(),
                "baseline": False,
                "runs": [{"seed": 1, "key": key, "status": status}],
                "decisions": [{"rung": 0.5, "kept": share == 1}],
            }
        )
    content = {"name": "s", "profile": "full", "stand_ins": {}, "cells": cells}
    (write_log(folder, "plan", ours | {"asqp_log": "sweep"}, {}) / "sweep.json").write_text(json.dumps(content))
    return load_results(folder)


def test_a_shared_cost_is_divided_among_its_rows(tmp_path):
    results = logged(tmp_path, with_curve=True)
    assert results.runs["train_examples"].to_list() == [5, 10, 10, 5, 10, 10, 10]
    assert results.runs["train_seconds"].to_list() == [12.5, 25, 25, 12.5, 25, 25, 25]
    assert results.runs["eval_seconds"].to_list() == [3, 5.25, 20.25, 0.25, 5.25, 2.5, 2.5]
    assert pruning_table(results).frame.select("seconds_spent", "seconds_saved").sum().row(0) == (150, 50)


def test_some_of_the_cells_have_the_sums_of_their_own_work(tmp_path):
    results = logged(tmp_path, with_curve=True)
    assert where(results, ["attack=none"]).runs.select(COSTS).rows() == [(40, 100, 21), (20, 50, 5)]
    assert where(results, ["beams=2"]).runs.select(COSTS).rows() == [(20, 50, 3)]


def test_an_older_log_repeats_only_the_rungs_that_finished_runs_share(tmp_path):
    runs = logged(tmp_path, with_curve=False).runs
    assert runs["eval_seconds"].to_list() == [3, 11, 21, 0, 0, 5, 0]
    assert runs.select("train_examples", "train_seconds").sum().row(0) == (60, 150)


def test_the_sums_of_a_real_sweep_are_those_of_the_store(launcher):
    launcher("axes: {attack: [none, rules], beams: [1, 2]}\nprune: {rungs: [0.5], keep: 1}")
    rows = load_results(launcher.workdir).runs.rows(named=True)
    stored = {
        (row["key"] if share == 1 else row["key"].partition("-")[0], share): found
        for row in rows
        for share, found in launcher.store.measurements(row["key"]).items()
    }
    last = stored[rows[0]["key"], 1]
    assert len(stored) == 4 + 2 and [sum(row[name] for row in rows) for name in COSTS] == pytest.approx(
        [12 * 4, last["train_seconds"], sum(found["eval_seconds"] for found in stored.values())]
    )
