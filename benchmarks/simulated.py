"""Made-up runs with a known truth, and their W&B files. Benchmarks and tests use them in place of training."""

import json
import struct
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from wandb.proto import wandb_internal_pb2

from asqp.config.settings import Settings
from asqp.data.quads import Quad
from asqp.digests import digest
from asqp.metrics.errors import ERRORS
from asqp.metrics.f1 import Counts
from asqp.metrics.subtasks import SUBTASKS, TERMS
from asqp.targets.orders import ORDERS, is_strategy

Record = wandb_internal_pb2.Record  # type: ignore[attr-defined]
PROBES = ("contrastive", "inversion", "embedding")


class Sentences:
    """A test set. The chance of finding a quad is logistic in the sum of all that bears on it."""

    def __init__(self, random: np.random.Generator, size: int) -> None:
        self.random = random
        self.gold = random.choice([1, 2, 3], size, p=[0.65, 0.25, 0.1])
        self.ease = random.normal(0, 2.5, size)

    def cell(self, skill: ArrayLike, seeds: int, by_seed: float = 0.06, by_sentence: float = 0.7) -> NDArray[np.int64]:
        """(seeds, 3, sentences): hits, predicted and gold quads.

        `by_seed` is how much whole runs differ. `by_sentence` is how much a cell happens to suit each sentence.
        """
        size = len(self.gold)
        logit = (
            self.ease
            + np.asarray(skill)
            + self.random.normal(0, by_sentence, size)
            + self.random.normal(0, by_seed, (seeds, 1))
        )
        hits = self.random.binomial(self.gold, 1 / (1 + np.exp(-logit)))
        wrong = self.random.binomial(self.gold - hits, 0.9) + self.random.poisson(0.08, hits.shape)
        return np.stack([hits, hits + wrong, np.broadcast_to(self.gold, hits.shape)], axis=1)


def f1(counts: NDArray[np.int64]) -> float:
    return Counts(*counts.sum(axis=1).tolist()).f1


def grid(base: Mapping[str, Any], **axes: Sequence[Any]) -> list[dict[str, Any]]:
    cells = (
        Settings(**{**base, **dict(zip(axes, values, strict=True))}).effective() for values in product(*axes.values())
    )
    return list({digest(cell): cell for cell in cells}.values())


def write_sweep(
    folder: Path,
    cells: Sequence[dict[str, Any]],
    skill: Callable[[dict[str, Any]], float],
    baseline: Mapping[str, Any],
    pruned: Callable[[dict[str, Any]], bool] = lambda _: False,
    seeds: int = 5,
    sentences: int = 537,
    steps: int = 100,
    table: Path | None = None,
) -> None:
    """The logs of a sweep named `made-up`. `table` is a file of predictions that every finished run links to."""
    random, planned = np.random.default_rng(0), []
    test_sets = {name: Sentences(random, sentences) for name in dict.fromkeys(cell["dataset"] for cell in cells)}
    for index, cell in enumerate(cells):
        data, status = test_sets[cell["dataset"]], "pruned" if pruned(cell) else "finished"
        test, adv = data.cell(skill(cell), seeds), data.cell(skill(cell) - 0.3, seeds) * 2
        runs = [{"seed": seed, "key": f"key-{index}-{seed}", "status": status} for seed in range(seeds)]
        for seed, run in enumerate(runs):
            summary = _summary(cell, status, test[seed], adv[seed], steps)
            config = cell | {"seed": seed, "key": run["key"], "training_key": run["key"]}
            home = write_log(folder, digest(run["key"])[:12], _ours("run", config), summary, steps)
            if table and status == "finished":
                (home / "predictions.table.json").hardlink_to(table)
        decisions = [{"rung": 0.5, "score": 0, "kept": status != "pruned", "reason": "rank"}]
        planned.append(
            {"settings": cell, "baseline": baseline.items() <= cell.items(), "runs": runs, "decisions": decisions}
        )
    entropies = [
        {"dataset": dataset, "scorer": backbone, "mean": {order: 4 + n / 50 for n, order in enumerate(ORDERS)}}
        for dataset, backbone in dict.fromkeys((cell["dataset"], cell["backbone"]) for cell in cells)
    ]
    content = {"name": "made-up", "profile": "full", "stand_ins": {}, "cells": planned, "entropies": entropies}
    (write_log(folder, "plan", _ours("sweep", {}), {}) / "sweep.json").write_text(json.dumps(content))


