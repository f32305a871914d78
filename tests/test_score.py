"""How `asqp score` pairs two files, reads a run's predictions, and explains a low score."""

import json
import os
import random

import pytest
from conftest import ROOT, run, write_jsonl

from asqp.data.quads import Example, Quad
from asqp.metrics.summary import summarise

TEA = Quad("tea", "drinks quality", "Good", "positive")
SOUP = Quad("soup", "food quality", "Thin", "negative")
RUNS = [min(folder.glob("workdir/store/runs/*/predictions.json")) for folder in sorted(ROOT.glob("tests/released/0.*"))]


@pytest.fixture
def saved(tmp_path):
    def save(name, *rows):
        return write_jsonl(tmp_path / name, [Example(text, tuple(quads)).to_json() for text, *quads in rows])

    return save


def scored(*arguments):
    done = run("score", *arguments, "--json")
    assert done.exit_code == 0, done.stderr
    return json.loads(done.stdout)["f1"], done.stderr


def refused(*arguments):
    done = run("score", *arguments)
    assert done.exit_code == 2
    return done.stderr


def test_shuffled_files_score_as_ordered_ones(saved, sample):
    rows = [(example.text, *example.quads) for example in sample.test]
    found = [(text.upper().replace(" .", "."), *quads[: n % 3]) for n, (text, *quads) in enumerate(rows)]
    gold, (f1, said) = saved("gold", *rows), scored(saved("gold", *rows), saved("ordered", *found))
    assert 40 < f1 < 90 and not said
    shuffled = saved("shuffled", *random.Random(1).sample(found, len(found)))
    assert scored(gold, shuffled) == (
        f1,
        said + "The files have the same sentences in different orders, so they are paired by their text.\n",
    )
    wrong, said = scored(gold, shuffled, "--by-position")
    assert wrong < 10 and "leave out --by-position" in said


def test_repeated_sentences_find_their_partners(saved):
    gold = saved("gold", ("Good tea", TEA), ("good tea",), ("Thin soup", SOUP), ("Thin soup", SOUP))
    assert (
        scored(gold, saved("a", ("Thin soup", SOUP), ("good tea",), ("Thin soup", SOUP), ("Good tea", TEA)))[0] == 100
    )
    f1, said = scored(gold, saved("b", ("thin soup", SOUP), ("good tea", TEA)))
    assert f1 == 100 and "scored once" in said
    gold = saved("gold", ("Good tea", TEA), ("Good tea",), ("Hello",))
    assert "gold:1: 'Good tea' is repeated" in scored(gold, saved("c", ("Hello",), ("Good tea",), ("Good tea", TEA)))[1]


def test_by_position_is_advised_only_where_it_can_be_right(saved):
    gold = saved("gold", ("Good tea !", TEA), ("Thin soup !", SOUP))
    ordered = saved("ordered", ("Good tea", TEA), ("Thin soup", SOUP))
    assert "add --by-position" in refused(gold, ordered) and scored(gold, ordered, "--by-position")[0] == 100
    shuffled = saved("shuffled", ("Thin soup", SOUP), ("Good tea !", TEA))
    said = refused(gold, shuffled)
    assert (
        "gold:2: 'Thin soup !' is not in the predicted" in said and "shuffled:1: 'Thin soup' is not in the gold" in said
    )
    assert "--by-position" not in said
    assert "makes this score wrong" in scored(gold, shuffled, "--by-position")[1]
    short = saved("short", ("Thin soup !", SOUP))
    assert "gold:1: 'Good tea !' is not in the predicted file" in refused(gold, short)
    assert "short:1: the files part here" in refused(gold, short, "--by-position")


@pytest.mark.parametrize("path", RUNS, ids=lambda path: path.parts[-6])
def test_a_stored_run_scores_what_its_sweep_reported(path, tmp_path):
    rows = json.loads(path.read_text())["rows"]
    reported = summarise(rows)
    assert scored(path)[0] == scored(path, path)[0] == reported["test_f1"]
    for split in {row["split"] for row in rows}:
        own = [{"text": row["sentence"], "quads": row["gold"]} for row in rows if row["split"] == split]
        gold = write_jsonl(tmp_path / split, own[::-1])
        f1, said = scored(gold, path)
        assert f1 == scored(path, "--split", split)[0] == reported[f"{split}_f1"] and f"{split} rows are scored" in said
        assert scored(path, gold)[0] == 100


