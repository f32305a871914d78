"""DecodingOptions within the grammar, and votes."""

import random

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from transformers import AutoTokenizer

from asqp.config.settings import Settings
from asqp.data.datasets import load_dataset
from asqp.data.quads import POLARITIES, Quad, tidy
from asqp.metrics.f1 import count, total
from asqp.model.codec import Codec, PromptedCodec
from asqp.model.decode import generate_guided
from asqp.model.grammar import Grammar, Guide
from asqp.model.load import load
from asqp.model.predict import DecodingOptions, predict, vote
from asqp.model.train import Trainer
from asqp.scheduling.pruning import brackets
from asqp.targets.orders import ORDERS
from asqp.targets.templates import template_for

TEMPLATES = [(name, "sp-ot-ac-at") for name in ("markers", "words", "capitalised", "commas")]
TEMPLATES += [("markers", "paraphrase"), ("markers", "gas")]
CATEGORIES = ["food quality", "food", "LAPTOP#GENERAL", "a, b is c"]


def followed(guide, orders, tokens):
    state = guide.start(orders)
    for token in tokens:
        if token not in guide.allowed(state):
            return None
        state = guide.advance(state, token)
    assert set(tokens) <= guide.tokens
    return guide.quads(orders, tokens)


@pytest.mark.parametrize("kind", ["paper", "fast", "byte-level"])
@pytest.mark.parametrize(("name", "order"), TEMPLATES)
def test_every_gold_target_is_in_the_grammar_and_gives_its_quads(sample, t5_tokenizer, tiny_decoder, name, order, kind):
    template = template_for(name, order)
    if kind == "byte-level":
        codec = PromptedCodec(AutoTokenizer.from_pretrained(tiny_decoder("gpt2")), template, sample.categories, True)
    else:
        codec = Codec(t5_tokenizer, template, sample.categories, kind == "fast")
    grammar, orders, wrong = Grammar(codec), list(dict.fromkeys([order, *ORDERS[:2] * (name == "words")])), []
    for example in sample.train[:120]:
        if followed(Guide(grammar, example.text, orders), orders, codec.target(example.quads, order)) != [
            *example.quads
        ]:
            wrong.append(example)
    # A term that holds the template's own joint can be read in two ways.
    joint = {"commas": ",", "gas": ",", "paraphrase": " is "}.get(order if name == "markers" else name)
    assert [e for e in wrong if not (joint and any(joint in f"{q.aspect} {q.opinion}" for q in e.quads))] == []


@pytest.fixture(scope="module")
def grammars(t5_tokenizer):
    return {
        (name, order, fast): Grammar(Codec(t5_tokenizer, template_for(name, order), CATEGORIES, fast))
        for name, order in TEMPLATES
        for fast in (False, True)
    }


_TRICKY = [
    "it",
    "NULL",
    "[AT]",
    "[SSEP]",
    "</s>",
    "<extra_id_0>",
    "wasn't",
    "is",
    "a,b",
    ");",
    "(",
    "菜很好",
    "í",
    "\u200b",
]


@given(
    st.sampled_from(TEMPLATES),
    st.booleans(),
    st.lists(st.sampled_from(_TRICKY) | st.text(max_size=6), max_size=8).map(" ".join),
    st.integers(0, 10**6),
)
def test_any_walk_through_the_grammar_gives_known_labels_and_spans(grammars, template, fast, sentence, seed):
    grammar, orders, chance = grammars[*template, fast], [template[1]], random.Random(seed)
    guide, (end,) = Guide(grammar, sentence, orders), grammar.codec.encode("")
    state, tokens = guide.start(orders), []
    while len(tokens) < 120 and end not in tokens:
        tokens.append(chance.choice(sorted(guide.allowed(state) - ({end} if not tokens else set()))))
        state = guide.advance(state, tokens[-1])
    quads = followed(guide, orders, tokens)
    assert quads or end not in tokens
    for quad in quads:
        assert quad.category in CATEGORIES and quad.polarity in POLARITIES
        assert all(term is None or (term and term in tidy(sentence)) for term in (quad.aspect, quad.opinion))


@pytest.mark.parametrize(
    ("aspect", "opinion", "allowed"),
    [
        ("sushi", "wasn't (very) fresh", True),
        ("sushi", "fresh", True),
        ("The sushi", "t (very", True),
        (None, None, True),
        ("sush", "fresh", False),
        ("sushi", "wasn't fresh", False),
        ("rice", "fresh", False),
        ("Sushi", "fresh", False),
    ],
)
def test_a_term_is_a_span_between_word_boundaries(grammars, aspect, opinion, allowed):
    grammar, orders, quads = grammars[*TEMPLATES[0], True], ORDERS[:1], [Quad(aspect, "food", opinion, "negative")] * 2
    guide, tokens = Guide(grammar, "The sushi wasn't (very) fresh.", orders), grammar.codec.target(quads, orders[0])
    assert followed(guide, orders, tokens) == (quads if allowed else None)
    assert followed(guide, orders, grammar.codec.target(quads, ORDERS[1])) is None
    if allowed:
        assert guide.quads(orders, tokens[:-2]) == quads[:1]


