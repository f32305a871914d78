import math
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from asqp.scheduling.pruning import survivors
from asqp.scheduling.schedule import Schedule
from asqp.store.store import END, Record


@given(st.lists(st.integers(0, 6).map(lambda n: n * 3.3), min_size=1, max_size=12), st.floats(0.01, 1))
def test_optuna_keeps_the_best_share_rounded_up_with_ties(scores, keep):
    bar = sorted(scores, reverse=True)[math.ceil(round(keep * len(scores), 9)) - 1]
    assert survivors(tuple(scores), keep) == tuple(score >= bar for score in scores)


def play(plan, score, slots=1, luck=0, records=None, prune=True, fails=lambda run: False):
    """Run a schedule with `score(run, share)` in place of training. Jobs end in random order."""
    schedule = Schedule(plan, {run.key: Record() for run in plan.runs} | (records or {}), prune)
    out, segments, chance = [], [], random.Random(luck)
    while True:
        while len(out) < slots and (segment := schedule.take()):
            assert segment.training_key not in {other.training_key for other in out}
            out.append(segment)
        if not out:
            assert not schedule.pending()
            return schedule, segments
        segments.append(segment := out.pop(chance.randrange(len(out))))
        rungs = [rung for rung in plan.spec.prune.rungs if rung <= segment.stop]
        found = {
            run.key: Record(error="broken")
            if fails(run)
            else Record({rung: score(run, rung) for rung in rungs}, score(run, END) if segment.stop == END else None)
            for run in segment.runs
        }
        schedule.complete(segment, found)


def finished(schedule, *names):
    runs = [run for run in schedule.plan.runs if schedule.status(run) == "finished"]
    return {tuple(getattr(run.cell.settings, name) for name in names) for run in runs}


def by_lora(run, share):
    return run.cell.settings.lora


FOUR = "axes: {lora: [1, 2, 3, 4]}\nseeds: [1, 2]\n"


def test_each_rung_halves_a_stratum_and_survivors_go_on(plan_of):
    schedule, segments = play(plan_of(FOUR + "prune: {rungs: [0.25, 0.5]}"), by_lora)
    assert finished(schedule, "lora") == {(4,)}
    assert [schedule.verdicts[cell].reach for cell in schedule.plan.runs_of] == [0.25, 0.25, 0.5, END]
    assert [segment.stop for segment in segments] == [0.25] * 8 + [0.5] * 4 + [END] * 2


def test_seeds_are_pruned_together_on_their_mean(plan_of):
    table = {1: (0, 100), 2: (60, 60), 3: (55, 55), 4: (70, 0)}
    schedule, _ = play(
        plan_of(FOUR + "prune: {rungs: [0.5]}"), lambda run, _: table[run.cell.settings.lora][run.seed - 1]
    )
    assert finished(schedule, "lora") == {(2,), (3,)}
    assert schedule.tally() == {"finished": 4, "pruned": 4}


def test_strata_are_not_compared(plan_of):
    plan = plan_of("axes: {lora: [1, 2], fraction: [0.1, 1]}\nprune: {rungs: [0.5]}")
    schedule, _ = play(plan, lambda run, _: run.cell.settings.lora + 50 * run.cell.settings.fraction)
    assert finished(schedule, "lora", "fraction") == {(2, 0.1), (2, 1)}


def test_protected_cells_run_straight_through(plan_of):
    plan = plan_of(FOUR + "baseline: {lora: 1}\nprune: {rungs: [0.5], keep: 0.25, never: [{lora: 2}]}")
    schedule, segments = play(plan, by_lora)
    assert finished(schedule, "lora") == {(1,), (2,), (4,)}
    assert {segment.stop for segment in segments if segment.runs[0].cell.protected} == {END}


