"""The tables of a made-up sweep whose truth is known."""

import csv
import io
import re

import polars as pl
import pytest
from click.testing import CliRunner
from conftest import ROOT
from simulated import grid, write_sweep

from asqp.cli.report import TABLE_NAMES, report
from asqp.config.settings import DECODER_DEFAULTS, Settings
from asqp.config.sweep_file import load_sweep
from asqp.errors import InputError
from asqp.plan.grid import expand
from asqp.registry import METHODS
from asqp.report.build import all_tables, load_results, write_report
from asqp.report.comparisons import effects, effects_table
from asqp.report.finding import findings
from asqp.report.formats import as_csv, as_latex, as_markdown, as_text
from asqp.report.layout import Layout, layout_of, where
from asqp.report.published import figures, published, published_table
from asqp.report.results import Results
from asqp.report.savings import pruning_table
from asqp.report.tables import ablation_table, f1_table, robustness_table

DATASETS = ["rest15", "rest16"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """ILO gains with top_k, and DLO is the baseline's equal. DLO's top 10 is pruned on Rest16."""
    folder = tmp_path_factory.mktemp("logs")
    cells = grid({"lr": 3e-4}, dataset=DATASETS, order=["paraphrase"])
    cells += grid({"beams": 5}, dataset=DATASETS, order=["dlo", "ilo"], top_k=[3, 10])
    write_sweep(
        folder,
        cells,
        skill=lambda cell: (cell["order"] == "ilo") * (0.4 + cell.get("top_k", 0) / 10),
        baseline={"order": "paraphrase"},
        pruned=lambda cell: (cell["dataset"], cell["order"], cell.get("top_k")) == ("rest16", "dlo", 10),
        steps=4,
    )
    return folder


@pytest.fixture(scope="module")
def results(folder):
    return load_results(folder)


def test_the_planted_differences_are_found_and_no_other(results):
    tests = results.differences.filter(pl.col("score") == "test_f1").rows(named=True)
    assert len(tests) == 7
    for test in tests:
        assert (test["p_holm"] < 0.05) == (results.settings[test["cell"]]["order"] == "ilo")
        assert test["low"] < test["difference"] < test["high"] and test["p"] <= test["p_holm"]
    assert [(f.name, f.outcome) for f in findings(results)] == [("ilo, top_k 10", "better")] * 2
    assert findings(where(results, ["order=dlo", "dataset=rest15"]))[0].outcome == "noise"


def test_choosing_cells_does_not_weaken_the_correction(results):
    part = where(results, ["dataset=rest15", "top_k=3.0", "order=dlo, ilo"])
    assert part.cells.select("cell", "p_holm").equals(results.cells.select("cell", "p_holm")[[2, 4]])
    assert "top_k 3" in f1_table(part).title
    assert [cell["order"] for cell in where(results, ["top_k=3"]).chosen].count("paraphrase") == 2


def test_an_axis_effect_is_the_mean_over_matching_complete_cells(results):
    found = {(row["axis"], row["value"]): row for row in effects(results).filter(score="test F1").rows(named=True)}
    assert {name: (row["against"], row["pairs"]) for name, row in found.items()} == {
        ("dataset", "rest16"): ("rest15", 4),
        ("order", "dlo"): ("paraphrase", 3),
        ("order", "ilo"): ("paraphrase", 4),
        ("top_k", "10"): ("3", 3),
    }
    assert found["order", "ilo"]["difference"] == pytest.approx(results.cells.filter(order="ilo")["vs_baseline"].mean())
    assert found["order", "ilo"]["p_holm"] < 0.001 < 0.05 < found["order", "dlo"]["p"]


def test_a_pivot_has_each_cell_once_and_marks_each_datasets_best(results):
    table = f1_table(results, Layout(rows=("order",)))
    assert table.header[: table.left] == ["order", "top_k", "lr", "beams"]
    assert list(dict.fromkeys(table.groups)) == ["", *DATASETS]
    assert [row[:2] for row in table.rows] == [
        ["paraphrase", "-"],
        *([o, k] for o in ("dlo", "ilo") for k in ("3", "10")),
    ]
    columns = [n for n, name in enumerate(table.header) if name == "test F1"]
    assert {place: mark for place, mark in table.marks.items() if place[1] in columns} == {
        (row, column): mark for column in columns for row, mark in ((4, "best"), (3, "second"))
    }
    assert table.rows[2][columns[1] - 3 : columns[1] + 1] == ["pruned at 50%", "", "", ""]
    best = table.rows[4][columns[0]]
    assert (
        best.endswith("*")
        and f"**{best[:-1]}\\***" in as_markdown(table)
        and f"\033[1m{best}\033[0m" in as_text(table, styled=True)
    )
    assert rf"\textbf{{{best[:5]}" in as_latex(table) and r"\cmidrule(lr){5-11}" in as_latex(table)
    assert re.sub(r"\033\[\dm", "", as_text(table, styled=True)) == as_text(table)


def test_the_smallest_gap_is_the_best(results):
    table = robustness_table(where(results, ["dataset=rest15"]))
    (row,) = [r for (r, c), mark in table.marks.items() if (table.header[c], mark) == ("gap", "best")]
    assert table.frame["gap"].arg_min() == row


@pytest.mark.parametrize("layout", [None, Layout(), Layout((), ("top_k", "order")), Layout(("top_k",), ())])
def test_each_figure_can_be_traced_to_its_runs(results, layout):
    table, scores = f1_table(results, layout), dict(results.runs.select("wandb_id", "test_f1").iter_rows())
    traced = {place: runs for place, runs in table.runs.items() if table.header[place[1]] == "test F1"}
    assert len(set(traced.values())) == len(traced) == 9
    for (row, column), runs in traced.items():
        assert table.rows[row][column].startswith(f"{sum(map(scores.get, runs.split())) / 5:.2f} ± ")
        assert runs in as_csv(table.frame) and runs in as_latex(table)


def test_the_ablation_stars_what_is_beyond_noise(results):
    table = ablation_table(results)
    changes = [row[table.header.index("change")] for row in table.rows]
    assert changes[0] == "baseline" and [change.endswith("*") for change in changes[1:]] == [False, False, True, True]


def test_one_seed_gives_no_interval(tmp_path):
    write_sweep(tmp_path, grid({}, order=["gas", "dlo"]), lambda c: len(c) / 9, {"order": "gas"}, seeds=1, steps=4)
    results = load_results(tmp_path)
    assert "95% interval" not in f1_table(results).header
    for name in ("f1", "ablation", "differences", "effects"):
        assert "With one seed, no interval can be given." in all_tables()[name](results).notes
    assert "no interval can be given" in findings(results)[0].verdict


def test_a_null_setting_is_a_value_unless_it_has_no_effect(tmp_path):
    cells = grid({}, order=["gas", "dlo"], dropout=[None, 0.3], scorer=[None, "other"])
    write_sweep(tmp_path, cells, lambda _: 0, {"order": "gas"}, seeds=2, sentences=20, steps=4)
    results = load_results(tmp_path)
    assert results.baselines == {2: 0, 3: 0, 4: 1, 5: 1}
    assert results.cells["scorer"].to_list() == [None, None, None, "other", None, "other"]
    assert where(results, ["scorer=other", "dropout=null"]).cells["cell"].to_list() == [0, 3]


def test_a_pivot_shows_updates_that_differ_across_it(results):
    longer = Results(results.sweep, results.runs.with_columns(updates=pl.col("top_k").fill_null(1)), results.logs)
    assert "updates" in f1_table(longer, Layout(columns=("top_k",))).header
    assert "updates" not in f1_table(results, Layout(columns=("top_k",))).header


def test_results_without_their_logs_still_give_a_report(results, tmp_path):
    write_report(Results(results.sweep, results.runs), tmp_path)
    assert "No interval can be given" in (tmp_path / "f1.md").read_text()


def test_an_axis_with_no_pair_is_named(results):
    declared = Results(results.sweep | {"axes": ["order", "top_k"]}, results.runs, results.logs)
    assert "No two complete cells differ in this alone: top_k." in effects_table(declared.only([0, 2, 5])).notes


def test_what_pruning_saved(results):
    assert pruning_table(results).notes[0] == "Pruning saved 5% of the updates, and about 25 min of 8.3 h of training."


def test_published_figures_stand_beside_cells_with_their_settings(results):
    table = f1_table(where(results, ["dataset=rest15"]))
    assert [row[table.header.index("paper")] for row in table.rows] == ["46.93", "48.18", "", "49.05", ""]
    assert "Extract-Classify-ACOS" in as_text(published_table(results))
    ilo = {"order": "ilo", "beams": 5}
    assert published(Settings(**ilo, backbone="t5-base", attack="none").effective())["f1"] == 49.05
    for change in {"recipe": "fast"}, {"eval_limit": 80}, {"epochs": 5}, {"augment": "hard"}, {"dropout": 0.0}:
        assert published(Settings(**ilo, **change).effective()) is None


def test_the_sweep_files_have_a_cell_for_every_published_result(monkeypatch):
    monkeypatch.setattr("asqp.methods.simrp.find_spec", lambda _: True)  # as if its parser were installed

    def defaults(values):
        own = METHODS[values.get("method", "generate")].defaults
        return DECODER_DEFAULTS if "Instruct" in values.get("backbone", "") else own

    retired = ["teacher=api:deepseek-chat", "attack=api:deepseek-chat"]  # the files name the paper's model's successor
    changes = dict.fromkeys(("pilot", "orders", "templates", "topk"), ()) | {
        "robustness": retired,
        "ablation": retired,
    }
    specs = [load_sweep(ROOT / f"sweeps/{name}.yaml", 1, changes=own).spec for name, own in changes.items()]
    specs.append(load_sweep(ROOT / "sweeps/systems.yaml", 1, "base").spec)
    rows = [published(cell.settings.effective()) for spec in specs for cell in expand(spec, "", defaults)]
    assert not any(spec.prune.rungs for spec in specs)
    found = {tuple(row[name] for name in figures()[0]) for row in rows if row}
    assert found == {tuple(row.values()) for row in figures() if row["setup"]}


def test_published_f1_agrees_with_its_precision_and_recall():
    rows = [row for row in figures() if row["setup"] and row["recall"]]
    assert len(rows) > 120
    assert all(abs(2 / (1 / row["precision"] + 1 / row["recall"]) - row["f1"]) < 0.11 for row in rows)


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ("order", "there is no `=`"),
        ("oder=dlo", "Did you mean 'order'"),
        ("order=ilo-max", "no cell has order 'ilo-max'. Use paraphrase, dlo, ilo."),
        ("tau=15", "has no effect on any cell"),
    ],
)
def test_a_bad_condition(results, condition, message):
    with pytest.raises(InputError, match=re.escape(message)):
        where(results, [condition])


def test_a_bad_layout(results):
    with pytest.raises(InputError, match="no cell meets this"):
        where(results, ["order=dlo", "order=ilo"])
    with pytest.raises(InputError, match="--rows: there is no setting 'topk'"):
        layout_of("order,topk", None)
    with pytest.raises(InputError, match="order is in --rows too"):
        layout_of("order", "order")


def test_the_command(folder):
    assert list(all_tables()) == list(TABLE_NAMES)
    options = ["--table", "f1", "--rows", "order", "--columns", "top_k", "--where", "dataset=rest15", "--format", "csv"]
    rows = list(csv.DictReader(io.StringIO(CliRunner().invoke(report, [str(folder), *options]).stdout)))
    assert [(row["order"], row["top_k 10 finished"]) for row in rows] == [
        ("paraphrase", ""),
        ("dlo", "5"),
        ("ilo", "5"),
    ]