def test_a_vote_keeps_what_most_views_have():
    a, b, c = (Quad(name, "food", None, "positive") for name in "abc")
    views = [[a, b, b], [b, a], [a, c], []]
    assert vote(views, 0.5) == {a: 0.75}
    assert vote(views, 0.3) == {a: 0.75, b: 0.5}
    assert vote(views, 0) == {a: 0.75, b: 0.5, c: 0.25}


@pytest.fixture(scope="module")
def trained(tiny_t5, tiny_data):
    data, backbone, orders = load_dataset(str(tiny_data)), load(str(tiny_t5), 0.0, "cpu"), ORDERS[::8]
    codec = backbone.codec(template_for("markers", "dlo"), data.categories, True)
    settings = Settings(recipe="fast", order="dlo", epochs=100, lr=5e-3, batch_size=18, freeze_embeddings=False)
    Trainer(backbone, codec, settings, 5, data.train, [orders] * len(data.train)).train()
    return backbone, codec, data.train, orders


@pytest.mark.parametrize("options", [{"constrained": True}, {"constrained": True, "beams": 5}, {"views": 3}], ids=str)
def test_a_model_that_knows_its_sentences_gives_their_quads(trained, options):
    backbone, codec, examples, orders = trained
    answers = predict(backbone, codec, [example.text for example in examples], DecodingOptions(orders, **options))
    assert total(count(e.quads, answer.quads) for e, answer in zip(examples, answers, strict=True)).f1 > 90
    assert all((answer.confidence is None) == ("views" not in options) for answer in answers)


def test_each_view_is_greedy_decoding_with_its_markers_forced(trained, sample):
    backbone, codec, _, orders = trained
    texts, disagreed = [example.text for example in sample.train[20:26]], False
    answers = predict(backbone, codec, texts, DecodingOptions(orders, views=3, vote_share=0))
    for text, views, answer in zip(
        texts, generate_guided(backbone, codec, texts, [[o] for o in orders]), answers, strict=True
    ):
        guide, source = Guide(Grammar(codec), text, orders), codec.source(text)
        for order, view in zip(orders, views, strict=True):

            def allowed(_, written, guide=guide, order=order):
                state = guide.start([order])
                for token in written[1:].tolist():
                    state = guide.advance(state, token)
                return sorted(guide.allowed(state))

            theirs = backbone.model.generate(
                torch.tensor([source]), max_new_tokens=codec.length_limit(source), prefix_allowed_tokens_fn=allowed
            )
            assert view.quads == guide.quads([order], theirs[0, 1:].tolist())
        assert answer.confidence == [sum(quad in view.quads for view in views) / 3 for quad in answer.quads]
        disagreed |= min(answer.confidence) < 1
    assert disagreed


def test_an_untrained_decoder_writes_nothing_unparsable(tiny_decoder, sample):
    backbone = load(str(tiny_decoder("qwen2")), device="cpu")
    codec, texts = backbone.codec(template_for("words", "dlo"), sample.categories, False), ["Cold tea .", "", "Hi"]
    assert any(None in answer.quads for answer in predict(backbone, codec, texts, DecodingOptions(ORDERS[:2])))
    for method in (
        DecodingOptions(ORDERS[:2], constrained=True),
        DecodingOptions(ORDERS[:2], 2, views=2, vote_share=0),
    ):
        quads = [quad for answer in predict(backbone, codec, texts, method) for quad in answer.quads]
        assert quads and None not in quads


def test_ways_of_decoding_share_a_training_and_one_order_has_no_vote(plan_of):
    plan = plan_of(
        "base: {dataset: sample, order: dlo}\nseeds: [1]\n"
        "axes: {top_k: [1, 3], constrained: [false, true], votes: [false, true], vote_share: [0.3, 0.5]}"
    )
    cells = [(s.top_k, s.constrained, s.voters, s.vote_share) for s in (cell.settings for cell in plan.runs_of)]
    assert sorted(cells) == [
        *[(k, constrained, 0, 0.5) for k in (1, 3) for constrained in (False, True)],
        (3, True, 3, 0.3),
        (3, True, 3, 0.5),
    ]
    assert len({run.key for run in plan.runs}) == 6 and len({run.training_key for run in plan.runs}) == 2


def test_the_decoding_settings_leave_the_brackets_of_a_stored_sweep_as_they_were(plan_of):
    plan = plan_of("base: {dataset: sample}\naxes: {epochs: [1, 2, 3, 4, 5, 6]}\nprune: {rungs: [0.5], bracket: 3}")
    dealt = brackets(list(plan.runs_of), plan.spec.prune)
    assert [[cell.settings.epochs for cell in group] for group in dealt] == [[2, 1, 4], [6, 5, 3]]  # by asqp 0.2.0
