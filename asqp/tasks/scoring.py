"""Scoring the 24 orders of some sentences, for DLO and ILO."""

from typing import Any

from asqp.data.quads import Example
from asqp.methods.generate import model_cache
from asqp.store.store import example_key
from asqp.tasks.task import Reporter, Task, TaskContext


class ScoringTask(Task, frozen=True):
    activity = "scoring orders"

    #: What the scores are stored under, and the model's hub name or folder.
    scorer_key: str
    scorer: str
    rows: list[dict[str, Any]]

    def run(self, context: TaskContext, reporter: Reporter) -> None:
        import torch

        from asqp.model.entropy import score_orders

        torch.set_num_threads(context.threads)
        scorer = context.source(self.scorer)
        backbone = model_cache().backbone(scorer, None, context.device(), frozen=False, engine=self.engine)
        scores = {
            example_key(example): score_orders(backbone, example) for example in map(Example.from_json, self.rows)
        }
        context.store.add_order_scores(self.scorer_key, scores)

    @property
    def log(self) -> str:
        return "orders.log"

    @property
    def sentences(self) -> int:
        return len(self.rows)
