import json
import subprocess
import sys

import pytest
from conftest import ROOT
from hypothesis import given
from hypothesis import strategies as st

from asqp.data.datasets import load_dataset
from asqp.data.quads import Example, Quad
from asqp.rewrite.augment import rewrite_all
from asqp.rewrite.gate import Gate, Rejected, verify
from asqp.rewrite.teachers import KINDS, load_teacher


def example(text, aspect="ham", opinion="salty"):
    return Example(text, (Quad(aspect, "food quality", opinion, "negative"),))


HAM = example("The ham was salty .")


def verdict(text, kind, source=HAM):
    try:
        Gate().admit(source, text, kind)
    except Rejected as reason:
        return str(reason)
    return "accepted"


REJECTED_IN_ANY_KIND = {
    "empty": [" ", "\n"],
    "several lines": ["Salty was the ham .\nThe ham was salty !"],
    "lost a term": ["The hamburger was salty .", "The ham was unsalty ."],
    "equals its source": [" the  ham was salty .", "The ham was salty!"],
    "too long": ["The ham was salty , " + " ".join(f"and {n}" for n in range(25))],
    "repeats itself": [
        "The the ham was salty .",
        "The ham was salty was salty .",
        "The ham was salty, salty, salty.",
        "The ham was salty . The ham was salty .",
    ],
    "chatter": [
        "Sure! Salty was the ham .",
        "Here it is : salty was the ham .",
        "Here is the sentence . Salty was the ham .",
        "Salty was the ham . ( I kept the terms . )",
        "Output: Salty was the ham .",
        "Hardened version: Salty was the ham .",
        "Here's my sentence: salty was the ham .",
        "Salty was the ham . (Note: terms kept)",
        "Salty was the ham . Hope this helps!",
        "1. Salty was the ham .",
        '"Salty was the ham ."',
        "It was the **ham** that was **salty** .",
        "It was the ham that was salty .</s>",
    ],
    "new negation": [
        "The ham was not salty .",
        "The ham wasn't salty.",
        "The ham was n ' t salty .",
        "The ham wasnt salty .",
        "The ham was never salty .",
        "The ham was hardly salty .",
        "The ham was far from salty .",
        "The ham was anything but salty .",
        "Salty is not what the ham was .",
        "The ham was not , to my mind , salty .",
        "The ham , I do not think , was salty .",
        "It was the cheese , unlike the ham , that was salty .",
        "It was not the ham that was salty .",
        "It was the cheese , not the ham , that was salty .",
        "It was the cheese , rather than the ham , that was salty .",
    ],
}


@pytest.mark.parametrize("reason", REJECTED_IN_ANY_KIND)
def test_what_no_kind_may_do(reason):
    for text in REJECTED_IN_ANY_KIND[reason]:
        assert {kind: verdict(text, kind) for kind in KINDS} == dict.fromkeys(KINDS, reason), text


@pytest.mark.parametrize(
    "text",
    [
        "Salty is what the ham was .",
        "It was the ham, not the cheese, that was salty.",
        "It was the ham and not the cheese that was salty .",
        "It was not the cheese but the ham that was salty .",
        "The ham , which we had not ordered , was salty .",
        "It was the ham not the cheese that was salty .",
        "It wasn't the cheese; it was the ham that was salty.",
        "The ham , ordered not long after we sat down , was salty .",
        "The ham , to be honest and make no mistake , was salty .",
        "The ham , believe it or not , was salty .",
        "The ham was nothing less than salty .",
        "On top of that , the ham served in the dining room was salty .",
        "As for the ham , the ham was salty .",
        "Here it is the ham that was salty .",
        "Here is what I think : the ham was salty .",
    ],
)
def test_what_hardening_and_the_attack_may_do(text):
    assert verdict(text, "harden") == verdict(text, "contrastive") == "accepted"


@pytest.mark.parametrize(
    ("text", "bears_sentiment"),
    [
        ("The ham was salty and tough .", True),
        ("The ham was salty , unlike the soggy bread .", True),
        ("The overpriced ham was salty .", True),
        ("The ham was salty and overcooked .", True),
        ("The ham , which left us disappointed , was salty .", True),
        ("The ham , brought by a fast waiter , was salty .", True),
        ("The ham on our third visit was salty .", False),
        ("The ham at the nearby table was salty .", False),
        ("The smoked ham was salty .", False),
    ],
)
def test_augmentation_adds_no_adjective_and_the_attack_none_with_sentiment(text, bears_sentiment):
    assert verdict(text, "harden") == verdict(text, "normalize") == "new adjective"
    assert verdict(text, "embedding") == ("new sentiment adjective" if bears_sentiment else "accepted")


