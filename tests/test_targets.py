import pytest
from hypothesis import given
from hypothesis import strategies as st

from asqp.data.benchmarks import BENCHMARKS
from asqp.data.datasets import load_dataset
from asqp.data.quads import POLARITIES, Quad
from asqp.metrics.f1 import count, total
from asqp.model.codec import Codec
from asqp.targets.orders import ORDERS, OrderScores, choose_orders
from asqp.targets.templates import scoring_target, template_for

QUADS = [Quad("soup", "food quality", "thin", "negative"), Quad(None, "restaurant general", None, "positive")]
TEMPLATES = [(name, "ot-ac-at-sp") for name in ("markers", "words", "capitalised", "commas")]
TEMPLATES += [("markers", "paraphrase"), ("markers", "gas")]


def test_each_template_writes_what_the_papers_show():
    assert [template_for(name, order).write(QUADS[:1], order) for name, order in TEMPLATES[:4]] == [
        "[OT] thin [AC] food quality [AT] soup [SP] bad",
        "opinion term: thin aspect category: food quality aspect term: soup sentiment polarity: bad",
        "Opinion Term: thin Aspect Category: food quality Aspect Term: soup Sentiment Polarity: bad",
        "thin, food quality, soup, bad",
    ]
    assert [template_for(name, order).write(QUADS, order) for name, order in TEMPLATES[4:]] == [
        "food quality is bad because soup is thin [SSEP] restaurant general is great because it is NULL",
        "(soup, food quality, negative, thin); (NULL, restaurant general, positive, NULL)",
    ]
    assert scoring_target(QUADS, "at-ot-ac-sp") == "soup thin food quality bad [SSEP] it NULL restaurant general great"


words = st.lists(st.text("abé'-3", min_size=1, max_size=4), min_size=1, max_size=3).map(" ".join)
quad_lists = st.lists(
    st.builds(Quad, st.none() | words, words, st.none() | words, st.sampled_from(POLARITIES)), max_size=3
)


@given(quad_lists, st.sampled_from([name for name, _ in TEMPLATES]), st.sampled_from([*ORDERS, "paraphrase", "gas"]))
def test_what_is_written_is_read_back(quads, name, order):
    template = template_for(name, order)
    assert template.read(template.write(quads, order)) == quads


@given(st.lists(st.sampled_from(["[AT]", "[SSEP]", ",", " is ", "because", "(", ");", "great", " "])).map("".join))
def test_any_output_is_read_without_an_error(text):
    for name, order in TEMPLATES:
        assert all(quad is None or quad.polarity in POLARITIES for quad in template_for(name, order).read(text))


def test_each_broken_part_is_one_unparsed_quad():
    text = "[AT] a [OT] b [AC] c [SP] ok [SSEP] [AT] a [AT] b [AC] c [SP] ok [SSEP] [AT] a [OT] b [AC] c [SP] meh"
    assert template_for("markers", ORDERS[0]).read(text) == [Quad("a", "c", "b", "neutral"), None, None]


@pytest.mark.parametrize("fast", [False, True])
@pytest.mark.parametrize(("name", "order"), TEMPLATES)
def test_awkward_terms_come_back_as_the_sentence_has_them(t5_tokenizer, name, order, fast):
    sentence = "The {house} ají sauce was n't hot , sour , or sweet ; what it is made of is a `` mystery '' ."
    quads = [
        Quad("{house} ají sauce", "FOOD#CALIDAD_í", "was n't hot , sour , or sweet", "negative"),
        Quad("what it is made of", "food quality", "`` mystery ''", "neutral"),
    ]
    codec = Codec(t5_tokenizer, template_for(name, order), [quad.category for quad in quads], fast)
    ids = codec.target(quads, order)
    assert t5_tokenizer.unk_token_id in ids
    assert codec.quads(sentence, ids)[0] == quads[0]
    if order != "paraphrase":  # there, both `is` give terms that are in the sentence
        assert codec.quads(sentence, ids)[1] == quads[1]
    assert set(ids) <= codec.vocabulary(sentence) if fast else codec.vocabulary(sentence) is None


