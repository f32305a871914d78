"""From sentences to quads: by free decoding, within the grammar, or by a vote of the trained orders."""

from collections.abc import Sequence
from typing import NamedTuple

from asqp.data.quads import Answer
from asqp.metrics.votes import vote as vote
from asqp.model.backbone import Backbone
from asqp.model.codec import Codec
from asqp.model.confidence import log_probabilities, quad_probabilities
from asqp.model.decode import generate, generate_guided, guided_outputs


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
    with_confidence: bool = False,
) -> list[Answer]:
    """The model reads the sentences, or else their `prompts`. The quads of a vote have a confidence in any case."""
    if options.views:
        answers, views = [], [[order] for order in options.orders[: options.views]]
        for found in generate_guided(backbone, codec, sentences, views, options.beams, prompts):
            shares = vote([view.quads for view in found], options.vote_share)
            answers.append(Answer(list(shares), any(view.cut_off for view in found), confidence=list(shares.values())))
        return answers
    if options.constrained:
        guided = guided_outputs(backbone, codec, sentences, [list(options.orders)], options.beams, prompts)
        outputs = [ids for ((_, ids),) in guided]
        answers = [Answer(list(view.quads), view.cut_off) for ((view, _),) in guided]
    else:
        outputs = generate(backbone, codec, sentences, options.beams, prompts)
        pairs = zip(sentences, outputs, strict=True)
        answers = [Answer(codec.quads(sentence, ids), ids[-1] != backbone.end, ids) for sentence, ids in pairs]
    if not with_confidence:
        return answers
    logs = log_probabilities(backbone, codec, sentences, prompts or sentences, outputs)
    return [
        answer._replace(confidence=quad_probabilities(codec, ids, its, len(answer.quads)))
        for answer, ids, its in zip(answers, outputs, logs, strict=True)
    ]
