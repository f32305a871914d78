"""The preparation of 0.4.0, which gave jobs and not tasks."""

from collections.abc import Iterable

from asqp.compat.jobs import Evaluation, Job, Scoring
from asqp.plan import preparation
from asqp.plan.plan import Run, Segment
from asqp.tasks.evaluation import EvaluationTask
from asqp.tasks.scoring import ScoringTask


class Preparation(preparation.Preparation):
    def job(self, segment: Segment) -> Job:
        task = self.task(segment)
        assert isinstance(task, EvaluationTask)  # 0.4.0 had no ensembles
        scorer_key, scorer = self._scorer(task.settings)  # a job has them even if it scores no orders
        evaluations = {
            run.key: Evaluation(views=run.cell.settings.voters, **task.evaluations[run.key].model_dump())
            for run in segment.runs
        }
        changes = {"training_key": task.key, "scorer_key": scorer_key, "scorer": scorer, "evaluations": evaluations}
        return Job.model_validate(dict(task) | changes)

    def scorings(self, runs: Iterable[Run], slots: int = 1) -> list[Scoring]:  # type: ignore[override]
        tasks = super().scorings(runs, slots)
        return [Scoring(key=task.scorer_key, scorer=task.scorer, rows=task.rows) for task in tasks]

    def _needs(self, run: Run, slots: int) -> list[ScoringTask]:
        """The program runs the scorings itself, and a job scores what it still lacks."""
        return []
