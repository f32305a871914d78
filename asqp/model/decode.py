"""Batched beam search, of which greedy decoding is the case of one beam.

Without a grammar it gives what transformers' `generate` gives with `early_stopping=True`. It differs in dropping
finished sentences from the batch, and in computing logits for the allowed tokens only. The static engine does the
same search on the device, in `asqp.model.static.step`.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

import torch
from torch import Tensor

from asqp.data.quads import Quad
from asqp.model.backbone import Backbone
from asqp.model.batching import within_budget
from asqp.model.codec import Codec
from asqp.model.grammar import Grammar, Guide, State
from asqp.model.memory import in_halves
from asqp.model.static import search as static
from asqp.model.static.automaton import Compiler
from asqp.model.static.backbone import StaticT5Backbone
from asqp.model.vocabulary import Vocabulary

R = TypeVar("R")

#: A score, the beam that it continues, and the token.
_Candidate = tuple[float, int, int]


class View(NamedTuple):
    quads: list[Quad]
    cut_off: bool


@dataclass
class _Search:
    """The search for one output."""

    #: Its place in the batch.
    sentence: int
    limit: int
    guide: Guide | None = None
    #: Where each beam stands in the grammar.
    states: list[State] = field(default_factory=list)
    beams: list[list[int]] = field(default_factory=lambda: [[]])
    finished: list[tuple[float, list[int]]] = field(default_factory=list)

    def advance(self, candidates: list[_Candidate], width: int, end: int) -> list[_Candidate]:
        """Takes candidates, best first. Returns those that go on; none when done."""
        length = len(self.beams[0]) + 1
        going = []
        for rank, (score, beam, token) in enumerate(candidates):
            if token != end and length < self.limit:
                going.append((score, beam, token))
            elif rank < width:
                self.finished.append((score / length, [*self.beams[beam], token]))
        done = len(self.finished) >= width
        # A grammar leaves few choices, so hopeless outputs fill the places while the best is still being written.
        if done and self.guide and going and width > 1:
            done = going[0][0] / length <= max(self.finished)[0]
        going = [] if done else going[:width]
        self.beams = [[*self.beams[beam], token] for _, beam, token in going]
        if self.guide:
            self.states = [self.guide.advance(self.states[beam], token) for _, beam, token in going]
        return going

    @property
    def best(self) -> list[int]:
        return max(self.finished, key=lambda ending: ending[0])[1]


def generate(
    backbone: Backbone,
    codec: Codec,
    sentences: Sequence[str],
    beams: int = 1,
    prompts: Sequence[str] | None = None,
    tokens: set[int] | None = None,
    limit: int | None = None,
) -> list[list[int]]:
    """Each sentence's tokens. They end in end-of-sequence unless the length limit cut them off.

    The model reads `prompts` in place of the sentences. `tokens` and `limit` bound an output in place of the codec.
    """

    def search(texts: list[str], sources: list[list[int]], limits: list[int]) -> list[list[int]]:
        allowed = [tokens or codec.vocabulary(text) for text in texts]
        if isinstance(backbone, StaticT5Backbone):
            requests = list(map(static.Request, sources, limits, allowed))
            return [output for (output,) in static.search(backbone, requests, beams)]
        searches = [_Search(n, limit) for n, limit in enumerate(limits)]
        _run(backbone, sources, searches, Vocabulary(backbone, allowed), beams)
        return [found.best for found in searches]

    return _in_batches(backbone, codec, sentences, beams, search, prompts, limit)


def generate_guided(
    backbone: Backbone,
    codec: Codec,
    sentences: Sequence[str],
    views: Sequence[Sequence[str]],
    beams: int = 1,
    prompts: Sequence[str] | None = None,
) -> list[list[View]]:
    """For each sentence, one output within the grammar for each of `views`, which lists the orders that it may take."""
    return [[view for view, _ in its] for its in guided_outputs(backbone, codec, sentences, views, beams, prompts)]


def guided_outputs(
    backbone: Backbone,
    codec: Codec,
    sentences: Sequence[str],
    views: Sequence[Sequence[str]],
    beams: int,
    prompts: Sequence[str] | None,
) -> list[list[tuple[View, list[int]]]]:
    """As `generate_guided`, with the tokens of each output."""
    grammar, orders = Grammar(codec), {order for view in views for order in view}

    def tokens_of(guides: list[Guide], sources: list[list[int]], limits: list[int]) -> list[list[list[int]]]:
        if isinstance(backbone, StaticT5Backbone):
            compiler = Compiler(grammar)
            requests = [
                static.Request(source, limit, guide.tokens, [compiler.automaton(guide, view) for view in views])
                for guide, source, limit in zip(guides, sources, limits, strict=True)
            ]
            return static.search(backbone, requests, beams)
        searches = [[_Search(n, limits[n], g, [g.start(view)]) for view in views] for n, g in enumerate(guides)]
        vocabulary = Vocabulary(backbone, [guide.tokens for guide in guides])
        _run(backbone, sources, [each for its in searches for each in its], vocabulary, beams)
        return [[each.best for each in its] for its in searches]

    def search(texts: list[str], sources: list[list[int]], limits: list[int]) -> list[list[tuple[View, list[int]]]]:
        guides = [Guide(grammar, text, orders) for text in texts]
        return [
            [(View(guide.quads(view, ids), ids[-1] != backbone.end), ids) for view, ids in zip(views, its, strict=True)]
            for guide, its in zip(guides, tokens_of(guides, sources, limits), strict=True)
        ]

    return _in_batches(backbone, codec, sentences, beams * len(views), search, prompts)


@torch.inference_mode()
def _in_batches(
    backbone: Backbone,
    codec: Codec,
    sentences: Sequence[str],
    rows: int,
    search: Callable[[list[str], list[list[int]], list[int]], list[R]],
    prompts: Sequence[str] | None,
    most: int | None = None,
) -> list[R]:
    """`search` gets sentences of like length, their tokens and their outputs' limits. Each takes `rows` rows."""
    backbone.model.eval()
    sources = [codec.source(sentence) for sentence in sentences]
    wanted = [most or codec.length_limit(source) for source in sources]
    sources = sources if prompts is None else [codec.source(prompt) for prompt in prompts]
    rooms = zip(wanted, map(backbone.room, sources), strict=True)
    limits = [limit if room is None else min(limit, room) for limit, room in rooms]
    by_length = sorted(range(len(sources)), key=lambda index: len(sources[index]))
    shared = backbone.shared_tokens(sources)

    def load(index: int) -> tuple[int, int]:
        return backbone.decoding_load(rows, len(sources[index]) - shared)

    def work(batch: list[int]) -> list[R]:
        with backbone.precision():
            return search([sentences[n] for n in batch], [sources[n] for n in batch], [limits[n] for n in batch])

    outputs: dict[int, R] = {}
    for batch in within_budget(by_length, load, backbone.decoding_budget()):
        outputs.update(zip(batch, in_halves(work, batch), strict=True))
    return [outputs[index] for index in range(len(sources))]


