"""The report, the status and the dashboard of sweeps whose cells are a plugin's."""

import json
import shutil
from pathlib import Path

import polars as pl
import pytest
from conftest import asqp, run

from asqp.config.settings import Settings
from asqp.config.sweep_file import load_sweep
from asqp.executors.in_process import InProcessExecutor
from asqp.hardware import Hardware
from asqp.launcher.launch import launch
from asqp.monitor import view
from asqp.monitor.live_tables import with_status
from asqp.monitor.status import read_status
from asqp.monitor.studies import storage_of
from asqp.plan.axes import applies, cell_name, tabulated
from asqp.plan.baselines import choice_notes, choose_baselines
from asqp.plan.plan import make_plan
from asqp.report.build import all_tables, load_results
from asqp.report.charts.every import charts
from asqp.report.charts.series import under_each_backbone
from asqp.report.comparisons import effects
from asqp.report.finding import findings
from asqp.report.layout import layout_of, where
from asqp.report.published import published
from asqp.report.results import Results
from asqp.report.savings import pruning_table
from asqp.report.tables import f1_table

RELEASED = Path(__file__).parent / "released/0.4.0/workdir"
PLUGIN = """
import json
import asqp

@asqp.register("lexicon")
class Lexicon(asqp.Method):
    class Options(asqp.Options):
        min_count: int = 1
        mark: bool | int | str | None = None

    def train(self, examples, until):
        seen = [quad for example in examples for quad in example.quads if quad.opinion]
        self.known = list({quad: 0 for quad in seen if seen.count(quad) >= self.options.min_count})

    def predict(self, texts):
        return [[quad for quad in self.known if quad.opinion in text] for text in texts]

    def save(self, folder):
        (folder / "known.json").write_text(json.dumps(self.known))

    def load(self, folder):
        self.known = [asqp.Quad(*quad) for quad in json.loads((folder / "known.json").read_text())]
"""
AWKWARD = "<b>a,b|$x_1$"
GENERATE = Settings().effective()
LEXICON = {"dataset": "rest15", "fraction": 1.0, "method": "lexicon", "augment": "none", "attack": "none"}


def launched(folder, text):
    """The work directory of a sweep whose plugin is then gone."""
    (folder / "lexicon.py").write_text(PLUGIN)
    (folder / "sweep.yaml").write_text(f"name: mine\nplugins: [lexicon.py]\n{text}")
    plan = make_plan(load_sweep(folder / "sweep.yaml", 0))
    launch(plan, folder / "runs", Hardware(1, 0, 8 * 10**9), executor=InProcessExecutor)
    (folder / "lexicon.py").unlink()
    return folder / "runs"


@pytest.fixture(scope="module")
def alone(tmp_path_factory):
    """Its last cell knows no quad, and is pruned."""
    text = f"""
base: {{dataset: sample, method: lexicon}}
axes: {{lexicon.mark: [null, 3, "{AWKWARD}"]}}
include: [{{lexicon.min_count: 99}}]
seeds: [1]
prune: {{rungs: [0.5]}}
"""
    return launched(tmp_path_factory.mktemp("alone"), text)


@pytest.fixture(scope="module")
def beside(tmp_path_factory, tiny_t5, tiny_data):
    text = f"""
base: {{dataset: {tiny_data}, backbone: {tiny_t5}, recipe: fast, steps: 2, eval_limit: 3, attack: none}}
axes: {{method: [generate, lexicon], lexicon.min_count: [1, 99]}}
seeds: [1, 2]
baseline: {{method: generate}}
"""
    return launched(tmp_path_factory.mktemp("beside"), text)


def test_the_report_needs_no_plugin_and_its_csv_is_the_runs(alone, tmp_path):
    done = asqp("report", alone, "--to", tmp_path)
    assert done.returncode == 0 and "F1: mine, profile full, sample, method lexicon\n" in done.stdout
    runs = load_results(alone).frame
    assert (tmp_path / "results.csv").read_text() == runs.write_csv()
    assert runs["lexicon.mark"].to_list() == [None, "3", AWKWARD, None]
    assert runs["lexicon.min_count"].to_list() == [1, 1, 1, 99]
    for name in ("backbone", "order", "loss", "updates", "train_examples", "train_cut_off", "engine"):
        assert runs[name].null_count() == 4
    page = (tmp_path / "index.html").read_text()
    assert "&lt;b&gt;a,b|$x_1$" in page and AWKWARD not in page


