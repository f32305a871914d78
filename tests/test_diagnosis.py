import pytest
from hypothesis import given
from hypothesis import strategies as st

from asqp.data.quads import Quad
from asqp.metrics.diagnosis import diagnose
from asqp.metrics.errors import added_words, error_kinds
from asqp.metrics.f1 import count

SOUP = Quad("onion soup", "food quality", "thin", "negative")
STAFF = Quad("staff", "service general", "kind", "positive")
SOURCE = "The onion soup was thin ."
CLEFT = "It was the onion soup , rather than the side salad , that was thin ."


@pytest.mark.parametrize(
    ("predicted", "kinds"),
    [
        ([SOUP, SOUP], []),
        ([], ["span_loss"]),
        ([SOUP._replace(aspect="soup")], ["span_loss"]),
        ([SOUP._replace(aspect=None)], ["span_loss"]),
        ([SOUP._replace(aspect="onion soup , rather than the side salad")], ["span_loss"]),
        ([SOUP._replace(polarity="neutral")], ["polarity_flip"]),
        ([SOUP._replace(polarity="positive", category="food prices")], ["polarity_flip"]),
        ([SOUP._replace(category="food prices")], ["wrong_category"]),
        ([SOUP, SOUP._replace(aspect="side salad")], ["distractor"]),
        ([SOUP._replace(aspect="salad")], ["distractor"]),
        ([SOUP._replace(aspect="onion salad")], ["distractor"]),
        ([SOUP._replace(aspect="window")], ["hallucination"]),
        ([SOUP, SOUP._replace(aspect="It")], ["hallucination"]),
        ([STAFF], ["hallucination", "span_loss"]),
        ([SOUP, None], ["unparsed"]),
    ],
)
def test_kinds_of_error(predicted, kinds):
    assert error_kinds([SOUP], predicted, added_words(SOURCE, CLEFT)) == kinds


def test_a_wrong_quad_is_paired_with_the_nearest_gold_one():
    bland = SOUP._replace(opinion="bland")
    assert sorted(error_kinds([SOUP, bland], [bland._replace(polarity="neutral")])) == ["polarity_flip", "span_loss"]


def test_quads_with_no_aspect_are_paired_by_their_opinions():
    implicit = SOUP._replace(aspect=None)
    assert error_kinds([implicit], [STAFF._replace(aspect=None)]) == ["hallucination", "span_loss"]
    bare = implicit._replace(opinion=None)
    assert error_kinds([bare], [bare._replace(polarity="neutral")]) == ["polarity_flip"]


TERMS = st.sampled_from([None, "soup", "onion soup", "salad"])
QUADS = st.builds(Quad, TERMS, st.sampled_from("ab"), TERMS, st.sampled_from(["positive", "negative"]))


@given(st.lists(QUADS, max_size=4), st.lists(QUADS | st.none(), max_size=4))
def test_every_wrong_and_every_missed_quad_is_accounted_for(gold, predicted):
    kinds, counts = error_kinds(gold, predicted, "salad"), count(gold, predicted)
    wrong, missed = counts.predicted - counts.hits, counts.gold - counts.hits
    assert max(wrong, missed) <= len(kinds) <= wrong + missed
    assert len(kinds) - kinds.count("span_loss") <= wrong


def row(index, probe, predicted, gold=SOUP):
    return {
        "split": "adv" if probe else "test",
        "index": index,
        "probe": probe,
        "source": SOURCE if probe else None,
        "sentence": CLEFT if probe else SOURCE,
        "gold": [gold._asdict()],
        "predicted": [quad._asdict() for quad in predicted],
        "counts": count([gold], predicted),
    }


def test_each_probe_is_set_against_the_sentences_that_it_rewrote():
    salad = SOUP._replace(aspect="salad")
    found = diagnose(
        [
            *(row(0, None, [SOUP]), row(1, None, []), row(2, None, [SOUP])),
            *(row(0, "contrastive", [SOUP, salad]), row(0, "embedding", [SOUP]), row(1, "embedding", [salad])),
        ]
    )
    assert found["probes"] == {
        "contrastive": {"rewrites": 1, "standard_f1": 100, "adv_f1": pytest.approx(200 / 3)},
        "embedding": {"rewrites": 2, "standard_f1": pytest.approx(200 / 3), "adv_f1": 50},
    }
    assert found["errors"]["distractor"] == {"before": 0, "after": 1}
    assert found["errors"]["span_loss"] == {"before": 1, "after": 0}
    assert (found["broken"], found["right_before"]) == (1, 2)
    assert [(example["error"], example["sentence"]) for example in found["examples"]] == [("distractor", CLEFT)]
    assert diagnose([row(0, None, [SOUP])]) is None
