"""What a sweep's ensembles and self-trained runs ask of their members."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from asqp.plan.plan import Run
from asqp.store.store import END
from asqp.tasks.measurements import ScoredRun
from asqp.tasks.questions import Question
from asqp.tasks.voting import Questions


class AskedQuestions:
    """All of them are known by the training that is asked, so that its first task answers for every cell."""

    def __init__(self) -> None:
        self._by_training: dict[str, dict[str, Question]] = defaultdict(dict)

    def of(self, training: str) -> tuple[Question, ...]:
        return tuple(self._by_training.get(training, {}).values())

    def for_vote(self, run: Run, scored: ScoredRun, shares: Iterable[float]) -> dict[float, Questions]:
        return {
            share: {split: list(self._ask(run, share, rows)) for split, rows in scored.splits_at(share).items()}
            for share in shares
        }

    def for_labels(self, run: Run, pool: str) -> tuple[Question, ...]:
        """Among several members, the share of the votes is the confidence."""
        return tuple(self._ask(run, END, pool, with_confidence=len(run.members) == 1))

    def _ask(self, run: Run, share: float, rows: str, with_confidence: bool = False) -> Sequence[Question]:
        own = {"share": share, "rows": rows, "decoding": run.cell.settings.decoding, "with_confidence": with_confidence}
        questions = [Question.model_validate(own | {"training": training}) for training in run.members]
        for question in questions:
            self._by_training[question.training].setdefault(question.key, question)
        return questions