def _run(
    backbone: Backbone, sources: list[list[int]], searches: list[_Search], vocabulary: Vocabulary, width: int
) -> None:
    """The rows of a search are adjacent, and so are the searches of a sentence."""

    def tensor(values: Sequence[float]) -> Any:
        return torch.tensor(values, device=backbone.device)

    decoding = backbone.begin(sources)
    states, owners = decoding.step(None), [search.sentence for search in searches]  # the sentence of each row
    if len(owners) > len(sources):
        decoding.keep(tensor(owners), same_sentences=False)
        states = states[owners]
    scores = [0.0] * len(owners)
    while True:
        totals = vocabulary.logits(states, tensor(owners)).log_softmax(-1) + tensor(scores)[:, None]
        if totals.isnan().any():
            raise FloatingPointError("the model's output is not a number. Try a lower lr.")
        if searches[0].guide:
            totals = _only(totals, [Guide.allowed(state) for each in searches for state in each.states], vocabulary)
        top, columns = totals.topk(min(width + 1, totals.shape[1]))  # one of a beam's may be the end
        top_scores, top_tokens = top.tolist(), vocabulary.tokens(columns).tolist()

        rows, scores, tokens, first = [], [], [], 0
        for search in searches:
            count = len(search.beams)
            candidates = [
                (score, beam, token)
                for beam in range(count)
                for score, token in zip(top_scores[first + beam], top_tokens[first + beam], strict=True)
                if score > -torch.inf
            ]
            candidates.sort(key=lambda candidate: -candidate[0])
            for score, beam, token in search.advance(candidates, width, backbone.end):
                rows.append(first + beam)
                scores.append(score)
                tokens.append(token)
            first += count
        if not rows:
            return

        searches, before, owners = (
            [search for search in searches if search.beams],
            owners,
            [owners[row] for row in rows],
        )
        if rows != list(range(len(before))):
            decoding.keep(tensor(rows), same_sentences=owners == before)
        states = decoding.step(tensor(tokens))


def _only(totals: Tensor, allowed: list[set[int]], vocabulary: Vocabulary) -> Tensor:
    """Bars all other tokens of each row."""
    rows = torch.tensor([row for row, tokens in enumerate(allowed) for _ in tokens], device=totals.device)
    columns = vocabulary.columns(torch.tensor([token for tokens in allowed for token in tokens], device=totals.device))
    return torch.full_like(totals, -torch.inf).index_put_((rows, columns), totals[rows, columns])
