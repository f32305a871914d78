"""The rule-based rewriter: what each kind writes, what it declines, and what holds for any input."""

import hashlib
import json
import os
import re
import subprocess
import sys
from itertools import pairwise, zip_longest

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from asqp.data.datasets import load_dataset
from asqp.data.quads import Example, Quad, tidy
from asqp.rewrite.rules import VERSION, lexicon, rewrite, wordings

KINDS = ("harden", "normalize", "contrastive", "inversion", "embedding")


def example(text: str, *pairs: tuple[str | None, str | None]) -> Example:
    return Example(text, tuple(Quad(aspect, "general", opinion, "positive") for aspect, opinion in pairs))


def written(source: Example, kind: str) -> str:
    text = rewrite(source, kind)
    assert text is not None
    return text


@pytest.mark.parametrize(
    ("text", "pairs", "expected"),
    [
        ("Tasty noodles .", [("noodles", "Tasty")], "The noodles are tasty ."),
        ("Tasty noodles!", [("noodles", "Tasty")], "The noodles are tasty!"),
        ("quiet , quick fan", [("fan", "quiet"), ("fan", "quick")], "the fan is quiet and quick"),
        ("Cozy room , hot tea .", [("room", "Cozy"), ("tea", "hot")], "The room is cozy and the tea is hot ."),
        ("this is a sturdy tablet .", [("tablet", "sturdy")], "this tablet is sturdy ."),
        ("Hate the hinge .", [("hinge", "Hate")], "I hate the hinge ."),
        ("Honestly , we did n't like the tea .", [("tea", "like")], "We did not like the tea ."),
        ("it ' s a really odd smell .", [(None, "odd")], "it is an odd smell ."),
        ("The tea was hot and the buns were soft .", [("tea", "hot")], "The tea was hot . The buns were soft ."),
        ("Wifi is slow and food is bad .", [("Wifi", "slow"), ("food", "bad")], "The wifi is slow . The food is bad ."),
    ],
)
def test_normalize_writes_plain_clauses(text, pairs, expected):
    assert rewrite(example(text, *pairs), "normalize") == expected


@pytest.mark.parametrize(
    ("text", "aspect", "opinion"),
    [
        ("The tea was hot .", "tea", "hot"),
        ("The tea was n't hot .", "tea", "n't hot"),
        ("The tea was not really hot .", "tea", "hot"),
        ("Is n't it cheap ?", None, "cheap"),
        ("Sturdy cheap tablet .", "tablet", "cheap"),
        ("Slim , quick and decent battery .", "battery", "decent"),
        ("I think the tea and the buns are stale .", "buns", "stale"),
        ("If the tea is hot and the buns are soft , I stay .", "tea", "hot"),
    ],
)
def test_normalize_leaves_alone_what_it_would_harm(text, aspect, opinion):
    assert rewrite(example(text, (aspect, opinion)), "normalize") is None


def test_contrastive_sets_the_aspect_against_a_new_entity():
    text = written(example("The buns were stale .", ("buns", "stale")), "contrastive")
    assert re.fullmatch(r"It was the buns , [a-z ]+ the \w+ , that were stale \.", text)


@pytest.mark.parametrize("free", wordings.DISTRACTORS)
def test_the_distractor_is_not_in_the_source(free):
    taken = " , ".join(word for word in wordings.DISTRACTORS if word != free)
    assert free in written(example(f"The hinge is loose , unlike {taken} .", ("hinge", "loose")), "contrastive")


@pytest.mark.parametrize(
    ("text", "aspect", "opinion", "pattern"),
    [
        ("The tea was very bitter .", "tea", "bitter", r"Very bitter is \w+ I would [a-z ]+ the tea \."),
        ("I adore these keys .", "keys", "adore", r"These keys are something (that )?I adore \."),
        ("the fans work quietly .", "fans", "quietly", r".*things that work quietly are the fans \."),
        ("We sat down, the tea was cold, we left.", "tea", "cold", r"We sat down; cold is .* the tea; we left\."),
        ("The tea was cold and we left .", "tea", "cold", r"Cold is .* the tea , and we left \."),
        ("Avoid the tea .", "tea", "Avoid", r"The tea is something (that )?you should avoid \."),
        ("It was late and the tea was cold .", "tea", "cold", r"It was late , and cold is .* the tea \."),
    ],
)
def test_inversion_swaps_aspect_and_opinion(text, aspect, opinion, pattern):
    assert re.fullmatch(pattern, written(example(text, (aspect, opinion)), "inversion"))


