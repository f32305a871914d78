"""Rewrites by the teachers that come with the package. Any node can write them, and they are written once."""

from collections import Counter
from dataclasses import asdict
from typing import Any

from asqp.data.quads import Example
from asqp.model.locate import Located
from asqp.rewrite.augment import Rejection, Rewrite, Rewriting, rewrite_all
from asqp.rewrite.gate import Gate
from asqp.rewrite.perplexity import Perplexity
from asqp.rewrite.teachers import load_teacher
from asqp.store.store import Store
from asqp.tasks.task import TaskContext, Writing

REWRITES = "rewrites"


def run_writing(writing: Writing, place: TaskContext) -> None:
    perplexity = Perplexity(Located(*writing.fluency), place.workdir) if writing.fluency else None
    rewriting_for(writing, Store(place.workdir), Gate(writing.gate, perplexity))


def rewriting_for(writing: Writing, store: Store, gate: Gate) -> Rewriting:
    examples = list(map(Example.from_json, writing.rows))
    if (stored := store.document(REWRITES, writing.key)) is not None:
        return _from_json(stored, examples)
    teacher = load_teacher(writing.teacher, gate=writing.gate)
    outcome = rewrite_all(examples, writing.mode, teacher, writing.tau, gate)
    store.add_document(REWRITES, writing.key, _to_json(outcome))
    return outcome


def _to_json(outcome: Rewriting) -> dict[str, Any]:
    return {
        "accepted": [rewrite.to_json() for rewrite in outcome.accepted],
        "rejections": list(map(asdict, outcome.rejections)),
        "missing": outcome.missing,
    }


def _from_json(stored: dict[str, Any], examples: list[Example]) -> Rewriting:
    accepted = [
        Rewrite(Example.from_json(row), examples[row["source_index"]], row["kind"], row["source_index"])
        for row in stored["accepted"]
    ]
    rejections = [Rejection(**row) for row in stored["rejections"]]
    rejected = Counter(rejection.reason for rejection in rejections)
    covered = len({rewrite.source_index for rewrite in accepted})
    return Rewriting(accepted, rejected, covered, rejections, Counter(stored["missing"]))
