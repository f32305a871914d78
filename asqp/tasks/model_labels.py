"""The model-labelled sentences of a run. The store has them with their confidence, whatever threshold a cell sets."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from pydantic import BaseModel

from asqp.data.quads import MODEL_LABELLED
from asqp.labelling.labels import Labelled, labelled
from asqp.store.store import Store
from asqp.tasks.questions import Question, member_cost, stored_answers

LABELS = "labels"


class ModelLabels(NamedTuple):
    sentences: list[Labelled]
    #: Under `labeller: self`, what each labelling model's training took, and the seconds of the labelling.
    members: Sequence[dict[str, Any]] = ()
    seconds: float = 0.0

    def rows(self, least: float) -> list[dict[str, Any]]:
        """For training. As rewrites do, they have a `kind`, and so no say in DLO's choice of orders."""
        return [each.example.to_json() | {"kind": MODEL_LABELLED} for each in self.sentences if each.is_kept(least)]

    def save(self, store: Store, key: str) -> None:
        store.add_document(LABELS, key, self._asdict() | {"sentences": [each.to_json() for each in self.sentences]})


def stored_labels(store: Store, key: str) -> ModelLabels | None:
    if (stored := store.document(LABELS, key)) is None:
        return None
    return ModelLabels(list(map(Labelled.from_json, stored["sentences"])), stored["members"], stored["seconds"])


class Labelling(BaseModel, frozen=True):
    """Where a training's model labels come from."""

    key: str
    #: What the run's own models answered for the pool. Without any, the launcher has stored the labels.
    questions: tuple[Question, ...] = ()
    #: The cell's `ensemble_share`.
    above: float = 0.5

    def labels(self, store: Store, categories: Sequence[str]) -> ModelLabels:
        if stored := stored_labels(store, self.key):
            return stored
        if not self.questions:
            raise RuntimeError("the stored model labels are missing or damaged.")
        answers, figures = zip(*(stored_answers(store, question) for question in self.questions), strict=True)
        texts = [row["text"] for row in store.rows(self.questions[0].rows)]
        sentences = [labelled(text, its, categories, self.above) for text, *its in zip(texts, *answers, strict=True)]
        members = list(map(member_cost, self.questions, figures))
        found = ModelLabels(sentences, members, sum(each["eval_seconds"] for each in figures))
        found.save(store, self.key)
        return found