def test_an_augmented_survivor_keeps_its_twin(plan_of):
    plan = plan_of("axes: {lora: [1, 2, 3], augment: [none, hard]}\nprune: {rungs: [0.5], keep: 0.3}")
    schedule, _ = play(plan, lambda run, _: by_lora(run, _) * (1 if run.cell.settings.augment == "hard" else -1), 9)
    assert finished(schedule, "lora", "augment") == {(1, "none"), (3, "none"), (3, "hard")}
    assert schedule.verdicts[list(plan.runs_of)[4]].decisions[0].reason == "twin"


@pytest.mark.parametrize("within", ["[fraction, augment]", "[fraction]", "[epochs, augment]"])
def test_decisions_do_not_depend_on_the_order_of_finishing(plan_of, within):
    plan = plan_of(f"""
axes: {{lora: [1, 2, 3, 4], beams: [1, 2], augment: [none, hard, normal], fraction: [0.5, 1]}}
overrides: [{{when: {{augment: hard}}, set: {{epochs: 5}}}}]
seeds: [1, 2]
baseline: {{lora: 1, beams: 1, augment: none}}
prune: {{rungs: [0.25, 0.5], bracket: 5, within: {within}}}
""")

    def score(run, share):
        return random.Random(f"{run.key}{share}").randrange(6)

    first, _ = play(plan, score)
    assert first.tally()["pruned"] > 10
    for luck in range(1, 8):
        other, _ = play(plan, score, slots=3 * luck, luck=luck)
        assert other.verdicts == first.verdicts
        assert other.tally() == first.tally()
    again, segments = play(plan, score, records=first.records)
    assert segments == [] and again.verdicts == first.verdicts


def test_a_failed_run_holds_nothing_up(plan_of):
    def fails(run):
        return run.cell.settings.lora == 1 or (run.cell.settings.lora, run.seed) == (4, 1)

    schedule, _ = play(plan_of(FOUR + "prune: {rungs: [0.5], keep: 0.3}"), by_lora, fails=fails)
    assert schedule.tally() == {"failed": 3, "pruned": 4, "finished": 1}
    assert finished(schedule, "lora") == {(4,)}


def test_a_new_seed_reopens_the_decision_and_nothing_finished_is_trained_again(plan_of):
    text = "axes: {lora: [1, 2]}\nprune: {rungs: [0.5]}"

    def score(run, _):
        return 100 if (run.cell.settings.lora, run.seed) == (1, 2) else run.cell.settings.lora

    first, _ = play(plan_of(text, seeds="1"), score)
    second, segments = play(plan_of(text, seeds="1,2"), score, records=first.records)
    assert [second.status(run) for run in second.plan.runs] == ["finished", "finished", "finished", "pruned"]
    assert (2, 1) not in {(run.cell.settings.lora, run.seed) for segment in segments for run in segment.runs}


def test_no_prune_finishes_what_was_pruned_and_new_rungs_train_nothing(plan_of):
    plan = plan_of(FOUR + "prune: {rungs: [0.5]}")
    pruned, _ = play(plan, by_lora)
    whole, segments = play(plan, by_lora, records=pruned.records, prune=False)
    assert (whole.tally(), len(segments)) == ({"finished": 8}, 4)
    assert play(plan_of(FOUR + "prune: {rungs: [0.3]}"), by_lora, records=whole.records)[1] == []


def test_cells_that_differ_in_evaluation_share_a_job(plan_of):
    _, segments = play(plan_of("axes: {beams: [1, 2, 3]}\nseeds: [1]"), by_lora, slots=3)
    assert [len(segment.runs) for segment in segments] == [3]


def test_a_setting_without_effect_does_not_count_as_its_default_in_a_stratum(plan_of):
    plan = plan_of("axes: {order: [paraphrase, gas, dlo], top_k: [1, 3]}\nprune: {rungs: [0.5], within: [top_k]}")
    schedule, _ = play(plan, by_lora)
    assert [[cell.settings.order for cell in group] for group in schedule.brackets] == [
        ["paraphrase", "gas"],
        ["dlo"],
        ["dlo"],
    ]