def test_pruning_is_told_without_updates(alone):
    results = load_results(alone)
    table = pruning_table(results)
    assert table.header == ["outcome", "cells", "runs", "seconds spent", "seconds saved"]
    assert [row[:3] for row in table.rows] == [["pruned at 50%", "1", "1"], ["finished", "3", "3"]]
    assert table.frame["updates_done"].to_list() == table.frame["updates_saved"].to_list() == [None, None]
    slow = Results(results.sweep, results.runs.with_columns(train_seconds=600 * pl.col("share")), results.logs)
    sentence = "Pruning stopped 1 of 4 runs early, and saved about 5 min of 40 min of training."
    assert pruning_table(slow).notes[0] == sentence


def test_dev_curves_go_by_the_share_of_training(alone):
    points = [(point.series, point.x, point.mark) for point in charts(load_results(alone))["dev"].points]
    assert points[:2] == [("lexicon.min_count 1", 0.5, ""), ("lexicon.min_count 1", 1, "")]
    assert points[-1] == ("lexicon.min_count 99", 0.5, "pruned")


def test_options_choose_and_arrange_cells(alone):
    results = load_results(alone)
    for value, cells in [("3", [1]), (AWKWARD, [2]), ("null", [0, 3]), ("null, 3", [0, 1, 3])]:
        assert where(results, [f"lexicon.mark={value}"]).runs["cell"].to_list() == cells
    assert f1_table(where(results, ["lexicon.mark=3"])).header[0] == "method"
    assert findings(where(results, ["lexicon.mark=3"]))[0].name == "lexicon.min_count 1, lexicon.mark 3"
    table = f1_table(results, layout_of("lexicon.mark", "lexicon.min_count", results.settings))
    assert [row[0] for row in table.rows] == ["-", "3", AWKWARD]
    assert set(table.groups) == {"", "lexicon.min_count 1", "lexicon.min_count 99"}
    for name in ("min_count", "lexicon.min_cuont"):
        done = run("report", alone, "--rows", name)
        assert done.exit_code != 0 and "lexicon.min_count" in done.stderr


def test_a_method_without_a_backbone_is_tested_against_generate(beside):
    results = load_results(beside)
    assert results.baselines == {1: 0, 2: 0}
    tests = results.differences
    assert len(tests) == 2 and tests.select("difference", "low", "high", "p").null_count().row(0) == (0, 0, 0, 0)
    contrasts = effects(results).select("axis", "value", "against", "pairs").rows()
    assert contrasts == [("method", "lexicon", "generate", 2), ("lexicon.min_count", "99", "1", 1)]
    tables = {name: make(results) for name, make in all_tables().items()}
    assert [row[:2] for row in tables["f1"].rows] == [["generate", "-"], ["lexicon", "1"], ["lexicon", "99"]]
    assert "updates" not in tables["f1"].header + tables["ablation"].header
    assert "Updates leave out the methods that count none: lexicon." in tables["pruning"].notes


def test_a_condition_keeps_the_methods_that_it_has_no_effect_on(beside):
    results = load_results(beside)
    assert len(where(results, ["steps=2"]).chosen) == 3
    assert [cell["method"] for cell in where(results, ["lexicon.min_count=99"]).chosen] == ["generate", "lexicon"]
    assert f1_table(where(results, ["method=lexicon"])).title.endswith(", method lexicon")


def test_the_dashboard_names_the_methods_and_follows_mixed_options(beside, alone):
    names = [tile.name for group in view.groups(read_status(beside)) for tile in group.tiles]
    assert names == ["method=generate", "method=lexicon lexicon.min_count=1", "method=lexicon lexicon.min_count=99"]
    status, results = read_status(alone), load_results(alone)
    assert len(storage_of(status).get_all_trials(0)) == 4
    status["cells"][1]["runs"][0] |= {"status": "running", "share": 0.1}
    unlogged = Results(results.sweep, results.runs.with_columns(status=pl.lit("pending")))
    assert with_status(f1_table(unlogged), status).rows[1][1:3] == ["3", "1 running"]


