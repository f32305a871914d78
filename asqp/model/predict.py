"""From sentences to quads: by free decoding, within the grammar, or by a vote of the trained orders."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from asqp.data.quads import Quad
from asqp.model.backbone import Backbone
from asqp.model.codec import Codec
from asqp.model.decode import generate, generate_guided


class DecodingOptions(NamedTuple):
    """How to decode. The names are those of the settings."""

    #: Those that the model was trained in, the most frequent first.
    orders: Sequence[str]
    beams: int = 1
    constrained: bool = False
    #: How many of the orders vote, or 0 for one output in the order of the model's choice.
    views: int = 0
    vote_share: float = 0.5


class Answer(NamedTuple):
    #: `None` stands for a part of a free output that could not be parsed.
    quads: list[Quad | None]
    #: Whether the length limit ended the output, or one of the views.
    cut_off: bool
    #: Of a free output.
    tokens: list[int] | None = None
    #: For each quad, the share of the views that have it, if there was a vote.
    confidence: list[float] | None = None


def by_frequency(orders: Iterable[Sequence[str]]) -> dict[str, int]:
    """How many training sentences each order has, the most first."""
    return dict(Counter(order for chosen in orders for order in chosen).most_common())


def predict(backbone: Backbone, codec: Codec, sentences: Sequence[str], method: DecodingOptions) -> list[Answer]:
    if not (method.constrained or method.views):
        outputs = zip(sentences, generate(backbone, codec, sentences, method.beams), strict=True)
        return [Answer(codec.quads(sentence, ids), ids[-1] != backbone.end, ids) for sentence, ids in outputs]
    views = [[order] for order in method.orders[: method.views]] or [list(method.orders)]
    answers = []
    for found in generate_guided(backbone, codec, sentences, views, method.beams):
        cut_off = any(view.cut_off for view in found)
        if method.views:
            shares = vote([view.quads for view in found], method.vote_share)
            answers.append(Answer(list(shares), cut_off, confidence=list(shares.values())))
        else:
            answers.append(Answer(list(found[0].quads), cut_off))
    return answers


def vote(views: Sequence[Sequence[Quad]], above: float) -> dict[Quad, float]:
    """The quads that more than the share `above` of the views have, each with its share."""
    counts = Counter(quad for view in views for quad in dict.fromkeys(view))
    return {quad: count / len(views) for quad, count in counts.items() if count / len(views) > above}
