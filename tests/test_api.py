"""`asqp.run`, `asqp.results`, `asqp.read` and `asqp.score`."""

import json
import os
import re
import sys

import polars as pl
import pytest
from conftest import ROOT, run

import asqp

LEXICON = ROOT / "examples/plugins/lexicon.py"
SWEEP = {"name": "mine", "plugins": [LEXICON], "base": {"dataset": "sample", "method": "lexicon"}, "seeds": [1]}
GOOD, BAD = (
    asqp.Quad("food", "food quality", "good", "positive"),
    asqp.Quad(None, "service general", "slow", "negative"),
)


def test_run_gives_the_rows_of_results_csv_and_leaves_the_process_as_it_was(tmp_path, capsys):
    environment = dict(os.environ)
    first = asqp.run(SWEEP, tmp_path, executor="process", set={"lexicon.min_count": [1, 3]}, attack="none")
    changed = {name for name, _ in os.environ.items() ^ environment.items()}
    assert "2 to run" in capsys.readouterr().err
    assert changed <= {"KMP_DUPLICATE_LIB_OK", "KMP_INIT_AT_FORK"}  # which scikit-learn sets when nltk imports it
    written = pl.read_csv(tmp_path / "sweeps/mine/report/results.csv")
    assert first.equals(asqp.results(tmp_path)) and first.columns == written.columns
    assert first["test_f1"].to_list() == pytest.approx(written["test_f1"].to_list()) and first["test_f1"][0] > 0
    assert first["attack"].to_list() == ["none", "none"] and first["lexicon.min_count"].to_list() == [1, 3]

    second = asqp.run(SWEEP, tmp_path, executor="process", name="other", seeds=[1, 2], attack="none")
    assert "1 to run" in capsys.readouterr().err and second["key"][0] == first["key"][0]
    assert asqp.results(tmp_path).equals(second) and asqp.results(tmp_path, "mine").equals(first)


def test_a_dry_run_gives_the_planned_runs_and_writes_nothing(tmp_path):
    rows = asqp.run(SWEEP, tmp_path / "runs", dry_run=True, seeds=[1, 2])
    assert rows.select("method", "seed", "status").rows() == [("lexicon", 1, "pending"), ("lexicon", 2, "pending")]
    assert not (tmp_path / "runs").exists()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: asqp.run(SWEEP, epoch=1), "Did you mean 'epochs'"),
        (lambda: asqp.run(SWEEP | {"axes": {"top_k": [30]}}), "axes.top_k: 30 is not allowed"),
        (lambda: asqp.run(SWEEP, dryrun=True), "Did you mean 'dry_run'"),
        (lambda: asqp.run(SWEEP | {"epochs": 3}), "sweep: epochs: epochs is a setting. Put it under `base`"),
        (lambda: asqp.run(SWEEP | {"plugins": [LEXICON.with_name("none.py")]}), "none.py: cannot be read"),
        (lambda: asqp.run(SWEEP, executor="local"), "Give ray or process"),
        (lambda: asqp.run(SWEEP, time_budget="soon"), "not a length of time"),
        (lambda: asqp.run(SWEEP, "gs://bucket/runs"), "addresses are not supported"),
        (lambda: asqp.run(["mine.yaml"]), "is not a path"),
        (lambda: asqp.results("nowhere"), "no W&B log"),
        (lambda: asqp.read("nowhere.csv"), "cannot be read"),
        (lambda: asqp.read("a.csv", polarities={"conflict": "drop"}), "'drop' is not a meaning"),
        (lambda: asqp.score([], []), "gold: there are no examples"),
        (lambda: asqp.score([asqp.Example("a", [GOOD])], [[GOOD]]), "predicted: example 1: .* is not an example"),
        (lambda: asqp.score([asqp.Example("a", [("a", "b")])], []), "gold: example 1: .* is not asqp.Quad"),
        (lambda: asqp.score([asqp.Example("a", [GOOD])], [asqp.Example("b")]), "'a'"),
    ],
)
def test_bad_input_raises_input_error(tmp_path, monkeypatch, call, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(asqp.InputError, match=message):
        call()
    assert not list(tmp_path.iterdir())


def test_score_gives_what_the_command_does_for_paths_and_for_examples(tmp_path):
    gold = [asqp.Example("good food , slow", (GOOD, BAD)), asqp.Example("nothing")]
    predicted = [asqp.Example("nothing", (BAD, GOOD)), asqp.Example("good food , slow", (GOOD,))]
    paths = tmp_path / "gold.jsonl", tmp_path / "predicted.jsonl"
    for path, examples in zip(paths, (gold, predicted), strict=True):
        path.write_text("".join(json.dumps(example.to_json()) + "\n" for example in examples))
    assert asqp.read(str(paths[0])) == gold
    shown = json.loads(run("score", *paths, "--json").stdout)
    for sides in [paths, (gold, predicted), (str(paths[0]), iter(predicted)), (gold, paths[1])]:
        found = asqp.score(*sides)
        assert (found.precision, found.recall, found.f1) == (shown["precision"], 50, 40)
    assert repr(found) == "<precision 33.33, recall 50.00, F1 40.00: hits=1, predicted=3, gold=2>"


def test_the_docs_list_the_names_that_are_offered():
    assert set(re.findall(r"`asqp\.(\w+)", (ROOT / "docs/api.md").read_text())) == {*asqp.__all__, "__version__"}


@pytest.mark.slow
def test_a_notebook_runs_its_own_method_on_ray_twice(tmp_path, monkeypatch):
    import nbformat
    from nbclient import NotebookClient

    head, body = LEXICON.read_text().split("@asqp.register")
    sweep = "asqp.run({'name': 'cells', 'base': {'dataset': 'sample', 'method': 'lexicon'}, 'seeds': [1]})"
    show = f"print('F1', {sweep}['test_f1'][0])"
    edited = body.replace("min_count: int = 1", "min_count: int = 3")
    cells = [head, f"@asqp.register{body}", show, show, f"@asqp.register{edited}", show]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable), prepend=os.pathsep)  # noqa: PTH120
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    NotebookClient(notebook, timeout=400, resources={"metadata": {"path": tmp_path}}).execute()
    said = ["".join(output.get("text", "") for output in notebook.cells[n].outputs) for n in (2, 3, 5)]
    assert [re.search(r"(\d) to run", text)[1] for text in said] == ["1", "0", "1"]
    assert "\x1b" not in "".join(said)
    first, again, after_the_edit = (float(re.search(r"^F1 (.*)", text, re.MULTILINE)[1]) for text in said)
    assert first == again != after_the_edit and first > 0