def test_baselines_are_shared_across_methods_by_dataset_and_fraction():
    def chosen(baselines, others):
        cells = [{"settings": cell, "baseline": cell in baselines} for cell in (*baselines, *others)]
        choices = choose_baselines(cells)
        return {cell: choice.baseline for cell, choice in choices.items()}, choice_notes(cells, choices)

    small = GENERATE | {"backbone": "small"}
    assert chosen([LEXICON], [GENERATE, small, small | {"fraction": 0.5}]) == ({1: 0, 2: 0}, [])
    assert chosen([GENERATE, LEXICON], [GENERATE | {"augment": "hard"}, LEXICON | {"lexicon.n": 2}])[0] == {2: 0, 3: 1}
    hard = {"augment": "hard", "tau": 15}
    assert chosen([GENERATE | hard, Settings(order="gas").effective()], [LEXICON | hard])[0] == {2: 0}
    baselines, notes = chosen([GENERATE, small], [LEXICON])
    assert baselines == {2: 1} and notes[0].startswith("Several baselines have the same dataset and fraction: ")


@pytest.mark.parametrize(
    ("values", "column"),
    [
        ([True, None, False], [True, None, False]),
        ([2, 0.5], [2.0, 0.5]),
        ([True, 2, 0.1234567, "auto", None], ["true", "2", "0.1234567", "auto", None]),
        ([1, "1", "-", None], ["1", '"1"', '"-"', None]),
        ([1, 2**70], ["1", str(2**70)]),
    ],
)
def test_an_options_values_fit_one_column_and_stay_apart(values, column):
    found = [cell["lexicon.mark"] for cell in tabulated([LEXICON | {"lexicon.mark": value} for value in values])]
    assert json.dumps(found) == json.dumps(column)


def test_a_null_setting_is_a_value_only_for_a_method_that_uses_it():
    stepper = LEXICON | {"method": "stepper"}
    cells = tabulated([GENERATE, LEXICON, stepper, stepper | {"steps": 4}])
    assert [applies(cell, "steps") for cell in cells] == [True, False, True, True]


def test_a_cell_is_named_for_its_method_and_drawn_beside_each_backbone():
    cell = LEXICON | {"lexicon.min_count": 2}
    assert cell_name(cell, ["order", "backbone"]) == "lexicon"
    assert cell_name(cell, ["method", "lexicon.min_count"]) == "lexicon, min_count 2"
    cells = [{"dataset": d, "backbone": b} for d, b in [("a", "small"), ("a", "base"), ("a", None), ("b", None)]]
    assert [cell["backbone"] for cell in under_each_backbone(cells)] == ["small", "base", "small", "base", None]


@pytest.mark.parametrize("change", [{"method": "mine"}, {"loss": "focal"}, {"template": "json"}, {"order": "mine"}])
def test_no_published_figure_is_a_plugins(change):
    cell = Settings(order="ilo", beams=5).effective()
    assert published(cell) and published(cell | change) is None and published(LEXICON) is None


def test_an_earlier_release_has_the_one_method_and_loss(tmp_path):
    assert load_results(RELEASED).runs.select("method", "loss").unique().rows() == [("generate", "cross-entropy")]
    (shutil.copytree(RELEASED, tmp_path / "runs") / "sweeps/stored").mkdir(parents=True)
    assert {cell["settings"]["method"] for cell in read_status(tmp_path / "runs")["cells"]} == {"generate"}


def test_a_work_directory_does_not_show_the_sweeps_of_one_inside_it(alone, tmp_path):
    outer = shutil.copytree(RELEASED, tmp_path / "outer")
    shutil.copytree(alone / "wandb", outer / "inner/wandb", ignore_dangling_symlinks=True)
    notes = []
    assert load_results(outer, note=notes.append).sweep["name"] == "stored" and not notes
    load_results(tmp_path, note=notes.append)
    assert "mine" in notes[0] and "stored" in notes[0]
