"""From sentences to quads: by free decoding, within the grammar, or by a vote of the trained orders."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from asqp.data.quads import Answer, Quad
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


def predict(
    backbone: Backbone,
    codec: Codec,
    sentences: Sequence[str],
    options: DecodingOptions,
    prompts: Sequence[str] | None = None,
) -> list[Answer]:
    """The model reads the sentences, or else their `prompts`."""
    if not (options.constrained or options.views):
        outputs = zip(sentences, generate(backbone, codec, sentences, options.beams, prompts), strict=True)
        return [Answer(codec.quads(sentence, ids), ids[-1] != backbone.end, ids) for sentence, ids in outputs]
    views = [[order] for order in options.orders[: options.views]] or [list(options.orders)]
    answers = []
    for found in generate_guided(backbone, codec, sentences, views, options.beams, prompts):
        cut_off = any(view.cut_off for view in found)
        if options.views:
            shares = vote([view.quads for view in found], options.vote_share)
            answers.append(Answer(list(shares), cut_off, confidence=list(shares.values())))
        else:
            answers.append(Answer(list(found[0].quads), cut_off))
    return answers


def vote(views: Sequence[Sequence[Quad]], above: float) -> dict[Quad, float]:
    """The quads that more than the share `above` of the views have, each with its share."""
    counts = Counter(quad for view in views for quad in dict.fromkeys(view))
    return {quad: count / len(views) for quad, count in counts.items() if count / len(views) > above}
