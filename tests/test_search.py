import math
import random
import shutil

import pytest
from conftest import ROOT

from asqp.errors import InputError
from asqp.files import publish
from asqp.report.build import load_results
from asqp.report.results import Results
from asqp.report.search import search_table
from asqp.scheduling.retention import Retention
from asqp.scheduling.schedule import Schedule
from asqp.scheduling.stages import Stages
from asqp.store import open_store
from asqp.store.cleaning import clean_up
from asqp.store.store import END, Record
from asqp.tracking.read import read_logs

LR = "lr: {low: 1e-6, high: 1e-1, log: true}"


def near(best):
    """Dev F1 falls with the distance of lr from `best`."""
    return lambda settings: 50 - 10 * abs(math.log10(settings.lr / best))


def play(plan, store, score, slots=1, luck=0, jobs=math.inf):
    """Runs a search with `score(settings)` in place of training. Jobs end in random order."""
    stages, out, chance = Stages(plan, store, True), [], random.Random(luck)
    search, stages.jobs = stages.search, 0
    while stages.jobs < jobs:
        while len(out) < slots and (segment := search.take()):
            out.append(segment)
        if not out:
            assert not search.pending()
            stages.end_search()
            break
        segment, stages.jobs = out.pop(chance.randrange(len(out))), stages.jobs + 1
        for run in segment.runs:
            for share in [rung for rung in segment.rungs if rung < segment.stop] + [segment.stop]:
                store.add_measurement(run.key, share, {"scores": {"dev_f1": share * score(run.cell.settings)}})
        search.complete(segment, store.records(run.key for run in segment.runs))
    return stages


def tried(stages):
    return [list(study.trials.values()) for study in stages.search.studies]


def tuned(stages, *names):
    return [tuple(cell.settings.effective().get(name) for name in names) for cell in stages.cells.plan.runs_of]


@pytest.fixture
def stores(tmp_path):
    return (open_store(tmp_path / str(number)) for number in range(100))


def test_tpe_closes_in_on_each_cells_own_best_and_weak_trials_are_pruned(plan_of, stores):
    plan = plan_of(f"axes: {{lora: [1, 2]}}\nsearch: {{trials: 24, ranges: {{{LR}}}}}")
    best = {1: 3e-3, 2: 1e-5}
    stages = play(plan, next(stores), lambda settings: near(best[settings.lora])(settings))
    for (lora, lr), trials in zip(tuned(stages, "lora", "lr"), tried(stages), strict=True):
        distances = [abs(math.log10(params["lr"] / best[lora])) for params in trials]
        assert len(trials) == 24 and trials[0] == {"lr": 1e-4} and 0.7 < lr / best[lora] < 1.4
        assert sum(distances[-12:]) / 12 < 2 / 3 * {1: 1.45, 2: 1.7}[lora]  # of the mean distance at random
    assert tried(stages)[0][:4] == tried(stages)[1][:4]
    assert stages.search.tally()["pruned"] >= 8 and {run.seed for run in stages.search.plan.runs} == {5}
    assert stages.cells.tally() == {"pending": 10}


def test_trials_depend_on_no_timing_interruption_or_earlier_length(plan_of, stores):
    def plan(trials):
        ranges = f"{LR}, batch_size: [4, 8], epochs: {{low: 2, high: 9}}"
        search = f"trials: {trials}, parallel: 3, rungs: [0.3, 0.6], seeds: [1, 2], ranges: {{{ranges}}}"
        return plan_of(f"axes: {{lora: [1, 2]}}\nsearch: {{{search}}}")

    def outcome(stages):
        verdicts = [[stages.search.verdicts[trial] for trial in study.trials] for study in stages.search.studies]
        return tried(stages), verdicts, [run.key for run in stages.cells.plan.runs]

    expected = outcome(play(plan(9), next(stores), near(1e-3)))
    assert outcome(play(plan(9), next(stores), near(1e-3), slots=7, luck=1)) == expected
    store = next(stores)
    for luck in range(4):
        play(plan(9), store, near(1e-3), slots=4, luck=luck, jobs=9)
    assert outcome(play(plan(9), store, near(1e-3))) == expected
    again = play(plan(9), store, near(1e-3))
    assert (again.jobs, outcome(again)) == (0, expected)
    play(plan(4), store := next(stores), near(1e-3))
    assert outcome(play(plan(9), store, near(1e-3))) == expected


def test_stored_trials_hold_whatever_optuna_would_propose_now(plan_of, stores, monkeypatch):
    plan, store = plan_of(f"search: {{trials: 8, ranges: {{{LR}}}}}"), next(stores)
    first = play(plan, store, near(1e-3))
    monkeypatch.setattr("asqp.scheduling.search.schedule.propose", None)
    assert tried(play(plan, store, near(1e-3))) == tried(first)


