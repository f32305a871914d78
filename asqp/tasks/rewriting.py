"""Rewriting sentences with a teacher that needs no file and no key. Any node can do it, and it is done once."""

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
from asqp.tasks.task import Reporter, Task, TaskContext

REWRITES = "rewrites"


class RewritingTask(Task, frozen=True):
    activity = "rewriting"

    rows: list[dict[str, Any]]
    mode: str
    teacher: str
    tau: int
    gate: str
    #: The source and the identity of the model that judges fluency.
    fluency: tuple[str, str] | None

    def run(self, context: TaskContext, reporter: Reporter) -> None:
        judge = self.fluency and Located(context.source(self.fluency[0]), self.fluency[1])
        perplexity = Perplexity(judge, context.workdir) if judge else None
        self.rewriting(context.store, Gate(self.gate, perplexity))

    def rewriting(self, store: Store, gate: Gate) -> Rewriting:
        """The stored result, which is made now if it is missing."""
        examples = list(map(Example.from_json, self.rows))
        if (stored := store.document(REWRITES, self.key)) is not None:
            return _from_json(stored, examples)
        outcome = rewrite_all(examples, self.mode, load_teacher(self.teacher, gate=self.gate), self.tau, gate)
        store.add_document(REWRITES, self.key, _to_json(outcome))
        return outcome

    @property
    def log(self) -> str:
        return "rewrites.log"

    @property
    def sentences(self) -> int:
        return len(self.rows)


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
