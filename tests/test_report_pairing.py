"""Which cells a report sets against each other: effects, lines of figures, and baselines."""

import subprocess
import sys
from itertools import count

import pytest
from simulated import write_sweep

from asqp.plan.baseline_notes import baseline_notes
from asqp.plan.logged_plan import plan_fields
from asqp.report.build import load_results
from asqp.report.charts.every import charts
from asqp.report.comparisons import differences_table, effects, effects_table
from asqp.report.finding import findings
from asqp.report.layout import where
from asqp.report.pairing import OLD_LOG
from asqp.report.results import Results
from asqp.report.tables import ablation_table, f1_table

BASE = "base: {dataset: sample, order: dlo, top_k: 1}\n"
SLOW_THIRD = "axes: {top_k: [1, 2]}\ninclude: [{top_k: 3, lr: 1e-6}]"
new_and_old = pytest.mark.parametrize("old", [False, True], ids=["new log", "old log"])


@pytest.fixture
def reported(plan_of, tmp_path):
    """The results of made-up runs of a real plan. Only a tiny learning rate has an effect."""
    folders = (tmp_path / f"logs-{n}" for n in count())

    def results(text, old=False):
        plan, folder = plan_of(BASE + text), next(folders)
        cells = [cell.settings.effective() for cell in plan.runs_of]
        write_sweep(folder, cells, lambda cell: -3 * (cell["lr"] < 1e-5), {}, seeds=2, sentences=40, steps=4)
        found = load_results(folder)
        for logged, cell in zip(found.sweep["cells"], plan.runs_of, strict=True):
            logged["baseline"] = cell.baseline
        sweep = found.sweep | {"axes": list(plan.spec.axes)} | ({} if old else plan_fields(plan))
        return Results(sweep, found.runs, found.logs)

    return results


def contrasts(results):
    rows = effects(results).filter(score="test F1").select("axis", "value", "against", "pairs", "along_with")
    return rows.rows()


def lines(results, name="top_k"):
    found = {}
    for point in charts(results)[name].points:
        found.setdefault(point.series, []).append(point.x)
    return found


@new_and_old
def test_an_included_learning_rate_is_not_credited_to_top_k(reported, old):
    results = reported(SLOW_THIRD, old)
    assert contrasts(results) == [("top_k", "2", "1", 1, None)]
    assert lines(results) == {"lr 0.0001": [1, 2], "lr 1e-06": [3]}
    notes = effects_table(results).notes
    assert "Left out, since their complete cells differ in other settings too: top_k 3 against 1." in notes
    assert (OLD_LOG in notes) == old
    part = where(results, ["top_k=1,3"])
    assert contrasts(part) == [] and lines(part) == {"lr 0.0001": [1], "lr 1e-06": [3]}
    assert findings(where(results, ["top_k=3"]))[0].name == "top_k 3, lr 1e-06"


@pytest.mark.parametrize(
    "text",
    [
        "axes: {top_k: [1, 2, 3]}",
        "axes: {top_k: [1, 2]}\ninclude: [{top_k: 3}]",
        "axes: {top_k: [1, 2]}\ninclude: [{top_k: 3, lr: 1e-6, epochs: 20}]",
    ],
)
def test_what_follows_by_an_override_is_part_of_the_effect_and_is_named(reported, text):
    results = reported(text + "\noverrides: [{when: {top_k: 3}, set: {lr: 1e-6}}]")
    assert contrasts(results) == [("top_k", "2", "1", 1, None), ("top_k", "3", "1", 1, "lr")]
    assert lines(results) == {"dlo": [1, 2, 3]}
    assert charts(results)["top_k"].caption.endswith("Changing along with top_k: lr.")
    table = effects_table(results)
    assert table.rows[1][table.header.index("along with")] == "lr"
    assert {table.header[column] for _, column in table.runs} == {"difference"}


def test_an_old_log_that_cannot_be_told_from_an_override_says_so(reported):
    text = "axes: {top_k: [1]}\ninclude: [{top_k: 3, lr: 1e-6}]"
    assert contrasts(reported(text)) == []
    old = reported(text, old=True)
    assert contrasts(old) == [("top_k", "3", "1", 1, "lr")]
    assert OLD_LOG in effects_table(old).notes and OLD_LOG in charts(old)["top_k"].caption


