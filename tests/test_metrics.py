import json

import pytest
from conftest import asqp, write_jsonl

from asqp.data.quads import Example, Quad
from asqp.metrics.f1 import Counts, count, count_as_published, count_element, total
from asqp.metrics.summary import summarise

A = Quad("fried rice", "food quality", "dry", "negative")
B = Quad(None, "service general", None, "positive")


def test_quads_are_compared_as_sets():
    assert count([A, A, B], [A, A, B]) == (2, 2, 2)
    assert count([A], [A._replace(aspect=" fried  rice ")]) == (1, 1, 1)
    assert count([A], [A._replace(aspect="Fried rice")]) == (0, 1, 1)
    assert count([A, B], [A, None, None]) == (1, 3, 2)


def test_an_element_is_compared_as_the_set_of_its_values():
    predicted = [A._replace(opinion="soggy"), A._replace(aspect="rice"), None]
    assert [count_element([A, B], predicted, name) for name in ("aspect", "category")] == [(1, 3, 2), (1, 2, 2)]


def test_the_published_scorer_counts_repeats_and_folds_it():
    assert count_as_published([A, B], [A, A, B._replace(aspect="It"), None]) == (3, 4, 2)


def test_scores_are_micro_averages_in_percent():
    counts = total([Counts(1, 1, 1), Counts(0, 3, 1)])
    assert (counts.precision, counts.recall, counts.f1) == (25, 50, pytest.approx(100 / 3))
    assert Counts(0, 0, 2).f1 == Counts(0, 0, 2).precision == Counts(0, 2, 0).recall == 0
    assert Counts().f1 == 100


def row(split, index, hits):
    counts = (hits, 1, 1)
    return {"split": split, "index": index, "counts": counts, "published_counts": counts, "predicted": [], "cut_off": 0}


@pytest.mark.parametrize(("attacked", "standard"), [(20, 50), (19, 50), (10, 100)])
def test_the_gap_is_taken_on_the_attacked_sentences_when_they_are_few(attacked, standard):
    test = [row("test", index, index < 10) for index in range(20)]
    scores = summarise(test + [row("adv", index, 0) for index in range(attacked)] * 2)
    assert (scores["test_f1"], scores["standard_f1"], scores["gap"]) == (50, standard, standard)
    assert scores["adv_coverage"] == 5 * attacked


def test_the_score_command(tmp_path):
    gold = write_jsonl(tmp_path / "gold", [Example("a", (A, B)).to_json(), Example("b", (A,)).to_json()])
    rows = [Example("a", (A,)).to_json(), Example("b", (A._replace(polarity="odd"),)).to_json()]
    scores = json.loads(asqp("score", gold, write_jsonl(tmp_path / "found", rows), "--json").stdout)
    assert (scores["precision"], scores["recall"], scores["f1"]) == (50, pytest.approx(100 / 3), 40)
    short = asqp("score", gold, write_jsonl(tmp_path / "found", rows[:1]))
    assert short.returncode == 2 and "has 1 sentences" in short.stderr