def test_a_run_under_eval_limit_is_scored_on_its_own_sentences(saved, sample, tmp_path):
    reported = summarise(json.loads(RUNS[-1].read_text())["rows"])
    f1, said = scored(ROOT / "asqp/data/sample/test.jsonl", RUNS[-1])
    assert f1 == reported["test_f1"] and "8 of its 100 sentences" in said
    whole = saved("whole", *[(e.text, *e.quads) for e in (*sample.train, *sample.dev, *sample.test)])
    for split, options in (("test", []), ("dev", ["--split", "dev"])):
        f1, said = scored(whole, RUNS[-1], *options)
        assert f1 == reported[f"{split}_f1"] and f"8 {split} rows" in said and "8 of its 400" in said

    row = {"split": "test", "sentence": "Good tea", "gold": [TEA._asdict()], "predicted": [TEA._asdict()]}
    stored = write_jsonl(tmp_path / "predictions.json", [{"rows": [row]}])
    assert scored(saved("repeats", ("Good tea", SOUP), ("Hello",), ("Good tea", TEA)), stored)[0] == 100


def test_a_stored_run_that_cannot_be_scored_is_refused(saved, tmp_path):
    gold = saved("gold", ("Good tea", TEA))
    assert "'Good tea' is not in the predicted file" in refused(gold, RUNS[-1])
    assert "as a second file" in refused(gold) and "cannot be read" in refused(tmp_path / "absent")
    assert "--split: neither" in refused(gold, gold, "--split", "dev")
    rows = [row for row in json.loads(RUNS[-1].read_text())["rows"] if row["split"] != "adv"]
    path = write_jsonl(tmp_path / "run", [{"rows": rows}])
    assert "no adv rows" in refused(path, "--split", "adv")
    for content in (path.read_text()[:-40], '{"rows": [{"split": "test", "predicted": []}]}'):
        path.write_text(content)
        assert "damaged" in refused(gold, path)


def test_a_stored_run_may_be_long_or_indented_and_another_file_a_pipe(saved, tmp_path):
    rows = json.loads(RUNS[-1].read_text())["rows"]
    for indent in (None, 2):
        (tmp_path / "run").write_text(json.dumps({"more": "x", "rows": rows * 10}, indent=indent))
        assert scored(tmp_path / "run")[0] == summarise(rows)["test_f1"]
    gold, (reading, writing) = saved("gold", ("Good tea", TEA)), os.pipe()
    os.write(writing, gold.read_bytes())
    os.close(writing)
    assert scored(gold, f"/dev/fd/{reading}")[0] == 100
    os.close(reading)


@pytest.mark.parametrize(
    ("tea", "soup", "f1", "expected"),
    [
        (
            {"category": "BEVERAGE"},
            {"category": "FOOD#QUALITY"},
            0,
            "share no category, so no quad can match. The gold file has 'food quality', and the predicted file has "
            "'FOOD#QUALITY'",
        ),
        (
            {},
            {"category": "Food_Quality"},
            50,
            "found:2: the quad has 'Food_Quality' where its gold has 'food quality'",
        ),
        ({"opinion": "good"}, {"opinion": "thin"}, 0, "implicit term: 2."),
        ({}, {"aspect": "it"}, 50, "has 'it' where its gold has 'NULL'"),
        ({"polarity": "great"}, {}, 50, "found:1: 'great' is not a polarity"),
        ({"aspect": "Good", "opinion": "tea"}, {"aspect": "Thin", "opinion": None}, 0, "aspect and opinion exchanged"),
        ({"aspect": "cup"}, {"polarity": "positive"}, 0, ""),
    ],
    ids=["categories", "one-category", "case", "implicit", "polarity", "exchanged", "just-wrong"],
)
def test_a_score_that_spelling_lowers_says_so(saved, tea, soup, f1, expected):
    implicit = SOUP._replace(aspect=None)
    gold = saved("gold", ("Good tea", TEA), ("Thin", implicit))
    found = scored(gold, saved("found", ("Good tea", TEA._replace(**tea)), ("Thin", implicit._replace(**soup))))
    assert found[0] == f1 and expected in found[1] and found[1].count("\n") == bool(expected)


def test_another_tokenisation_of_the_sentence_costs_no_right_term(tmp_path):
    quad = {"aspect": "soup", "category": "food quality", "opinion": "isn't good", "polarity": "negative"}
    raw = write_jsonl(tmp_path / "raw.jsonl", [{"text": "The soup isn't good.", "quads": [quad]}])
    tokenised = write_jsonl(tmp_path / "tokenised.jsonl", [{"text": "The soup is n't good .", "quads": [quad]}])
    for files in ((raw, tokenised), (tokenised, raw)):
        assert json.loads(run("score", *files, "--json").stdout)["f1"] == 100
