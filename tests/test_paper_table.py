"""What a paper needs: another system's predictions, named rows, marks, a caption, any comparison, and the cost."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest
from conftest import ROOT, f1_by_hand, program, report_rows, run, stored_rows, write_jsonl

import asqp
from asqp.data.quads import Example
from asqp.data.write import csv_lines
from asqp.store.store import END

LABELS = r"""labels:
  - {when: {method: lexicon}, name: "Lexicon & co_"}
  - {when: {method: predictions}, name: 'Theirs \input{x} (100%)'}
"""


def knowing(examples, every):
    """Right on every so many sentences, and silent on the others."""
    return [Example(example.text, example.quads * (n % every == 0)) for n, example in enumerate(examples)]


def expected_f1(examples, every):
    hits, gold = (sum(len(example.quads) for example in its) for its in (examples[::every], examples))
    return 200 * hits / (hits + gold)


def save(name, examples):
    return write_jsonl(Path(name), [example.to_json() for example in examples])


def test_a_table_with_two_datasets_and_another_system_compiles(lexicon_sweep, sample):
    Path("other").mkdir()
    for name, examples in {"train": sample.train[:150], "dev": sample.test[:30], "test": sample.dev}.items():
        save(f"other/{name}.jsonl", examples)
    for seed in (1, 2, 3):
        save(f"theirs-{seed}.jsonl", [*knowing(sample.test, 1), *knowing(sample.dev, 9 + seed)][::-1])
    lexicon_sweep(
        "base: {attack: none, predictions.path: 'theirs-{seed}.jsonl'}\nseeds: [1, 2, 3]\nbaseline: {method: lexicon}\n"
        f"axes: {{dataset: [sample, other], method: [lexicon, predictions]}}\n{LABELS}"
    )
    rows = report_rows("results")
    assert [float(row["test_f1"]) for row in rows[9:]] == pytest.approx(
        [expected_f1(sample.dev, n) for n in (10, 11, 12)]
    )
    assert [row["label"][:7] for row in report_rows("f1")] == ["Lexicon", "Theirs "] * 2

    options = "--table", "f1", "--columns", "dataset", "--caption", "F1 in % on {both}", "--label", "tab:main"
    latex = run("report", *options, "--format", "latex").stdout
    ours, theirs = (line.partition(r" \\ %")[0].split(" & ") for line in latex.splitlines() if "% runs" in line)
    assert ours[0] == r"Lexicon \& co\_" and len(theirs) == 7 and "*" not in "".join(ours)
    assert ["*" in entry for entry in theirs[3::3]] == [float(row["p_holm"]) < 0.05 for row in report_rows("f1")[1::2]]
    assert "{*}" in theirs[3] and "*" not in theirs[6]
    assert "\\caption{F1 in \\% on \\{both\\}}\n\\label{tab:main}" in latex
    assert "--label" in run("report", "--label", "a}b").stderr
    page = Path("runs/sweeps/test/report/index.html").read_text()
    assert "<h3>other: Theirs" in page and "Lexicon &amp; co_" in page

    assert run("export", "--to", "model", "--dataset", "sample").exit_code == 0
    assert json.loads(Path("model/asqp.json").read_text())["method"] == "lexicon"
    assert "no model to export" in run("export", "--to", "m", "--where", "method=predictions").stderr

    Path("paper.tex").write_text(
        rf"\documentclass{{article}}\usepackage{{booktabs}}\begin{{document}}{latex}\end{{document}}"
    )
    subprocess.run([program("pdflatex"), "-halt-on-error", "paper"], check=True, capture_output=True, timeout=60)
    assert r"\newlabel{tab:main}{{1}" in Path("paper.aux").read_text()


def test_predictions_need_no_dev_and_no_attack_and_are_never_pruned(lexicon_sweep, sample):
    Path("theirs.csv").write_text(
        "".join(csv_lines(Example(f" {e.text.lower()}", e.quads) for e in knowing(sample.test, 2)))
    )
    text = (
        "base: {dataset: sample}\n"
        "axes: {method: [lexicon, predictions], lexicon.min_count: [1, 50], augment: [none, hard]}\n"
        "overrides: [{when: {method: predictions}, set: {predictions.path: theirs.csv}}]\n"
        "prune: {rungs: [0.5], within: []}"
    )
    lexicon_sweep(text)
    *ours, theirs = report_rows("results")
    assert [row["status"] for row in ours] == ["finished", "finished", "pruned", "pruned"]
    assert (theirs["status"], theirs["dev_f1"], theirs["adv_f1"]) == ("finished", "", "")
    assert float(theirs["test_f1"]) == pytest.approx(expected_f1(sample.test, 2))
    assert "-1" not in run("status").stdout.partition("Best")[2] and "lexicon" in run("export", "--to", "model").stderr
    logs = len(list(Path("runs/wandb").glob("offline-*")))
    assert "0 to run" in lexicon_sweep(text).stderr and len(list(Path("runs/wandb").glob("offline-*"))) == logs

    shutil.copy(f"runs/store/runs/{ours[0]['key']}/predictions.json", "theirs.csv")  # which has dev and the attack
    assert "1 to run" in lexicon_sweep(text).stderr
    scores = ("dev_f1", "test_f1", "adv_f1")
    assert [report_rows("results")[-1][name] for name in scores] == [ours[0][name] for name in scores]


def test_a_missing_test_sentence_is_named(lexicon_sweep, sample):
    save("theirs.jsonl", sample.test[:7] + sample.test[9:])
    said = lexicon_sweep(
        "base: {dataset: sample, method: predictions, predictions.path: theirs.jsonl}", status=2
    ).stderr
    assert (
        sample.test[7].text[:50] in said and "2 of 100" in said and "sweep.yaml:1" in said and not Path("runs").exists()
    )
    assert "predictions.path: it has no default" in lexicon_sweep("base: {method: predictions}", status=2).stderr


def test_any_two_cells_are_compared_also_across_sweeps(lexicon_sweep, sample):
    base = "base: {dataset: sample, method: lexicon, attack: none, fraction: 0.5}\nseeds: [1, 2, 3]"
    lexicon_sweep(f"{base}\naxes: {{lexicon.min_count: [1, 3]}}\nbaseline: {{lexicon.min_count: 3}}")
    in_report, runs = report_rows("differences")[0], report_rows("results")
    found = json.loads(run("compare", "--a", "lexicon.min_count=1", "--b", "lexicon.min_count=3", "--json").stdout)
    scores = [f1_by_hand(stored_rows(each["key"])) for each in runs]
    assert found["difference"] == pytest.approx((sum(scores[:3]) - sum(scores[3:])) / 3)
    assert [found[name] for name in ("low", "high", "p")] == [float(in_report[name]) for name in ("low", "high", "p")]

    Path("copy").mkdir()
    for name, examples in sample.splits.items():
        save(f"copy/{name}.jsonl", examples)
    lexicon_sweep(
        f"name: second\n{base}", "--set", "dataset=copy", "--set", "lexicon.min_count=3", "--workdir", "elsewhere"
    )
    sides = "--a", "lexicon.min_count=1", "--b", "source=elsewhere", "--b", "sweep=second"
    across = json.loads(run("compare", *sides, "--json").stdout)
    assert [across[name] for name in ("difference", "low", "p")] == [found[name] for name in ("difference", "low", "p")]
    assert f"A minus B: {found['difference']:+.2f} points" in run("compare", *sides).stdout

    assert (
        "Add --a lexicon.min_count=VALUE, with one of 1, 3"
        in run("compare", "--a", "method=lexicon", *sides[2:]).stderr
    )
    assert "no finished run with a gap" in run("compare", *sides, "--score", "gap").stderr
    lexicon_sweep(f"name: second\n{base}", "--set", "eval_limit=50", "--seeds", "1", "--workdir", "elsewhere")
    done = run("compare", *sides)
    assert done.exit_code == 2 and "(sample with eval_limit 50) is not that of --a (sample)" in done.stderr


def test_labels_name_rows_and_series_and_keep_what_tells_namesakes_apart(lexicon_sweep):
    done = lexicon_sweep(
        "base: {dataset: sample, method: lexicon, attack: none}\n"
        "axes: {lexicon.min_count: [1, 2, 3], fraction: [0.5, 1]}\n"
        "overrides: [{when: {lexicon.min_count: 3}, set: {eval_limit: 20}}]\n"
        "labels: [{when: {lexicon.min_count: 1, method: lexicon}, name: All}, {when: {method: lexicon}, name: Few}, "
        "{when: {lexicon.min_count: 9}, name: None}]"
    )
    names = ["All", "Few, lexicon.min_count 2", "Few, lexicon.min_count 3"]
    assert list(dict.fromkeys(row["series"] for row in report_rows("figures/fraction"))) == names
    wide = run("report", "--table", "f1", "--columns", "fraction", "--format", "markdown").stdout
    assert [line.split("|")[1].strip() for line in wide.splitlines()[4:7]] == names
    assert "no cell gets the name 'None'" in done.stderr
    assert run("report", "--where", "label=All", "--table", "f1", "--format", "csv").stdout.count("\nAll,") == 2


def test_the_cost_of_each_cell_and_a_pruned_rows_dev_score(launcher, tiny_t5, tmp_path, monkeypatch):
    from transformers import AutoModelForSeq2SeqLM

    monkeypatch.chdir(tmp_path)
    text = "axes: {lr: [1e-2, 1e-9], beams: [1, 2]}\nseeds: [1, 2]\nprune: {rungs: [0.75], keep: 0.25}"
    changes = "epochs=40", "freeze_embeddings=false", "eval_limit=4", "dropout=0", "constrained=true"
    launcher(text + "\nbaseline: {lr: 1e-2}", *changes)
    shown = run("report", "--table", "compute").stdout
    costs, runs = report_rows("compute"), launcher.plan(text, *changes).runs
    measured = [launcher.store.measurements(each.key) for each in runs]
    assert [int(row["updates"]) for row in costs] == [80, 80, 60, 60]  # two cells share each training
    assert shown.splitlines()[7].split()[:3] == ["total", "8", str(len(launcher.steps))]
    seconds = sum(found[END]["train_seconds"] for found in measured[:2])
    assert sum(float(row["train_seconds"]) for row in costs[:2]) == pytest.approx(seconds)
    assert float(costs[2]["eval_seconds"]) == pytest.approx(sum(found[0.75]["eval_seconds"] for found in measured[4:6]))
    weights = AutoModelForSeq2SeqLM.from_pretrained(tiny_t5).num_parameters()
    assert {(row["device"], int(row["trained_parameters"])) for row in costs} == {("cpu", weights)}
    assert all(1e8 < int(row["peak_memory"]) < 2e10 for row in costs)

    pruned = report_rows("f1")[2]
    at_rung = sum(found[0.75]["scores"]["dev_f1"] for found in measured[4:6]) / 2
    assert (pruned["pruned_at"], pruned["dev_f1"], pruned["test_f1"]) == ("0.75", "", "")
    for layout in ((), ("--columns", "beams")):
        row = next(line for line in run("report", *layout).stdout.splitlines() if "pruned at 75%" in line)
        assert f"{at_rung:.2f}" in row.split()
    assert asqp.results("runs")["status"].to_list() == ["finished"] * 4 + ["pruned"] * 4


def test_the_tutorial_shows_the_example_as_it_is():
    assert (ROOT / "examples/paper.yaml").read_text() in (ROOT / "docs/tutorial.md").read_text()
