"""The keys `test_on` and `categories`."""

import json
from pathlib import Path

import pytest
from conftest import f1_by_hand, report_rows, run, stored_rows, write_jsonl

import asqp
from asqp.data.quads import Example, Quad
from asqp.data.subsets import training_subset
from asqp.errors import InputError

BASE = "base: {dataset: sample, method: lexicon, attack: none}"


def test_sentences_that_a_run_trained_on_are_left_out_and_counted(lexicon_sweep, sample):
    seen = [Example(example.text.upper(), example.quads) for example in sample.train[:40]]
    write_jsonl(Path("mixed.jsonl"), [example.to_json() for example in (*seen, *sample.test[:30])])
    write_jsonl(Path("seen.jsonl"), [example.to_json() for example in training_subset(sample.train, 0.5, 1)])
    done = lexicon_sweep(f"{BASE}\naxes: {{fraction: [0.5, 1]}}\ntest_on: [mixed.jsonl, seen.jsonl, sample]")
    half = len(set(training_subset(sample.train, 0.5, 1)) & set(sample.train[:40]))
    rows, (first, second) = report_rows("transfer"), report_rows("results")
    assert [(row["test_set"], int(row["overlap"]), int(row["sentences"])) for row in rows[:4]] == [
        *(("mixed.jsonl", half, 70 - half), ("seen.jsonl", 120, 0), ("sample", 0, 100), ("mixed.jsonl", 40, 30))
    ]
    assert float(rows[3]["f1"]) == pytest.approx(f1_by_hand(stored_rows(second["key"])[:30]))
    assert (rows[1]["f1"], rows[2]["f1"]) == ("", first["test_f1"])
    assert "Transfer" in done.stdout and "without categories" not in done.stdout


def test_other_categories_are_pointed_out_or_mapped(lexicon_sweep, sample):
    theirs = {name: name.upper().replace(" ", "#") for name in sample.categories}
    other = [Example(e.text, tuple(q._replace(category=theirs[q.category]) for q in e.quads)) for e in sample.test]
    write_jsonl(Path("other.jsonl"), [example.to_json() for example in other])
    assert "The category sets differ: other.jsonl has" in lexicon_sweep(f"{BASE}\ntest_on: [other.jsonl]").stdout
    (row,), (own,) = report_rows("transfer"), report_rows("results")
    triplets = f1_by_hand(stored_rows(own["key"]), ("aspect", "opinion", "polarity"))
    assert (float(row["f1"]), float(row["f1_without_categories"])) == (0, pytest.approx(triplets)) and triplets > 5

    names = {name: ours for ours, name in theirs.items()} | {"FOOD#QUALTY": "x"}
    done = lexicon_sweep(f"{BASE}\ntest_on: other.jsonl\ncategories: {json.dumps(names)}")
    assert report_rows("transfer")[0]["f1"] == own["test_f1"] and "differ" not in done.stdout
    assert "'FOOD#QUALTY'." in done.stderr


def test_kept_weights_are_only_scored(launcher, tiny_data):
    launcher()
    assert launcher.preview("test_on: [sample]")["reasons"] == {"evaluation": 1}
    assert launcher("test_on: [sample]") == {"finished": 1} and not launcher.steps
    (found,) = json.loads(launcher.store.measurements(launcher.plan("test_on: [sample]").runs[0].key)[1]["transfer"])
    assert found["sentences"] == 2


def test_rest16_has_trained_on_most_of_rest15(lexicon_sweep, shared):
    lexicon_sweep("base: {dataset: rest16, method: lexicon, lexicon.min_count: 50, attack: none}\ntest_on: [rest15]")
    assert [(row["overlap"], row["sentences"], row["in_dev"]) for row in report_rows("transfer")] == [
        ("442", "95", "94")
    ]


def test_a_missing_test_set_is_named_before_anything_trains(plan_of):
    with pytest.raises(InputError, match=r"sweep.yaml:1: test_on: 'rest61' is not a built-in dataset.*'rest16'"):
        plan_of("test_on: [rest61]")


def test_score_maps_the_categories_of_both_sides(tmp_path):
    def file(name, *categories):
        quads = tuple(Quad("soup", category, "hot", "positive") for category in categories)
        return write_jsonl(tmp_path / name, [Example("hot soup", quads).to_json()])

    files = file("gold", "food quality", "food style", "noise"), file("predicted", "FOOD#QUALITY", "prices")
    names = {"food#quality": "food", "Food Quality": "food", "food style": "food", "noise": "skip"}
    assert asqp.score(*files) == (0, 2, 3) and asqp.score(*files, categories=names) == (1, 2, 1)
    done = run("score", *files, "--json", *(f"--category={old}={new}" for old, new in names.items()))
    assert (
        json.loads(done.stdout)["f1"] == pytest.approx(200 / 3) and "skipped for the category 'noise': 1" in done.stderr
    )
    assert "THEIRS=YOURS" in run("score", *files, "--category", "food").stderr


def test_a_new_test_set_leaves_earlier_launches_in_the_running(lexicon_sweep):
    lexicon_sweep(f"{BASE}\naxes: {{lexicon.min_count: [1, 50]}}")
    lexicon_sweep(f"{BASE}\naxes: {{lexicon.min_count: [50]}}\ntest_on: [sample]")
    assert "lexicon.min_count=1 " in run("export", "--to", "model").stderr
