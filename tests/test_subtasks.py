"""Scores of some elements, and of quads with implicit terms."""

import json

import pytest
from conftest import f1_by_hand, report_rows, run, stored_rows, write_jsonl

import asqp
from asqp.data.quads import Example, Quad

TEXT = "hot soup, slow, the bill"
GOLD = [("soup", "food", "hot", "positive"), (None, "service", "slow", "negative"), ("bill", "price", None, "negative")]
FOUND = [
    ("soup", "food", "hot", "positive"),
    ("soup", "style", "hot", "positive"),
    (None, "service", "slow", "neutral"),
    ("bill", "price", "slow", "negative"),
]


@pytest.fixture
def files(tmp_path):
    sides = {"gold": GOLD, "found": FOUND}
    return [write_jsonl(tmp_path / n, [Example(TEXT, [Quad(*q) for q in its]).to_json()]) for n, its in sides.items()]


@pytest.mark.parametrize(
    ("elements", "counts"),
    [
        ("aspect,category,polarity", (2, 4, 3)),
        ("ASTE", (1, 3, 3)),
        ("opinion, aspect", (2, 3, 3)),
        ("opinion", (2, 2, 3)),
    ],
)
def test_elements_are_scored_together(files, elements, counts):
    found = json.loads(run("score", *files, "--elements", elements, "--json").stdout)
    assert (found["hits"], found["predicted"], found["gold"]) == counts == asqp.score(*files, elements=elements)
    assert found["f1"] == pytest.approx(200 * counts[0] / sum(counts[1:]))
    terms = {name: (its["hits"], its["predicted"], its["gold"]) for name, its in found["terms"].items()}
    assert terms == {"ea_eo": (1, 3, 1), "ia_eo": (0, 1, 1), "ea_io": (0, 0, 1), "ia_io": (0, 0, 0)}


def test_an_unknown_element_is_named(files):
    done = run("score", *files, "--elements", "aspect,opinon")
    assert done.exit_code == 2 and "Did you mean 'opinion'?" in done.stderr


def test_the_table_needs_no_logged_sentence(lexicon_sweep):
    lexicon_sweep("base: {dataset: sample, method: lexicon, attack: none}\nlog_text: false")
    (row,), rows = report_rows("subtasks"), stored_rows(report_rows("results")[0]["key"])
    expected = {
        "tasd_f1": f1_by_hand(rows, ("aspect", "category", "polarity")),
        "aste_f1": f1_by_hand(rows, ("aspect", "opinion", "polarity")),
        "aope_f1": f1_by_hand(rows, ("aspect", "opinion")),
        "ea_eo_f1": f1_by_hand(rows, keep=lambda quad: quad["aspect"] and quad["opinion"]),
        "ia_eo_f1": 0,
    }
    assert {name: float(row[name]) for name in expected} == pytest.approx(expected) and expected["tasd_f1"] > 0
