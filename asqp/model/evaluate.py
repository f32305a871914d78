"""Predicting the quads of labelled sentences, and counting what was right."""

from collections.abc import Sequence
from typing import NamedTuple

from asqp.data.quads import Example, Quad
from asqp.metrics.f1 import Counts, count, count_as_published
from asqp.model.backbone import Backbone
from asqp.model.codec import Codec
from asqp.model.decode import generate


class Prediction(NamedTuple):
    #: `None` stands for a part of the output that could not be parsed.
    quads: list[Quad | None]
    counts: Counts
    published: Counts
    #: Whether the length limit ended the output.
    cut_off: bool


def evaluate(backbone: Backbone, codec: Codec, examples: Sequence[Example], beams: int, order: str) -> list[Prediction]:
    """`order` is any order that the model was trained on: the published scorer reads its gold from a target."""
    outputs = generate(backbone, codec, [example.text for example in examples], beams)
    predictions = []
    for example, ids in zip(examples, outputs, strict=True):
        quads = codec.quads(example.text, ids)
        gold_as_read = codec.template.read(codec.text(codec.target(example.quads, order)))
        published = count_as_published(gold_as_read, codec.template.read(codec.text(ids)))
        predictions.append(Prediction(quads, count(example.quads, quads), published, ids[-1] != backbone.end))
    return predictions
