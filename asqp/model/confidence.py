"""How sure a generative model is of each quad that it wrote: the probability of that quad's tokens."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from contextlib import nullcontext
from itertools import pairwise

import torch

from asqp.model.backbone import Backbone
from asqp.model.batching import within_budget
from asqp.model.codec import Codec
from asqp.model.memory import in_halves
from asqp.model.vocabulary import Vocabulary

_TOKEN_BUDGET = 4096
#: Rows of logits at a time: each may be as long as the vocabulary.
_ROWS = 256


@torch.inference_mode()
def log_probabilities(
    backbone: Backbone, codec: Codec, sentences: Sequence[str], prompts: Sequence[str], outputs: Sequence[list[int]]
) -> list[list[float]]:
    """Of each token of each output. They are read in a pass of their own, so every engine and search gives the same."""
    backbone.model.eval()
    sources = list(map(codec.source, prompts))

    def work(batch: list[int]) -> list[list[float]]:
        allowed = [(own := codec.vocabulary(sentences[n])) and own.union(outputs[n]) for n in batch]
        vocabulary, reading = (
            Vocabulary(backbone, allowed),
            backbone.read([sources[n] for n in batch], [[outputs[n]] for n in batch]),
        )
        columns = vocabulary.columns(
            torch.tensor([token for n in batch for token in outputs[n]], device=backbone.device)
        )
        logs = [
            vocabulary.logits(reading.states[places], reading.sentences[places]).log_softmax(-1).gather(1, its[:, None])
            for places, its in zip(reading.places.split(_ROWS), columns.split(_ROWS), strict=True)
        ]
        return [own.tolist() for own in torch.cat(logs)[:, 0].split([len(outputs[n]) for n in batch])]

    lengths = [len(source) + len(output) for source, output in zip(sources, outputs, strict=True)]
    by_length, found = sorted(range(len(sources)), key=lengths.__getitem__), dict[int, list[float]]()
    for batch in within_budget(by_length, lambda n: (1, lengths[n]), _TOKEN_BUDGET):
        with backbone.precision() if backbone.engine == "plain" else nullcontext():  # the static engine reads in fp32
            found.update(zip(batch, in_halves(work, batch), strict=True))
    return [found[n] for n in range(len(sources))]


def quad_probabilities(codec: Codec, output: list[int], logs: Sequence[float], quads: int) -> list[float]:
    """The separator before a quad is one of its tokens, since that is where the model decides to write another.

    Where the quads cannot be told apart by their separators, each has the probability of the whole output.
    """
    separator = codec.template.joint.strip()

    def separators(tokens: int) -> int:
        return codec.text(output[:tokens]).count(separator)

    body = len(output) - (codec.encode("") == output[-1:])  # the end of the output belongs to no quad
    count = separators(body) if separator else 0
    if count + 1 < quads or (count + 1 > quads and body < len(output)):
        return [math.exp(sum(logs[:body]))] * quads
    width = len(codec.piece(separator))
    starts = [max(0, bisect_left(range(body + 1), n, key=separators) - width) for n in range(1, count + 1)]
    return [math.exp(sum(logs[start:end])) for start, end in pairwise([0, *starts, body])][:quads]