def test_a_setting_may_follow_in_some_cells_and_be_included_in_others(reported):
    results = reported(
        "axes: {top_k: [1, 2]}\noverrides: [{when: {top_k: 2}, set: {lr: 2e-4}}]\ninclude: [{top_k: [1, 2], lr: 1e-6}]"
    )
    assert contrasts(results) == [("top_k", "2", "1", 2, "lr"), ("lr", "1e-06", "0.0001", 1, None)]
    assert lines(results) == {"dlo": [1, 2], "lr 1e-06": [1, 2]}


@new_and_old
def test_two_included_settings_are_credited_to_neither(reported, old):
    assert contrasts(reported("include: [{lr: 1e-6, batch_size: 4}]", old)) == []


@new_and_old
def test_the_other_figures_keep_included_cells_apart(reported, old):
    results = reported("axes: {fraction: [0.5, 1]}\ninclude: [{fraction: 0.1, dropout: 0.5}]", old)
    assert lines(results, "fraction") == {"dlo": [0.5, 1], "dropout 0.5": [0.1]}
    orders = ["ac-at-ot-sp", "ac-at-sp-ot", "at-ot-ac-sp"]
    results = reported(f"axes: {{order: {orders}}}\ninclude: [{{order: sp-ot-at-ac, lr: 1e-6}}]", old)
    assert sorted(lines(results, "ranking")["ours"]) == orders


def test_a_value_that_is_kept_from_a_search_is_set_by_include(plan_of):
    plan = plan_of(BASE + "include: [{lr: 1e-4}]\nsearch: {ranges: {lr: [1e-3, 1e-4]}}")
    assert plan_fields(plan) == {"set_by_include": [[], ["lr"]]}


@pytest.mark.parametrize(
    ("text", "chosen", "words"),
    [
        (
            "axes: {order: [paraphrase, dlo], top_k: [2, 3]}\nbaseline: {order: dlo}",
            {0: 2},
            "top_k=2; top_k=3. The baseline of order=paraphrase is top_k=3, because several are equally alike, and "
            "this is the last of them in the sweep. To choose yourself, give baseline one value of top_k.",
        ),
        (
            "axes: {order: [paraphrase, dlo], beams: [1, 2]}\nbaseline: {order: paraphrase}",
            {2: 0, 3: 1},
            "beams=1; beams=2. A cell is compared with the one that has its own beams.",
        ),
        (
            "include: [{order: gas}, {order: gas, dropout: 0.3, beams: 2}, {dropout: 0.3, beams: 3}]\n"
            "baseline: {order: gas}",
            {0: 1, 3: 2},
            "order=dlo dropout=0.3 beams=3 is dropout=0.3 beams=2, because the two share the most settings.",
        ),
    ],
)
def test_the_plan_and_the_tables_say_which_of_several_baselines_is_taken(reported, plan_of, text, chosen, words):
    results, (planned,) = reported(text), baseline_notes(plan_of(BASE + text))
    assert results.baselines == chosen and words in planned
    for make in (f1_table, ablation_table, differences_table):
        assert planned.partition(": baseline: ")[2] in " ".join(make(results).notes)
    assert differences_table(results).frame["against"].n_unique() == len(set(chosen.values()))


def test_one_baseline_in_each_group_needs_no_note(reported, plan_of):
    text = "axes: {order: [paraphrase, dlo], fraction: [0.5, 1]}\nbaseline: {order: paraphrase}"
    assert baseline_notes(plan_of(BASE + text)) == baseline_notes(plan_of(BASE)) == []
    assert not any("Several baselines" in note for note in f1_table(reported(text)).notes)


def test_the_plan_foresees_that_a_tuned_cell_gets_the_tuned_baseline(plan_of):
    text = "axes: {order: [gas, dlo]}\ninclude: [{order: gas, lr: 1e-4}]\nsearch: {ranges: {lr: [1e-3, 1e-4]}}"
    (note,) = baseline_notes(plan_of(f"{BASE}{text}\nbaseline: {{order: gas}}"))
    assert "The baseline of order=dlo (tuned) is order=gas (tuned), because" in note


def test_the_plans_notes_need_no_heavy_library():
    code = "import sys, asqp.plan.baseline_notes, asqp.plan.logged_plan; print(*sys.modules)"
    imported = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "asqp.plan.baselines" in imported and not {"polars", "torch", "ray"} & set(imported)