@pytest.mark.parametrize(
    ("sentence", "aspect", "opinion"),
    [
        ("Übel: Die Ölwanne leckt.", "Ölwanne", "Übel"),
        ("Der Sitz (Ärmel inklusive) ist ÄUSSERST schlecht!", "Ärmel", "ÄUSSERST schlecht"),
        ("The ají, sadly, was {Ødd}.", "ají", "Ødd"),
        ("Tea/ají-sauce: so-so…really.", "ají-sauce", "so-so…"),
        ("Der Ölfilter ist gut👍👍!", "Öl", "gut👍"),
        ("The Crème™, if you ask me, was \ufb01ne.", "Crème™", "\ufb01ne"),
    ],
)
def test_a_term_that_the_tokenizer_changes_is_found_beside_punctuation(t5_tokenizer, sentence, aspect, opinion):
    quad = Quad(aspect, "part quality", opinion, "negative")
    for name, order in TEMPLATES:
        for fast in (False, True):
            codec = Codec(t5_tokenizer, template_for(name, order), [quad.category], fast)
            assert codec.quads(sentence, codec.target([quad], order)) == [quad]
    foreign = codec.quads(sentence, codec.target([quad._replace(opinion="Ätzend")], order))
    assert foreign == [quad._replace(opinion="<unk>tzend")]


def test_fast_markers_are_one_token_each(t5_tokenizer):
    codec = Codec(t5_tokenizer, template_for("markers", ORDERS[0]), ["food"], fast=True)
    assert len(codec.target([Quad("soup", "food", "thin", "negative")] * 2, ORDERS[0])) == 8 + 1 + 8 + 1


@pytest.mark.parametrize("fast", [False, True])
@pytest.mark.parametrize("name", BENCHMARKS)
def test_gold_tokens_score_99_on_each_test_set(shared, t5_tokenizer, name, fast):
    dataset = load_dataset(name)
    codec = Codec(t5_tokenizer, template_for("markers", ORDERS[0]), dataset.categories, fast)
    counts = []
    for example in dataset.test:
        allowed, limit = codec.vocabulary(example.text), codec.length_limit(codec.source(example.text))
        ids = [token for token in codec.target(example.quads, ORDERS[0]) if not allowed or token in allowed]
        counts.append(count(example.quads, codec.quads(example.text, ids[:limit])))
    assert total(counts).f1 >= 99


def test_strategies_rank_by_dataset_or_by_sentence():
    rising = dict(zip(ORDERS, range(24), strict=True))
    falling = {order: 100 - 2 * value for order, value in rising.items()}
    first, last = ORDERS[:2], (ORDERS[-1], ORDERS[-2])

    def chosen(strategy):
        return choose_orders(strategy, 2, 5, 2, [rising, falling])

    assert chosen("dlo") == [last, last]
    assert chosen("dlo-max") == [first, first]
    assert chosen("ilo") == [first, last]
    assert chosen("ilo-max") == [last, first]
    assert chosen("gas") == [("gas",), ("gas",)]


def test_random_strategies_follow_the_seed():
    assert len(set(ORDERS)) == 24
    assert len(set(choose_orders("dlo-random", 3, 5, 10))) == 1
    assert len(set(choose_orders("ilo-random", 3, 5, 10))) == 10
    for strategy in ("dlo-random", "ilo-random"):
        assert choose_orders(strategy, 3, 5, 4) == choose_orders(strategy, 3, 5, 4) != choose_orders(strategy, 3, 6, 4)
        assert set(choose_orders(strategy, 24, 5, 1)[0]) == set(ORDERS)


def test_entropy_is_a_mean_or_a_sum():
    scores = OrderScores([6.0] * 24, [3] * 24)
    assert (scores.entropies()[ORDERS[0]], scores.entropies("sum")[ORDERS[0]]) == (2.0, 6.0)
