"""What an ensemble's member is asked, and its stored answers. Votes and self-training read those, and no weights."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from pydantic import BaseModel

from asqp.data.quads import Answer, Quad
from asqp.digests import digest
from asqp.store.store import Store

ANSWERS = "answers"
#: What an ensemble's cost is the sum of.
_COSTS = ("train_seconds", "train_examples")


class Question(BaseModel, frozen=True):
    """One model's predictions for some sentences, at a rung or at its end."""

    training: str
    share: float
    #: The key of the stored sentences.
    rows: str
    #: The values of `DECODING_SETTINGS`.
    decoding: dict[str, Any]
    with_confidence: bool = False

    @cached_property
    def key(self) -> str:
        return digest(self.model_dump())

    def is_answered(self, store: Store) -> bool:
        return store.document(ANSWERS, self.key) is not None


class MemberAnswers(NamedTuple):
    answers: list[Answer]
    #: Of the member's training, as a measurement has them, with the `eval_seconds` of these answers.
    figures: dict[str, Any]


def store_answers(store: Store, question: Question, answers: Sequence[Answer], figures: Mapping[str, Any]) -> None:
    rows = [[answer.quads, answer.cut_off, answer.confidence] for answer in answers]
    store.add_document(ANSWERS, question.key, {"answers": rows, "figures": figures})


def stored_answers(store: Store, question: Question) -> MemberAnswers:
    if (stored := store.document(ANSWERS, question.key)) is None:
        raise RuntimeError("the stored answers of a member are missing or damaged.")
    answers = [
        Answer([quad and Quad(*quad) for quad in quads], cut_off, confidence=confidence)
        for quads, cut_off, confidence in stored["answers"]
    ]
    return MemberAnswers(answers, stored["figures"])


def member_cost(question: Question, figures: Mapping[str, Any]) -> dict[str, Any]:
    """An entry of a measurement's `members`."""
    done = {"updates": figures["step"]} if "updates" in figures else {}
    return {"key": question.training} | done | {name: figures[name] for name in _COSTS if name in figures}


def summed_costs(parts: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    return {name: sum(part[name] for part in parts) for name in _COSTS if all(name in part for part in parts)}
