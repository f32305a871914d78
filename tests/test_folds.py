"""The keys `split` and `folds`."""

import csv
import json
import random
from dataclasses import replace
from pathlib import Path
from statistics import fmean, variance

import numpy as np
import pytest
from conftest import ROOT, f1_by_hand, report_rows, run, stored_rows, write_jsonl
from folds import simulate
from scipy import stats

import asqp
from asqp.data.grouped_split import by_folds, by_shares
from asqp.data.leaks import leaks
from asqp.data.quads import Example, Quad
from asqp.errors import InputError
from asqp.hardware import Hardware
from asqp.plan.starter import starter
from asqp.report.statistics import RESAMPLES, Score, difference

REVIEWS = ROOT / "examples/reviews.csv"


def with_review_ids(path, examples, column="Review ID"):
    with path.open("w", newline="") as file:
        rows = ([f"r{n // 3}", e.text, *quad] for n, e in enumerate(examples) for quad in e.quads or [[""] * 4])
        csv.writer(file).writerows([[column, "text", *Quad._fields], *rows])
    return path


def with_near_duplicates(examples):
    return [*examples, *(Example(f"Honestly {e.text}", e.quads) for e in examples[:40] if len(e.text.split()) > 7)]


def test_the_shares_are_met_whatever_the_order_of_the_rows(sample):
    examples = with_near_duplicates(sample.train)
    parts = by_shares(examples, (0.7, 0.1, 0.2), False)
    assert [len(part) / len(examples) for part in parts] == pytest.approx([0.7, 0.1, 0.2], abs=0.005)
    assert not leaks(dict(zip("abc", parts, strict=True))) and len(examples) > 260
    shuffled = random.Random(0).sample(examples, len(examples))
    assert list(map(set, by_shares(shuffled, (0.7, 0.1, 0.2), False))) == list(map(set, parts))


@pytest.mark.parametrize("count", [2, 5, 10])
def test_each_sentence_is_tested_once_and_no_fold_leaks(sample, count):
    examples = with_near_duplicates(sample.train)
    folds = by_folds(examples, count, 0.1, False)
    assert sorted(e.text for *_, test in folds for e in test) == sorted(e.text for e in examples)
    for parts in folds:
        assert sum(map(len, parts)) == len({e for part in parts for e in part}) == len(examples)
        assert not leaks(dict(zip("abc", parts, strict=True)))
        assert [len(part) for part in parts[1:]] == pytest.approx([0.1 * len(examples), len(examples) / count], abs=2)


def test_text_from_one_template_can_still_be_split():
    quads = (Quad("soup", "food", "hot", "positive"),)
    examples = [Example(f"The soup was hot on day {n}", quads) for n in range(20)]
    assert list(map(len, by_shares(examples, (0.8, 0.1, 0.1), False))) == [16, 2, 2]
    with pytest.raises(InputError, match="only 4 groups of related ones, and 5 are needed"):
        by_folds(examples[:4], 5, 0.1, False)


