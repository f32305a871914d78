"""Predicting the quads of labelled sentences, and counting what was right."""

from collections.abc import Sequence
from typing import NamedTuple

from asqp.data.quads import Answer, Example, Quad
from asqp.metrics.f1 import Counts, count, count_as_published
from asqp.model.backbone import Backbone
from asqp.model.codec import Codec
from asqp.model.predict import DecodingOptions, predict


class Prediction(NamedTuple):
    #: `None` stands for a part of the output that could not be parsed.
    quads: list[Quad | None]
    counts: Counts
    published: Counts
    #: Whether the length limit ended the output.
    cut_off: bool


def evaluate(backbone: Backbone, codec: Codec, examples: Sequence[Example], beams: int, order: str) -> list[Prediction]:
    """By free decoding."""
    answers = predict(backbone, codec, [example.text for example in examples], DecodingOptions([order], beams))
    return [counted(codec, example, answer, order) for example, answer in zip(examples, answers, strict=True)]


def counted(codec: Codec, example: Example, answer: Answer, order: str) -> Prediction:
    """`order` is any order that the model was trained on: the published scorer reads its gold from a target."""
    written = answer.tokens or codec.target(list(filter(None, answer.quads)), order)
    gold, predicted = (codec.template.read(codec.text(ids)) for ids in (codec.target(example.quads, order), written))
    published = count_as_published(gold, predicted)
    return Prediction(answer.quads, count(example.quads, answer.quads), published, answer.cut_off)