def test_the_sources_own_words_and_faults_are_not_held_against_a_rewrite():
    source = example("Note : we hate the very very salty ham , never fresh")
    assert verdict("Note : never fresh and hated by us is the very very salty ham", "harden", source) == "accepted"


def test_a_negation_may_neither_vanish_nor_move_onto_the_opinion():
    negated = example("The ham was n't fresh .", opinion="fresh")
    assert verdict("Fresh is what the ham was not .", "inversion", negated) == "accepted"
    assert verdict("Fresh is what the ham was .", "inversion", negated) == "lost a negation"
    elsewhere = example("We did not finish , as the ham was salty .")
    assert verdict("We finished , as the ham was not salty .", "harden", elsewhere) == "new negation"


@pytest.mark.parametrize(
    ("source", "opinion", "text", "expected"),
    [
        ("We will never order the ham .", None, "We will order the ham .", "lost a negation"),
        ("We will never order the ham .", None, "We will not order the ham again .", "accepted"),
        ("I do n't think the ham was good .", "good", "I think the ham was good .", "lost a negation"),
        ("The ham was not good and we did not pay .", "good", "The ham was good . We did not pay .", "lost a negation"),
        ("We did not pay and the ham was good .", "good", "The ham was good .", "accepted"),
        ("The ham was not good .", "good", "The ham was not , I think , good .", "accepted"),
        ("I would not say the ham was good .", "good", "I would not say the ham , a slice , was good .", "accepted"),
        ("The ham and tea were not good .", "good", "The ham was not good . The tea was not good .", "accepted"),
    ],
)
def test_a_negation_stays_with_its_opinion(source, opinion, text, expected):
    assert verdict(text, "normalize", example(source, opinion=opinion)) == expected


def test_threads_that_start_together_all_see_the_whole_lexicon():
    code = """
import time
from concurrent.futures import ThreadPoolExecutor
from asqp.rewrite.checks.adjectives import new_adjectives

def found(word):
    time.sleep(0.01 * len(word))
    return list(new_adjectives("It is hot .", f"It is hot and {word} ."))

words = ["wet", "soggy", "tasty", "spicy", "watery", "stringy", "unusable", "tasteless"]
assert list(ThreadPoolExecutor(8).map(found, words)) == [[word] for word in words]
"""
    assert subprocess.run([sys.executable, "-c", code], cwd=ROOT).returncode == 0


def test_only_normalising_may_shorten_much():
    source = example("Well , you know , we went there on Monday and , I mean , the ham was just salty .")
    assert verdict(HAM.text, "normalize", source) == "accepted"
    assert verdict(HAM.text, "harden", source) == "too short"


def test_the_terms_gate_checks_no_english():
    assert Gate("terms").admit(HAM, "The tough ham was not salty .", "harden").quads == HAM.quads


def test_a_label_follows_the_rewrites_letter_case():
    source = example("Salty ham .", opinion="Salty")
    assert verify(source, "Ham is salty .").quads == (Quad("Ham", "food quality", "salty", "negative"),)
    assert verify(source, "Ham , that ham , is Salty .").quads == source.quads


def test_a_rewrite_need_only_keep_what_its_source_has():
    quads = (Quad("pie ( veg )", "a", "deligh", "positive"), Quad("absent", "a", None, "neutral"))
    source = Example("pie ( veg ) delights", quads)
    assert verify(source, "the pie ( veg ) delights me").quads == quads
    with pytest.raises(Rejected):
        verify(source, "the pie ( veg ) pleases me")


PIECES = st.sampled_from(["not", "ham", "salty", ",", "but", "anything", "the", "-", "n't", "of", "\ud83d"]) | st.text()


@given(st.lists(PIECES, max_size=8), st.lists(PIECES, max_size=12), st.sampled_from(KINDS))
def test_any_text_is_accepted_or_rejected_and_is_never_an_error(source, text, kind):
    outcome = verdict(" ".join(text), kind, example(" ".join(source), None, "salty"))
    assert outcome != "accepted" or "".join(text).strip()


def test_the_labelled_cases(shared):
    for row in map(json.loads, (shared / "rewrites/gate-cases.jsonl").read_text().splitlines()):
        source = Example.from_json(row | {"text": row["source"]})
        assert (verdict(row["text"], row["kind"], source) == "accepted") == row["accept"], row["why"]


def test_most_recorded_rewrites_pass(shared):
    rest15 = load_dataset("rest15")
    training = rewrite_all(rest15.train, "bisada", load_teacher("file:rewrites/rest15-train-bisada.jsonl", shared))
    assert training.rejected["lost a term"] <= 6
    assert len(training.accepted) >= 1240
    attack = rewrite_all(rest15.test, "attack", load_teacher("file:rewrites/rest15-test-attack.jsonl", shared))
    assert len(attack.accepted) >= 0.85 * 2 * len(rest15.test)
