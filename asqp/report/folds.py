"""Cross-validation: the logs of one seed's folds as the log of one run, which has tested every sentence."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from statistics import fmean
from typing import Any

from asqp.data.quads import Quad
from asqp.metrics.f1 import Counts, total
from asqp.metrics.summary import FULL_COVERAGE
from asqp.report.summaries import summary_with
from asqp.tracking.read import Log

Summary = dict[str, Any]
_SUMMED = ("test_sentences", "test_unparsed", "dev_cut_off", "test_cut_off", "adv_cut_off")


@dataclass
class PooledLog(Log):
    parts: Sequence[Log] = ()

    def predictions(self) -> list[dict[str, Any]]:
        return [row | {"index": (n, row["index"])} for n, part in enumerate(self.parts) for row in part.predictions()]


def pooled_log(folds: Sequence[Log | None]) -> Log | None:
    """A seed has finished once all of its folds have. `None` stands for a run that is pending."""
    logs = list(filter(None, folds))
    by_status = {status: [log for log in logs if log.summary["status"] == status] for status in ("failed", "pruned")}
    if by_status["failed"]:
        return by_status["failed"][0]
    if len(logs) < len(folds):
        return None
    logs = by_status["pruned"] or logs
    summary = _training([log.summary for log in logs])
    if not by_status["pruned"]:
        summary |= _test([summary_with(log, "sentence_counts") for log in logs])
    return PooledLog(logs[0].folder, " ".join(log.id for log in logs), logs[0].config, summary, whole=True, parts=logs)


def _training(folds: Sequence[Summary]) -> Summary:
    """Dev F1 is the mean that pruning and the export go by."""
    first = folds[0]
    pooled: Summary = {name: first[name] for name in ("status", "share", "engine", "device") if name in first}
    pooled |= {name: fmean(fold[name] for fold in folds) for name in ("dev_f1",) if _all_have(folds, name)}
    for name in (name for name in ("updates", "train_sentences", "train_cut_off") if _all_have(folds, name)):
        pooled[name] = round(fmean(fold[name] for fold in folds))
    curves = [json.loads(fold.get("dev_curve", "[]")) for fold in folds]
    points = [list(map(fmean, zip(*stop, strict=True))) for stop in zip(*curves, strict=False)]
    pooled["dev_curve"] = json.dumps([(round(step), score) for step, score in points])
    return pooled | {"orders": dict(sum((Counter(dict(fold.get("orders", {}))) for fold in folds), Counter()))}


def _test(folds: Sequence[Summary]) -> Summary:
    pooled: Summary = {name: sum(fold[name] for fold in folds) for name in _SUMMED if _all_have(folds, name)}
    pooled["folds"] = list(folds)
    if not _all_have(folds, "sentence_counts"):
        return pooled
    # Another system's file may cover the attack in some folds only.
    columns = [list(chain(*parts)) for parts in zip(*_each(folds, "sentence_counts"), strict=False)]
    test = Counts(*map(sum, columns[:3]))
    pooled |= {"test_precision": test.precision, "test_recall": test.recall, "test_f1": test.f1}
    pooled["sentence_counts"] = json.dumps(columns)
    if len(columns) > 3:
        coverage, attacked = 100 * fmean(map(bool, columns[6])), Counts(*map(sum, columns[3:6])).f1
        sentences = zip(*columns[:3], columns[6], strict=True)
        standard = total(counts for *counts, rewrites in sentences if rewrites or coverage >= FULL_COVERAGE).f1
        pooled |= {"adv_f1": attacked, "adv_coverage": coverage, "standard_f1": standard, "gap": standard - attacked}
        pooled["diagnosis"] = json.dumps(_diagnosis(_each(folds, "diagnosis")))
    if _all_have(folds, "test_counts"):
        counts = _totals(_each(folds, "test_counts"))
        pooled |= {f"test_f1_{name}": counts[f"{name}_alone"].f1 for name in Quad._fields}
        pooled["test_counts"] = json.dumps(counts)
        pooled["test_f1_published"] = total(_each(folds, "test_published_counts")).f1
    if _all_have(folds, "transfer"):
        pooled["transfer"] = json.dumps([_transfer(its) for its in zip(*_each(folds, "transfer"), strict=True)])
    return pooled


def _diagnosis(folds: Sequence[Summary]) -> Summary:
    probes = {}
    for probe in sorted({probe for fold in folds for probe in fold["probes"]}):
        own = [fold for fold in folds if probe in fold["probes"]]
        standard, attacked = (total(fold["counts"][probe][side] for fold in own).f1 for side in (0, 1))
        rewrites = sum(fold["probes"][probe]["rewrites"] for fold in own)
        probes[probe] = {"rewrites": rewrites, "standard_f1": standard, "adv_f1": attacked}
    errors = {
        kind: {side: sum(fold["errors"][kind][side] for fold in folds) for side in sides}
        for kind, sides in folds[0]["errors"].items()
    }
    examples = [example for fold in folds for example in fold.get("examples", ())]
    sums = {name: sum(fold[name] for fold in folds) for name in ("right_before", "broken")}
    return sums | {"probes": probes, "errors": errors, "examples": examples}


def _transfer(folds: Sequence[Summary]) -> Summary:
    """Each fold's model has been tested on the same set."""
    counts = {name: total(fold[name] for fold in folds) for name in ("counts", "without_categories")}
    means = {
        name: fmean(fold[name] for fold in folds) for name in ("overlap", "in_dev", "sentences", "unknown_categories")
    }
    return counts | means


def _totals(folds: Sequence[Summary]) -> dict[str, Counts]:
    return {name: total(fold[name] for fold in folds) for name in folds[0] if _all_have(folds, name)}


def _all_have(folds: Sequence[Summary], name: str) -> bool:
    return all(name in fold for fold in folds)


def _each(folds: Sequence[Summary], name: str) -> list[Any]:
    return [json.loads(fold[name]) for fold in folds]
