"""Static decoding against the search on the host."""

import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from test_constrained import _TRICKY, CATEGORIES, TEMPLATES
from tracing import Trace

from asqp.model.backbone import T5Backbone
from asqp.model.codec import Codec
from asqp.model.decode import generate, generate_guided
from asqp.model.grammar import Grammar, Guide
from asqp.model.predict import DecodingOptions, predict
from asqp.model.static import search
from asqp.model.static.automaton import Compiler
from asqp.model.static.network import Network
from asqp.model.static.step import step
from asqp.model.static.workspace import Workspace
from asqp.targets.orders import ORDERS
from asqp.targets.templates import template_for


@pytest.fixture(scope="module", params=[{"recipe": "paper"}, {"recipe": "fast", "flan": True}], ids=str)
def trained(t5_run, request):
    """Half-trained, so that outputs end at different lengths and the beams matter."""
    run = t5_run("static", epochs=14, freeze_embeddings=False, **request.param)
    run.trainer.train()
    return run


def both(run, device):
    place, model = torch.device(device), run.backbone.model
    return [kind(model, run.backbone.tokenizer, place) for kind in (type(run.backbone), T5Backbone)]


@pytest.mark.parametrize("beams", [1, 3])
def test_free_outputs_are_those_of_the_plain_path(trained, device, sample, beams):
    texts = [example.text for example in (*trained.examples, *sample.train[20:23])] + [""]
    static, plain = (generate(backbone, trained.codec, texts, beams) for backbone in both(trained, device))
    assert static == plain and len({len(ids) for ids in static}) > 1


@pytest.mark.parametrize("beams", [1, 3])
@pytest.mark.parametrize("views", [[ORDERS[:6]], [ORDERS[:1], ORDERS[9:10], ORDERS[20:21]]], ids=["one", "votes"])
def test_constrained_outputs_are_those_of_the_plain_path(trained, device, views, beams):
    texts = [example.text for example in trained.examples[:7]] + [""]
    static, plain = (generate_guided(each, trained.codec, texts, views, beams) for each in both(trained, device))
    assert static == plain and any(view.quads for its in static for view in its)


@pytest.mark.parametrize("beams", [1, 2])
def test_outputs_keep_their_past_as_the_room_grows_and_the_batch_shrinks(t5_run, device, monkeypatch, beams):
    run, sizes, real = t5_run("static", device, lora=2, flan=True), [], search.resized
    monkeypatch.setattr(search, "resized", lambda *given: sizes.append((len(given[4]), given[5])) or real(*given))
    texts = [example.text for example in run.examples[:8]]
    limits = dict(zip(map(tuple, map(run.codec.source, texts)), [1, 9, 70, 32, 33, 5, 40, 64], strict=True))
    run.codec.length_limit = lambda source: limits[tuple(source)]
    static, plain = (generate(backbone, run.codec, texts, beams) for backbone in both(run, device))
    assert static == plain and [len(ids) for ids in static] == list(limits.values())
    assert sizes == [(8, 32), (4, 64), (1, 128)]


def test_a_model_that_gives_no_numbers_is_reported_and_spoils_no_later_one(t5_run, device):
    run = t5_run("static", device)
    run.codec.length_limit = lambda _: 12
    expected, weight = generate(run.backbone, run.codec, ["Hi", "Cold tea ."]), run.backbone.model.shared.weight
    before = weight.data.clone()
    weight.data.fill_(torch.nan)
    for method in (DecodingOptions(ORDERS[:1]), DecodingOptions(ORDERS[:1], 2, constrained=True)):
        with pytest.raises(FloatingPointError, match="not a number"):
            predict(run.backbone, run.codec, ["Hi", "Cold tea ."], method)
    weight.data.copy_(before)
    assert generate(run.backbone, run.codec, ["Hi", "Cold tea ."]) == expected


def test_a_batch_that_does_not_fit_is_halved(trained, monkeypatch):
    (static, _), texts, real = both(trained, "cpu"), [example.text for example in trained.examples[:5]], search.step
    expected = generate(static, trained.codec, texts)

    def limited(network, searches, *rest):
        if len(searches.scores) > 2:
            raise torch.OutOfMemoryError("CUDA out of memory.")
        real(network, searches, *rest)

    monkeypatch.setattr(search, "step", limited)
    assert generate(static, trained.codec, texts) == expected