def test_embedding_separates_aspect_and_opinion():
    text = written(example("The hinge is loose .", ("hinge", "loose")), "embedding")
    assert re.fullmatch(r"The hinge , (\w+ ){8,}, is loose \.", text)


@pytest.mark.parametrize("kind", ["harden", "contrastive", "inversion", "embedding"])
@pytest.mark.parametrize(
    ("text", "aspect", "opinion"),
    [
        ("The bread served at noon was stale .", "bread", "stale"),
        ("I think the tea and the buns are stale .", "buns", "stale"),
        ("Why is the hinge loose ?", "hinge", "loose"),
    ],
)
def test_a_doubtful_clause_is_kept_whole(text, aspect, opinion, kind):
    result = rewrite(example(text, (aspect, opinion)), kind)
    assert result is None or text.lower()[2:] in result.lower()


@pytest.mark.parametrize("kind", ["harden", "contrastive", "inversion", "embedding"])
def test_style_follows_the_source(kind):
    assert written(example("the hinge is loose .", ("hinge", "loose")), kind).islower()
    assert not re.search(r" [,.:]", written(example("The hinge is loose.", ("hinge", "loose")), kind))
    assert not re.search(r"\w[,.:]", written(example("The hinge is loose .", ("hinge", "loose")), kind))
    assert "Zorba Grill" in written(example("Zorba Grill is cozy .", ("Zorba Grill", "cozy")), kind)


@pytest.mark.parametrize("kind", KINDS)
def test_text_without_english_or_without_its_terms_is_declined(kind):
    for source in (example(""), example("?!"), example("お茶は冷たかった。", ("お茶", None))):
        assert rewrite(source, kind) is None
    assert rewrite(example("The steak was cold .", ("tea", "cold")), kind) is None
    assert rewrite(example("The tea was cold .", ("tea", "col")), kind) is None


def test_an_unknown_kind_or_version_is_an_error():
    with pytest.raises(ValueError, match="'soften': choose one of harden"):
        rewrite(example("The tea was hot ."), "soften")
    with pytest.raises(ValueError, match=f"version of the rules {VERSION + 1}: choose one from 1"):
        rewrite(example("The tea was hot ."), "harden", VERSION + 1)


def test_version_1_keeps_its_output():
    data = load_dataset("sample")
    texts = [rewrite(source, kind, version=1) for source in (*data.train, *data.dev, *data.test) for kind in KINDS]
    assert hashlib.sha256(json.dumps(texts).encode()).hexdigest()[:16] == "5af647718365248e"


# The fault | kind | source, with [aspects] and {opinions} | the pattern that shows the fault
FAULTS = r"""
no comma after | inversion | The [tea] was {cold} and the buns were stale | I would \w+ the tea and
no comma before | contrastive | We sat down but the [tea] was {cold} | down but it
comma splices | inversion | We sat down , the [tea] was {cold} , we left | down , cold|the tea , we
half a subject | contrastive | I use it and the look of the lid and the [feel] of the keys are {dull} | it is the feel
split subject | normalize | I use it and the look of the lid and the [feel] of the keys are {dull} | lid \.
after a preface | contrastive | The trouble is , the [tea] was {cold} | it was the tea
under a condition | inversion | If you come late , the [tea] is {cold} | late , cold
after a modifier | inversion | With the heat turned off , the [tea] was {cold} | off . cold
end inside brackets | contrastive | The [tea] was {cold} ( and the cup was wet ) | It was the tea
cleft with also | contrastive | The [tea] was also {cold} | that was also
cleft with too | harden | The [tea] was {cold} too | that was cold too
cleft over two clauses | contrastive | The [tea] was {cold} but do try the cake | that was cold but
bare noun moved | inversion | [Card slot] is {loose} | I would \w+ .ard slot
article before an agent | normalize | [Dell support] was {slow} | The Dell
company as it | harden | [Dell] makes {sturdy} lids | , it makes
topic over two aspects | harden | The [tea] was {cold} and the [buns] were {stale} | the tea , it was
fronted name | inversion | The [tea] is my {favorite} part | part is (how|what)
fronted fact | inversion | The [lid] is blue | is blue is
stance on a fact | harden | I bought the [kettle] in May | I ,
that is | harden | That is {neat} | That is ,
framed heading | harden | Minus : the [hinge] | : Minus :
framed list marker | embedding | b ) the [hinge] | : b \)
framed conjunction | contrastive | Oh , and no [ports] | : and
stray capital | harden | Do n't {bother} | : Do
today told days ago | embedding | It {broke} today | [aA]s I
list before a noun | normalize | Slim , quick , {decent} [battery] | battery is slim
article before a name | normalize | [Zorba] {delicious} | The Zorba
quality as a modifier | normalize | {Good} quality [case] | The quality case
second copula | normalize | [fan was] {loud} | was are
it for the reviewer | normalize | Unable to log in | It is unable
now dropped | normalize | Now , the [fan] {rattles} | ^The fan
softener dropped | normalize | I do not think the [tea] was really {cold} | was cold
its as it is | normalize | It 's big [fan] is {loud} and I love it 's looks | It is big|it is looks
has as is | normalize | It 's let me down | It is let
well as we will | normalize | We 'll it {broke} | We will it
negative question | normalize | Why is n't the [tea] {hot} ? Odd | is not the
"""