def _ours(kind: str, config: dict[str, Any]) -> dict[str, Any]:
    return config | {"sweep": "made-up", "asqp_log": kind, "asqp_format": 1, "logged_at": float(kind == "sweep")}


def _summary(
    cell: dict[str, Any], status: str, test: NDArray[np.int64], adv: NDArray[np.int64], steps: int
) -> dict[str, Any]:
    score, share = f1(test), 0.5 if status == "pruned" else 1.0
    curve = [(round(steps * at), score * at**0.3) for at in (0.25, 0.5, 1) if at <= share]
    summary = {"status": status, "share": share, "updates": steps, "train_seconds": 600 * share}
    summary |= {"step": steps * share, "dev_f1": curve[-1][1], "dev_curve": json.dumps(curve)}
    if status == "pruned":
        return summary
    counts, attacked = Counts(*test.sum(axis=1).tolist()), f1(adv)
    quads = [Quad("soup", "food quality", "thin", "negative")._asdict()]
    example = {"probe": PROBES[0], "source": "Thin soup .", "sentence": "It is the soup that is thin ."}
    diagnosis = {
        "probes": {p: {"rewrites": 9, "standard_f1": score, "adv_f1": attacked + n} for n, p in enumerate(PROBES, -1)},
        "right_before": 9,
        "broken": 3,
        "errors": {kind: {"before": 1, "after": 2} for kind in ERRORS},
        "examples": [{"error": kind, "gold": quads, "predicted": quads} | example for kind in ERRORS],
    }
    chosen = ORDERS[: cell["top_k"]] if is_strategy(cell["order"]) else [cell["order"]]
    return (
        summary
        | {"test_precision": counts.precision, "test_recall": counts.recall, "adv_f1": attacked, "adv_coverage": 100}
        | dict.fromkeys(("test_f1", "test_f1_published", "standard_f1"), score)
        | {f"test_f1_{name}": 50 + score / 3 + 4 * n for n, name in enumerate(Quad._fields)}
        | {"gap": score - attacked, "orders": dict.fromkeys(chosen, 100), "diagnosis": json.dumps(diagnosis)}
        | {"sentence_counts": json.dumps([*test.tolist(), *adv.tolist(), [2] * test.shape[1]], separators=(",", ":"))}
        | {"test_counts": json.dumps(dict.fromkeys((*SUBTASKS, *TERMS), counts))}
        | {"predictions": {"path": "predictions.table.json"}}
    )


def write_log(folder: Path, name: str, config: Mapping[str, Any], summary: Mapping[str, Any], steps: int = 0) -> Path:
    """A closed offline run, with the three records that wandb writes for each step. Returns its folder of files."""

    def items(values: Mapping[str, Any]) -> list[dict[str, Any]]:
        return [{"nested_key": [key], "value_json": json.dumps(value)} for key, value in values.items()]

    records = [Record(run={"run_id": name, "config": {"update": items(config)}})]
    clock = Record(summary={"update": items({"_wandb": {"runtime": 0}, "_runtime": 0})})
    for step in range(steps):
        row = items({"step": step, "loss": 1 / (step + 1), "_timestamp": 1.8e9, "_runtime": 0.01, "_step": step})
        records += [clock, Record(summary={"update": row}), Record(history={"item": row})]
    records += [Record(summary={"update": items(summary)}), Record(exit={})]
    (files := folder / f"offline-run-{name}" / "files").mkdir(parents=True)
    (files.parent / f"run-{name}.wandb").write_bytes(_framed(record.SerializeToString() for record in records))
    return files


def _framed(records: Iterable[bytes]) -> bytes:
    """The format that `asqp.tracking.records` describes."""
    data, block = bytearray(b":W&B\xe1\xbe\x00"), 32 * 1024
    for rest in records:
        first = True
        while rest:
            if (room := block - len(data) % block) < 7:
                data += bytes(room)
                room = block
            part, rest = rest[: room - 7], rest[room - 7 :]
            kind = (2 if rest else 1) if first else (3 if rest else 4)
            data += struct.pack("<IHB", zlib.crc32(bytes([kind]) + part), len(part), kind) + part
            first = False
    return bytes(data)
