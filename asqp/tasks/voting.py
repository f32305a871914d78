"""Scoring an ensemble, from what its members have answered."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from asqp.data.quads import Answer, Example
from asqp.metrics.f1 import Counts, count, count_as_published, total
from asqp.metrics.votes import ensemble_answer
from asqp.store.store import Store
from asqp.tasks.measurements import ScoredRun, keep, scored
from asqp.tasks.questions import MemberAnswers, Question, member_cost, stored_answers, summed_costs
from asqp.tasks.task import Reporter, Task, TaskContext

#: For each split, one for each member.
Questions = dict[str, list[Question]]


class VotingTask(Task, frozen=True):
    """Its key stands where a training's does, and has no weights."""

    activity = "voting"

    evaluations: dict[str, ScoredRun]
    #: By each run's key and each share of training, up to the one where the task stops.
    questions: dict[str, dict[float, Questions]]
    stop: float
    categories: list[str]
    repeat: bool = False

    def run(self, context: TaskContext, reporter: Reporter) -> None:
        store = context.store
        store.refresh(*self.evaluations)
        for key, run in self.evaluations.items():
            measured = {} if self.repeat else store.measurements(key)
            for share, questions in sorted(self.questions[key].items()):
                # A member passes over a rung that nothing hangs on, if it has its final weights.
                is_passed_over = share < self.stop and not all(each.is_answered(store) for each in questions["dev"])
                if share not in measured and not is_passed_over:
                    keep(store, key, share, *self._measure(store, run, share, questions), self.repeat)

    def _measure(
        self, store: Store, run: ScoredRun, share: float, questions: Questions
    ) -> tuple[list[dict[str, Any]], dict[str, Any]]:
        """Curves, updates and the like are the first member's, and costs are sums."""
        found = {split: [stored_answers(store, each) for each in its] for split, its in questions.items()}
        above = (run.model_extra or {})["ensemble_share"]
        answers = {
            split: [ensemble_answer(votes, above) for votes in zip(*(each.answers for each in members), strict=True)]
            for split, members in found.items()
        }
        predictions, entries = scored(store, run, share, answers, self.categories, _as_published)
        figures = [member.figures for member in found["dev"]]
        members = [
            member_cost(question, own) | {"orders": own.get("orders")} | scores
            for question, own, scores in zip(questions["dev"], figures, _own_scores(store, run, found), strict=True)
        ]
        entries |= {
            "eval_seconds": sum(member.figures["eval_seconds"] for its in found.values() for member in its),
            "peak_memory": max(own["peak_memory"] for own in figures),
            "members": json.dumps(members),
        }
        return predictions, figures[0] | summed_costs(figures) | entries


def _own_scores(store: Store, run: ScoredRun, found: Mapping[str, Sequence[MemberAnswers]]) -> list[dict[str, float]]:
    """What each member scores alone."""
    scores: list[dict[str, float]] = [{} for _ in found["dev"]]
    for split in sorted(found.keys() & {"dev", "test"}):
        gold = [Example.from_json(row).quads for row in store.rows(run.splits[split])]
        for own, member in zip(scores, found[split], strict=True):
            own[f"{split}_f1"] = total(map(count, gold, (answer.quads for answer in member.answers))).f1
    return scores


def _as_published(example: Example, answer: Answer) -> Counts:
    return count_as_published(example.quads, answer.quads)