def test_a_setting_is_searched_only_where_it_has_an_effect_and_no_point_twice(plan_of, stores):
    plan = plan_of("""
axes: {augment: [none, hard], attack: [none, rules]}
overrides: [{when: {augment: hard}, set: {batch_size: 4}}]
include: [{order: gas, batch_size: 2}]
search: {trials: 12, ranges: {tau: [10, 15, 20], batch_size: [4, 8]}}
""")
    stages = play(plan, next(stores), lambda settings: settings.tau + settings.batch_size)
    assert [len(trials) for trials in tried(stages)] == [2, 6] and tried(stages)[1][0] == {"batch_size": 4, "tau": 15}
    assert tuned(stages, "batch_size", "tau") == [(8, None)] * 2 + [(8, 20)] * 2 + [(2, None)]
    cells = list(stages.cells.plan.runs_of)
    assert cells[2].twin is cells[0]


def test_per_backbone_tunes_on_the_baseline_and_all_its_cells_follow(plan_of, stores):
    text = f"""
axes: {{backbone: [google-t5/t5-small, google-t5/t5-base], order: [dlo, paraphrase]}}
baseline: {{order: paraphrase}}
search: {{per: backbone, trials: 6, ranges: {{{LR}}}}}
"""
    stages = play(plan_of(text), next(stores), lambda s: near(1e-2 if "small" in s.backbone else 1e-6)(s))
    assert [study.cell.settings.order for study in stages.search.studies] == ["paraphrase"] * 2
    small, also_small, base, also_base = tuned(stages, "lr")
    assert small == also_small > base == also_base
    chosen = Stages(plan_of(text, changes=["search.tune_on={order: dlo}"]), next(stores), True).search
    assert [study.cell.settings.order for study in chosen.studies] == ["dlo"] * 2


def test_set_fixes_a_searched_setting(plan_of):
    text = f"search: {{ranges: {{{LR}, epochs: [1, 2]}}}}"
    assert list(plan_of(text, changes=["lr=1e-3"]).spec.search.ranges) == ["epochs"]
    assert plan_of(text, changes=["lr=1e-3", "epochs=[1, 2]"]).spec.search is None


@pytest.mark.parametrize(
    ("search", "message"),
    [
        ("{trials: 3}", "ranges is missing"),
        ("{ranges: {lrr: [1, 2]}}", "Did you mean 'lr'"),
        ("{ranges: {lr: 1e-3}}", "low: 1e-5"),
        ("{ranges: {lr: [1e-3]}}", "at least two"),
        ("{ranges: {lr: {low: 1e-3}}}", "both low and high"),
        ("{ranges: {lr: {low: 1e-3, high: 1e-4}}}", "above low"),
        ("{ranges: {epochs: {low: 1.5, high: 4}}}", "whole number"),
        ("{ranges: {warmup: {low: 0, high: 0.1, log: true}}}", "above 0"),
        ("{ranges: {schedule: {low: cosine, high: linear}}}", "for numbers"),
        ("{ranges: {eval_limit: [5, 10]}}", "dev F1 cannot choose"),
        ("{ranges: {lora: [1, 2]}}", "is an axis and has a range"),
        ("{ranges: {lr: [1, 2]}, tune_on: {lora: 1}}", "per: backbone"),
        ("{ranges: {lr: [1, 2]}, per: backbone, tune_on: {lora: 9}}", "selects no cell"),
        ("{ranges: {template: [markers, commas], order: [gas, ilo]}}", "order ilo and template commas"),
    ],
)
def test_a_bad_search_is_named_with_its_line(plan_of, stores, search, message):
    with pytest.raises(InputError, match=f"sweep.yaml:2: search.*{message}"):
        Stages(plan_of(f"axes: {{lora: [1, 2]}}\nsearch: {search}"), next(stores), True)


@pytest.mark.parametrize("gpus", [0, 1])
def test_the_shipped_search_tunes_the_baseline_like_the_rest(plan_of, stores, gpus):
    plan = plan_of((ROOT / "sweeps/tune.yaml").read_text(), gpus, changes=["dataset=sample"])
    studies = Stages(plan, next(stores), True).search.studies
    assert [study.cells for study in studies] == [[cell] for cell in plan.runs_of] and studies[0].cell.baseline
    assert all(study.start.keys() == study.ranges.keys() for study in studies)


def test_a_real_search_never_sees_test_and_trains_its_winner_once(launcher):
    text = "seeds: [1, 2]\nsearch: {ranges: {lr: [1e-2, 1e30], order: [paraphrase, ilo]}, rungs: []}"
    assert launcher.preview(text)["search"] == {"studies": 1, "trials": 12, "to_run": 12}
    assert not launcher.workdir.exists()
    assert launcher(text) == {"finished": 2} and launcher.ending.failed_trials == 0
    assert launcher.steps.count(END) == 2 + 1
    logs, _ = read_logs(launcher.workdir)
    trials = [log for log in logs if log.kind == "trial"]
    assert sorted(log.summary["status"] for log in trials) == ["failed"] * 2 + ["finished"] * 2
    assert not any("test_f1" in log.summary for log in trials)
    results = load_results(launcher.workdir)
    assert results.runs["lr"].to_list() == [1e-2] * 2 and results.runs["test_f1"].null_count() == 0
    assert search_table(results).rows[0][1] == "2 finished, 2 failed"
    assert launcher(text) == {"finished": 2} and not launcher.steps
    assert launcher.preview(text)["search"]["to_run"] == 0