def test_threads_may_share_a_model(trained):
    (static, _), texts = both(trained, "cpu"), [[example.text] for example in trained.examples[:6]]
    with ThreadPoolExecutor(3) as pool:
        found = list(pool.map(lambda some: generate(static, trained.codec, some), texts))
    assert found == [generate(static, trained.codec, some) for some in texts]


def test_the_buffers_of_long_outputs_are_not_kept(t5_run, monkeypatch):
    run = t5_run("static")
    run.codec.length_limit = lambda _: 70
    expected = generate(run.backbone, run.codec, ["Hi", "Cold tea ."])
    monkeypatch.setattr(Workspace.trim, "__defaults__", (10**7,))
    assert sum(map(len, run.backbone.workspace()._buffers.values())) > 10**7
    assert generate(run.backbone, run.codec, ["Hi", "Cold tea ."]) == expected
    assert sum(map(len, run.backbone.workspace()._buffers.values())) <= 10**7


def set_up(run, texts, constrained, beams):
    grammar, workspace = Grammar(run.codec), run.backbone.workspace()
    requests = [search.Request(run.codec.source(text), 30, run.codec.vocabulary(text)) for text in texts]
    if constrained:
        guides = [Guide(grammar, text, ORDERS[:1]) for text in texts]
        requests = [
            request._replace(vocabulary=guide.tokens, automata=[Compiler(grammar).automaton(guide, ORDERS[:1])])
            for request, guide in zip(requests, guides, strict=True)
        ]
    network = Network(workspace.architecture, workspace.weights.tensors, training=False)
    begun = search.begin(network, workspace, requests, beams, run.backbone.start)
    return network, *search.resized(network, workspace, *begun, list(range(len(texts))), 32)


@pytest.mark.parametrize(("constrained", "beams"), [(False, 1), (True, 1), (True, 3)])
def test_a_step_reads_nothing_back_and_is_the_same_for_other_sentences(t5_run, constrained, beams):
    on_meta = set_up(t5_run("static", "meta"), ["Hi", "Cold tea ."], constrained, beams)
    step(*on_meta, end=1)
    assert on_meta[1].best.is_meta

    run, traces = t5_run("static"), []
    for texts, steps in ((["Hi", "The tea", "ok"], 2), (["the", "it is", "great", "bad"], 1)):
        state = set_up(run, texts, constrained, beams)
        for _ in range(steps):
            with Trace() as trace:
                step(*state, end=1)
        traces.append(trace.calls)
    assert traces[0] == traces[1]


def test_the_end_is_looked_for_every_eight_tokens(t5_run, monkeypatch):
    run, reads, real = t5_run("static"), [], torch.Tensor.tolist
    run.codec.length_limit = lambda _: 30
    monkeypatch.setattr(torch.Tensor, "tolist", lambda tensor: reads.append(tensor.dtype) or real(tensor))
    assert [len(ids) for ids in generate(run.backbone, run.codec, ["Hi", "Cold tea ."])] == [30, 30]
    assert reads == [torch.bool] * 4 + [torch.int64]


@pytest.fixture(scope="module")
def grammars(t5_tokenizer):
    return {
        (name, order, fast): Grammar(Codec(t5_tokenizer, template_for(name, order), CATEGORIES, fast))
        for name, order in TEMPLATES
        for fast in (False, True)
    }


@given(
    st.sampled_from(TEMPLATES),
    st.booleans(),
    st.lists(st.sampled_from(_TRICKY) | st.text(max_size=6), max_size=8).map(" ".join),
    st.integers(0, 10**6),
)
def test_the_automaton_allows_what_the_guide_allows(grammars, template, fast, sentence, seed):
    grammar, chance = grammars[*template, fast], random.Random(seed)
    orders = [template[1], *chance.sample(ORDERS, 3 * (template[0] in ("words", "capitalised")))]
    guide, (end,) = Guide(grammar, sentence, orders), grammar.codec.encode("")
    (sources, tokens, targets), active, nodes = Compiler(grammar).automaton(guide, orders)
    state = guide.start(orders)
    assert max(sources.max(), targets.max()) < nodes
    for n in range(120):
        offered = np.isin(sources, active)
        assert set(tokens[offered]) == guide.allowed(state)
        if (token := chance.choice(sorted(guide.allowed(state) - ({end} if n == 0 else set())))) == end:
            break
        state, active = guide.advance(state, token), targets[offered & (tokens == token)]
