import json
from collections import Counter

import pytest
from conftest import asqp, write_jsonl

from asqp.data.quads import Example, Quad
from asqp.errors import InputError
from asqp.rewrite.augment import rewrite_all
from asqp.rewrite.teachers import KINDS, PROBES, load_teacher

HAM = Example("Salty ham .", (Quad("ham", "food quality", "Salty", "negative"),))
LONG = Example("well , " * 6 + "Salty ham .", HAM.quads)


@pytest.fixture
def teacher(tmp_path):
    rows = [{"source": HAM.text, "kind": "harden", "text": "Salty jam ."}]
    rows += [{"source": e.text, "kind": kind, "text": f"I say : {e.text}"} for e in (HAM, LONG) for kind in KINDS]
    write_jsonl(tmp_path / "rewrites.jsonl", rows)
    return load_teacher("file:rewrites.jsonl", tmp_path)


def test_only_sentences_below_tau_are_hardened(teacher):
    def kinds(mode, tau=15):
        return [(r.source_index, r.kind) for r in rewrite_all([HAM, LONG], mode, teacher, tau).accepted]

    assert len(LONG.text.split()) == 15
    assert kinds("bisada") == [(0, "harden"), (0, "normalize"), (1, "normalize")]
    assert kinds("hard") == [(0, "harden")]
    assert kinds("hard", tau=16) == [(0, "harden"), (1, "harden")]
    assert kinds("normal") == [(0, "normalize"), (1, "normalize")]
    assert rewrite_all([HAM], "hard", teacher).rejected == {"lost a term": 1}


def test_the_attack_takes_two_different_probes(sample):
    outcome = rewrite_all(sample.test, "attack", load_teacher("rules"))
    assert outcome.covered >= 0.95 * len(sample.test)
    assert max(Counter(rewrite.source_index for rewrite in outcome.accepted).values()) == 2
    assert len({(rewrite.source_index, rewrite.kind) for rewrite in outcome.accepted}) == len(outcome.accepted)
    assert {rewrite.kind for rewrite in outcome.accepted} == set(PROBES)


@pytest.mark.parametrize(
    ("row", "cause"),
    [({"source": "a", "kind": "normalise", "text": "b"}, "Did you mean 'normalize'"), ({"source": "a"}, "needs")],
)
def test_a_bad_rewrite_file_is_named(tmp_path, row, cause):
    with pytest.raises(InputError, match=f"r.jsonl:1: .*{cause}"):
        load_teacher(f"file:{write_jsonl(tmp_path / 'r.jsonl', [row])}")


def test_the_rewrite_commands_output_serves_as_a_teacher(tmp_path, tiny_data):
    first = asqp("rewrite", tiny_data / "train.jsonl", "--mode", "bisada")
    assert {json.loads(line)["kind"] for line in first.stdout.splitlines()} == {"harden", "normalize"}
    (tmp_path / "r.jsonl").write_text(first.stdout)
    second = asqp("rewrite", tiny_data / "train.jsonl", "--mode", "bisada", "--teacher", f"file:{tmp_path}/r.jsonl")
    assert (second.stdout, second.stderr) == (first.stdout, first.stderr)


def test_recorded_rewrites_match_whatever_the_unicode_form_of_their_accents(tmp_path):
    row = {"source": "Thin cre\u0300me .", "kind": "normalize", "text": "The cre\u0300me is thin ."}
    teacher = load_teacher(f"file:{write_jsonl(tmp_path / 'r.jsonl', [row])}")
    source = Example("Thin cr\u00e8me .", (Quad("cr\u00e8me", "food", None, "negative"),))
    (rewrite,) = rewrite_all([source], "normal", teacher).accepted
    assert rewrite.example == Example("The cr\u00e8me is thin .", source.quads)


def test_a_kind_may_have_any_letter_case_and_a_null_rewrite_is_a_rejection(tmp_path):
    rows = [{"source": HAM.text, "kind": " Normalize", "text": text} for text in (None, "The ham is salty .")]
    outcome = rewrite_all([HAM], "bisada", load_teacher(f"file:{write_jsonl(tmp_path / 'r.jsonl', rows)}"))
    assert (len(outcome.accepted), outcome.rejected, outcome.missing) == (1, {"empty": 1}, {"harden": 1})