def test_an_unfinished_search_shows_no_untuned_result_as_its_own(launcher):
    launcher()
    assert launcher("search: {ranges: {lr: [1e-2, 1e-3]}}", seconds=-1) == {"pending": 1}
    assert load_results(launcher.workdir).runs["status"].to_list() == ["pending"]
    shutil.rmtree(launcher.workdir)
    assert launcher("search: {ranges: {lr: [1e29, 1e30]}}") == {"finished": 1}
    assert launcher.ending.failed_trials == 2 and "the file's own values" in launcher.said


def test_a_tuned_cells_baseline_does_not_hang_on_what_the_search_chose():
    def cell(order, lora, tuned, baseline):
        untuned = {"order": order, "lora": lora, "lr": 1, "batch_size": 1, "fraction": 1}
        chosen = untuned | dict.fromkeys(("lr", "batch_size", "fraction"), tuned)
        return {"baseline": baseline} | ({"settings": chosen, "untuned": untuned} if tuned else {"settings": untuned})

    cells = [cell("paraphrase", 1, 2, True), cell("paraphrase", 2, 3, True), cell("paraphrase", 1, None, True)]
    cells += [cell("gas", 1, 3, False), cell("gas", 2, 2, False), cell("gas", 1, None, False)]
    assert Results({"cells": cells}, None).baselines == {3: 0, 4: 1, 5: 2}


def test_ranges_meet_include_exclude_stand_ins_and_each_other(plan_of, stores):
    plan = plan_of("""
base: {dataset: rest15, steps: 5, lora: 8}
fallback_dataset: sample
include: [{lora: 8, lora_alpha: 16}]
exclude: [{lora: 16, lora_alpha: 16}]
search: {ranges: {lora: [8, 16], lora_alpha: [16, 32], epochs: [1, 2]}, per: backbone, tune_on: {dataset: rest15}}
""")
    stages = play(plan, next(stores), lambda settings: 10 * settings.lora + (settings.lora_alpha or 0))
    assert sorted((point["lora"], point["lora_alpha"]) for point in tried(stages)[0]) == [(8, 16), (8, 32), (16, 32)]
    assert tuned(stages, "lora") == [(16,), (8,)] and "epochs has no effect on any cell" in stages.notes()[0]


def test_a_trial_without_rewrites_loses_and_stops_nothing(launcher):
    for _ in range(2):
        assert launcher("search: {ranges: {tau: [2, 15]}}", "order=dlo", "augment=hard", "epochs=1") == {"finished": 1}
        assert launcher.ending.failed_trials == 0


def test_the_search_keeps_no_weights_and_takes_none(launcher):
    def kept():
        return sorted(path.name for path in launcher.workdir.glob("store/trainings/*/*"))

    search = "search: {ranges: {lr: [1e-2, 1e-3, 1e-4]}, trials: 2, parallel: 1, rungs: []}\n"
    launcher(search + "keep_weights: none", "epochs=1", "search.seeds=[7]")
    assert kept() == []
    text = search + "keep_weights: all\ninclude: [{lr: [1e-2, 1e-3, 1e-4]}]"
    for trials in (2, 3):
        assert launcher(text, "epochs=1", f"search.trials={trials}") == {"finished": 3}
        assert kept() == ["at-1.0.pt"] * 3 + ["kept-by-test"] * 3
    launcher(text, "epochs=1", "search.seeds=[8]", seconds=-1)
    assert clean_up(launcher.workdir, False, False, print) == {}


def test_a_pruned_cell_does_not_keep_its_winners_weights(plan_of, stores):
    plan, store = plan_of("axes: {lora: [1, 2]}\nseeds: [1]\nprune: {rungs: [0.5]}"), next(stores)
    for run in plan.runs:
        publish(store.checkpoint(run.training_key, END), "")
    pruned, leader = plan.runs
    schedule = Schedule(plan, {pruned.key: Record({0.5: 1}), leader.key: Record({0.5: 2}, 2)})
    Retention(schedule, store).review(plan.runs)
    assert [store.checkpoints(run.training_key) for run in plan.runs] == [[], [END]]


def test_trials_requests_are_counted_and_the_time_budget_stops_them(launcher, server):
    text, changes = "search: {ranges: {augment: [none, bisada]}}", ["teacher=api:tutor"]
    assert launcher.preview(text, *changes)["teacher_requests"]["requests"] == 24
    assert launcher(text, *changes, seconds=-1) == {"pending": 1} and not launcher.ending.logged
    assert launcher.preview(text, *changes)["teacher_requests"]["requests"] == 24