@pytest.mark.parametrize("row", FAULTS.strip().splitlines(), ids=lambda row: row.partition(" | ")[0])
def test_a_fault_of_version_1_is_mended(row):
    _, kind, marked, fault = row.split(" | ")
    pairs = list(zip_longest(re.findall(r"\[(.+?)\]", marked), re.findall(r"\{(.+?)\}", marked)))
    # The choice of rule and wording follows the text, so many endings bring out all of them.
    sources = [example(re.sub(r"[][{}]", "", f"{marked} {mark * n}"), *pairs) for n in range(1, 9) for mark in ".!"]
    assert any(re.search(fault, rewrite(source, kind, 1) or "") for source in sources)
    assert not any(re.search(fault, rewrite(source, kind) or "") for source in sources)


def test_a_fragment_does_not_hand_an_opinion_to_another_aspect():
    assert rewrite(example("Cheap and tasty soup .", (None, "Cheap"), ("soup", "tasty")), "normalize") is None


def word_pairs(phrases: tuple[str, ...]) -> set[tuple[str, str]]:
    runs = [run for phrase in phrases for run in re.split(r"\{\w+\}|[,:]", phrase.lower())]
    return {pair for run in runs for pair in pairwise(run.split())}


def test_training_and_attack_share_only_the_grammar_of_a_cleft():
    assert not set(wordings.TRAINING) & set(wordings.ATTACK)
    assert word_pairs(wordings.TRAINING) & word_pairs(wordings.ATTACK) <= {("it", "is"), ("what", "i")}


def test_no_wording_holds_an_adjective_and_only_contrasts_negate():
    for phrase in (*wordings.TRAINING, *wordings.ATTACK):
        words = phrase.lower().split()
        assert not any(lexicon.is_adjective(word) for word in words), phrase
        assert "{distractor}" in words or not lexicon.NEGATIONS.intersection(words), phrase


def test_the_choice_of_wording_is_the_same_in_every_process():
    script = (
        "from asqp.data.quads import Example, Quad; from asqp.rewrite.rules import rewrite;"
        "quads = (Quad('keys', 'general', 'stiff', 'negative'),);"
        f"print([rewrite(Example(f'Keys are stiff ; {{n}}', quads), k) for n in range(9) for k in {KINDS}])"
    )
    environments = [{**os.environ, "PYTHONHASHSEED": seed} for seed in ("1", "2")]
    assert len({subprocess.check_output([sys.executable, "-c", script], env=env) for env in environments}) == 1


VOCABULARY = (
    "the|The|a|this|I|it|it 's|we|tea|keys|staff|is|were|was n't|looks|love|try|happy|with|great|slow|very"
    "|really|not|and|but|of|for|overall|,|.|!|;|-|(|)|{|}|'|İ"
)


@st.composite
def examples(draw: st.DrawFn) -> Example:
    tokens = st.lists(st.sampled_from(VOCABULARY.split("|")), max_size=10)
    text = draw(tokens.map(" ".join) | st.text(max_size=30))
    bounds = st.integers(0, len(text))
    terms = st.none() | st.sampled_from(text.split(" ")) | st.builds(lambda a, b: text[a:b], bounds, bounds)
    return example(text, *draw(st.lists(st.tuples(terms, terms), max_size=2)))


@settings(derandomize=True, max_examples=400, deadline=None)
@given(examples())
def test_any_rewrite_is_one_new_line_with_every_term(source):
    terms = [term for quad in source.quads for term in (quad.aspect, quad.opinion) if term and term.strip()]
    for kind in KINDS:
        if (text := rewrite(source, kind)) is not None:
            assert text == tidy(text) != ""
            assert text.lower() != tidy(source.text).lower()
            assert all(re.search(rf"(?<!\w){re.escape(tidy(term))}(?!\w)", text, re.IGNORECASE) for term in terms)