@pytest.mark.parametrize(
    "key", ["folds: 3\nsplit: {group_by: visit}", "split: {shares: [0.6, 0.2, 0.2], group_by: visit}"]
)
@pytest.mark.parametrize("kind", ["csv", "jsonl"])
def test_group_by_keeps_a_review_together(plan_of, tmp_path, sample, key, kind):
    examples = sample.train[:90]
    with_review_ids(tmp_path / "d.csv", examples, "Visit")
    write_jsonl(tmp_path / "d.jsonl", [e.to_json() | {"visit": n // 3} for n, e in enumerate(examples)])
    inputs, review = (
        plan_of(f"base: {{dataset: d.{kind}}}\n{key}").inputs,
        {e.text: n // 3 for n, e in enumerate(examples)},
    )
    for fold in inputs.folds:
        parts = [{review[e.text] for e in part} for part in inputs.dataset(f"d.{kind}", fold).splits.values()]
        assert sum(map(len, parts)) == 30 and min(map(len, parts)) >= 3


@pytest.mark.parametrize(
    ("key", "message"),
    [
        (
            "split: {group_by: reviewer}",
            "no column 'reviewer' for group_by. Beside its text and labels it has 'Review ID'",
        ),
        ("split: {shares: [70, 10, 20]}", r"sweep.yaml:2: split.shares.*a share above 0 and below 1"),
        ("split: {shares: [0.8, 0.2]}", "which add up to 1"),
        ("split: {share: [0.8, 0.1, 0.1]}", "Did you mean 'shares'"),
        ("folds: 1", "from 2 to 100"),
        ("folds: 11\nsplit: {group_by: review_id}", "only 10 groups of related ones, and 11 are needed"),
    ],
)
def test_a_bad_split_is_named(plan_of, tmp_path, sample, key, message):
    with_review_ids(tmp_path / "d.csv", sample.train[:30])
    with pytest.raises(InputError, match=message):
        plan_of(f"base: {{dataset: d.csv}}\n{key}")


def test_a_folder_keeps_its_splits_unless_it_is_cross_validated(plan_of):
    plain, split, folded = plan_of("seeds: [1]"), plan_of("seeds: [1]\nsplit: {}"), plan_of("seeds: [1]\nfolds: 4")
    assert plain.runs[0].key == split.runs[0].key and "no effect on sample" in split.notes[0]
    assert [len(folded.inputs.dataset("sample", run.fold).test) for run in folded.runs] == [100] * 4


@pytest.mark.parametrize(("size", "key"), [(90, "folds"), (1100, "split")])
def test_init_chooses_by_the_size_of_the_data(tmp_path, plan_of, size, key):
    words = [f"w{n}" for n in range(500)]
    texts = [random.Random(n).sample(words, 6) for n in range(size)]
    examples = [Example(" ".join(text), (Quad(text[0], "food", text[1], "positive"),)) for text in texts]
    assert run("init", with_review_ids(tmp_path / "d.csv", examples), "--to", tmp_path / "s.yaml").exit_code == 0
    spec = plan_of((tmp_path / "s.yaml").read_text()).spec
    assert (spec.folds, spec.split.group_by) == (5 if key == "folds" else None, "Review ID")


@pytest.mark.parametrize(
    ("copies", "gpus", "method", "members"), [(1, 0, "generate", 3), (1, 1, "mvp", 3), (5, 1, "generate", 1)]
)
def test_init_proposes_an_ensemble_for_few_labels(sample, plan_of, copies, gpus, method, members):
    dataset = replace(sample, train=[*sample.train] * copies)
    text = starter("first", "sample", dataset, Hardware(2, gpus, 10**10), {})
    assert {(cell.settings.method, cell.settings.ensemble) for cell in plan_of(text).runs_of} == {(method, members)}


def test_a_cell_pools_its_folds_and_is_pruned_and_exported_as_one(lexicon_sweep):
    text = f"base: {{dataset: {REVIEWS}, method: lexicon}}\naxes: {{lexicon.min_count: [1, 2, 50]}}\nfolds: 3"
    done = lexicon_sweep(f"{text}\nprune: {{rungs: [0.5]}}\nbaseline: {{lexicon.min_count: 2}}")
    runs, (best, baseline, pruned) = report_rows("results"), report_rows("f1")
    assert [(run["fold"], run["status"]) for run in runs[::4]] == [
        ("1", "finished"),
        ("2", "finished"),
        ("3", "pruned"),
    ]
    assert {run["status"] for run in runs[6:]} == {"pruned"} and "pool its 3 folds" in done.stdout

    tested = [[stored_rows(run["key"]) for run in own] for own in (runs[:3], runs[3:6])]
    pooled = [row for fold in tested[0] for row in fold]
    assert sorted(row["sentence"] for row in pooled) == sorted(example.text for example in asqp.read(REVIEWS))
    assert float(best["test_f1"]) == pytest.approx(f1_by_hand(pooled)) != fmean(map(f1_by_hand, tested[0]))
    assert (best["finished"], pruned["pruned"]) == ("1", "1")
    assert float(best["dev_f1"]) == pytest.approx(fmean(float(run["dev_f1"]) for run in runs[:3]))
    attacked = [row for run in runs[:3] for row in stored_rows(run["key"], "adv")]
    assert float(report_rows("robustness")[0]["adv_f1"]) == pytest.approx(f1_by_hand(attacked))
    (probe,) = (row for row in report_rows("probes")[:4] if row["probe"] == "embedding")
    assert float(probe["adv_f1"]) == pytest.approx(f1_by_hand([r for r in attacked if r["probe"] == "embedding"]))
    assert float(report_rows("subtasks")[0]["aope_f1"]) == pytest.approx(f1_by_hand(pooled, ("aspect", "opinion")))

    change = float(best["test_f1"]) - float(baseline["test_f1"])
    by_fold = [f1_by_hand(ours) - f1_by_hand(theirs) for ours, theirs in zip(*tested, strict=True)]
    margin = stats.t.ppf(0.975, 2) * ((1 / 3 + 100 / 170) * variance(by_fold)) ** 0.5
    assert (float(best["low"]), float(best["high"])) == pytest.approx((change - margin, change + margin))

    assert run("export", "--to", "model").exit_code == 0
    chosen = max(runs[:3], key=lambda run: float(run["dev_f1"]))
    card = Path("model/README.md").read_text()
    assert f"fold {chosen['fold']}" in card and f"{f1_by_hand(pooled):.2f} (seed 1)" in card
    assert json.loads(Path("model/asqp.json").read_text())["scores"]["test_f1"] == float(chosen["test_f1"])
    assert "0 to run" in lexicon_sweep(f"{text}\nprune: {{rungs: [0.5]}}\nbaseline: {{lexicon.min_count: 2}}").stderr


def test_what_a_seed_does_to_every_fold_widens_the_interval():
    def cell(*shifts):
        scores = ([shift + fold for fold in (1, 2, 3, 6)] for shift in shifts)
        return {n: Score(fmean(own), np.zeros(RESAMPLES), 99, own, 0.25) for n, own in enumerate(scores)}

    nothing = dict.fromkeys((0, 1), Score(0, np.zeros(RESAMPLES), 99, [0] * 4, 0.25))
    for shifts, of_seeds in (((0, 0), 0), ((-2, 2), 8 / 2)):
        margin = stats.t.ppf(0.975, 3) * (0.5 * variance([1, 2, 3, 6]) + of_seeds) ** 0.5
        assert difference([(cell(*shifts), nothing)]).high == pytest.approx(3 + margin)


def test_with_no_effect_the_test_holds_its_level_where_a_plain_one_does_not():
    found = simulate(500, 300, 5, 1, by_training=0.2)
    assert 0.005 < found.ours <= 0.05 + 2 * (0.05 * 0.95 / 500) ** 0.5 < min(found.plain, found.bootstrap)


def test_a_seed_with_a_failed_fold_counts_nowhere(lexicon_sweep):
    first = by_folds(asqp.read(REVIEWS), 3, 0.1, False)[0][0]
    fault = f"assert self.options.min_count > 1 or [e.text for e in examples] == {[e.text for e in first]!r}"
    plugin = Path("lexicon.py")
    plugin.write_text(plugin.read_text().replace("until):\n", f"until):\n        {fault}\n"))
    base = f"base: {{dataset: {REVIEWS}, method: lexicon, attack: none}}\nfolds: 3\nretries: 0"
    lexicon_sweep(f"{base}\naxes: {{lexicon.min_count: [1, 50]}}", status=1)
    assert float(report_rows("results")[0]["dev_f1"]) > float(report_rows("f1")[1]["dev_f1"])
    assert [row["run_count"] for row in report_rows("compute")] == ["1", "3"] and not report_rows("f1")[0]["dev_f1"]
    assert "min_count=50" in run("export", "--to", "model").stderr
