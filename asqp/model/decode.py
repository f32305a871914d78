"""Batched beam search, of which greedy decoding is the case of one beam.

It gives what transformers' `generate` gives with `early_stopping=True`. It differs in dropping finished
sentences from the batch, and in computing logits for the allowed tokens only.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import torch

from asqp.model.backbone import Backbone
from asqp.model.batching import within_budget
from asqp.model.codec import Codec
from asqp.model.memory import in_halves
from asqp.model.vocabulary import Vocabulary

# Padded sentence tokens per batch, over all beams.
_TOKEN_BUDGETS = {"cpu": 4096, "cuda": 16384}


@dataclass
class _Search:
    """The search for one sentence."""

    limit: int
    beams: list[list[int]] = field(default_factory=lambda: [[]])
    finished: list[tuple[float, list[int]]] = field(default_factory=list)

    def advance(self, candidates: list[tuple[float, int, int]], width: int, end: int) -> list[tuple[float, int, int]]:
        """Take (score, beam, token) candidates, best first. Returns those that go on; none when done."""
        length = len(self.beams[0]) + 1
        going = []
        for rank, (score, beam, token) in enumerate(candidates):
            if token != end and length < self.limit:
                going.append((score, beam, token))
            elif rank < width:
                self.finished.append((score / length, [*self.beams[beam], token]))
        going = going[:width] if len(self.finished) < width else []
        self.beams = [[*self.beams[beam], token] for _, beam, token in going]
        return going


@torch.inference_mode()
def generate(backbone: Backbone, codec: Codec, sentences: Sequence[str], beams: int = 1) -> list[list[int]]:
    """Each sentence's tokens. They end in end-of-sequence unless the length limit cut them off."""
    backbone.model.eval()
    sources = [codec.source(sentence) for sentence in sentences]
    by_length = sorted(range(len(sources)), key=lambda index: len(sources[index]))
    budget = _TOKEN_BUDGETS.get(backbone.device.type, _TOKEN_BUDGETS["cpu"])
    outputs: dict[int, list[int]] = {}

    def search(batch: list[int]) -> list[_Search]:
        limits = [(codec.length_limit(sources[index]), backbone.room(sources[index])) for index in batch]
        searches = [_Search(limit if room is None else min(limit, room)) for limit, room in limits]
        vocabulary = Vocabulary(backbone, [codec.vocabulary(sentences[index]) for index in batch])
        with backbone.precision():
            _run(backbone, [sources[index] for index in batch], searches, vocabulary, beams)
        return searches

    for batch in within_budget(by_length, lambda index: (beams, len(sources[index])), budget):
        for index, found in zip(batch, in_halves(search, batch), strict=True):
            outputs[index] = max(found.finished, key=lambda ending: ending[0])[1]
    return [outputs[index] for index in range(len(sources))]


def _run(
    backbone: Backbone, sources: list[list[int]], searches: list[_Search], vocabulary: Vocabulary, width: int
) -> None:
    def tensor(values: Sequence[float]) -> Any:
        return torch.tensor(values, device=backbone.device)

    decoding = backbone.begin(sources)
    owners = list(range(len(sources)))  # the sentence of each row; a sentence's rows are adjacent
    scores, states = [0.0] * len(owners), decoding.step(None)
    while True:
        totals = vocabulary.logits(states, tensor(owners)).log_softmax(-1) + tensor(scores)[:, None]
        if totals.isnan().any():
            raise FloatingPointError("the model's output is not a number. Try a lower lr.")
        top, columns = totals.topk(min(width + 1, totals.shape[1]))  # one of a beam's may be the end
        top_scores, top_tokens = top.tolist(), vocabulary.tokens(columns).tolist()

        rows, next_owners, scores, tokens, first = [], [], [], [], 0
        while first < len(owners):
            owner = owners[first]
            count = len(searches[owner].beams)
            candidates = [
                (score, beam, token)
                for beam in range(count)
                for score, token in zip(top_scores[first + beam], top_tokens[first + beam], strict=True)
                if score > -torch.inf
            ]
            candidates.sort(key=lambda candidate: -candidate[0])
            for score, beam, token in searches[owner].advance(candidates, width, backbone.end):
                rows.append(first + beam)
                next_owners.append(owner)
                scores.append(score)
                tokens.append(token)
            first += count
        if not rows:
            return

        if rows != list(range(len(owners))):
            decoding.keep(tensor(rows), same_sentences=next_owners == owners)
        owners, states = next_owners, decoding.step(tensor(tokens))
