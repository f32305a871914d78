"""`prune.rule` and `prune.by`. tests/test_schedule.py has what all rules share."""

import random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import wilcoxon

import asqp
from asqp.launcher.status_file import StatusFile
from asqp.metrics.f1 import Counts, total
from asqp.metrics.sentence_counts import packed, unpacked
from asqp.monitor.status import read_status
from asqp.report.decisions import explain_pruning
from asqp.scheduling.pruners import halving_survivors, is_clearly_behind
from asqp.scheduling.schedule import Schedule
from asqp.store.store import END, Record


def record_of(hits):
    """At the rung 0.5, of sentences with one quad each."""
    counts = [Counts(hit, 1, 1) for hit in hits]
    return Record({0.5: total(counts).f1}, counts={0.5: packed("dev", counts)})


def judged(plan, hits_of):
    schedule = Schedule(plan, {run.key: record_of(hits_of(run.cell.settings.lora)) for run in plan.runs})
    return schedule, sorted(cell.settings.lora for cell, verdict in schedule.verdicts.items() if not verdict.pruned)


@given(st.lists(st.integers(0, 6).map(float), min_size=1, max_size=9), st.integers(2, 4))
def test_halving_keeps_one_in_so_many_rounded_down_with_ties(scores, factor):
    bar = sorted(scores, reverse=True)[max(1, len(scores) // factor) - 1]
    assert halving_survivors(tuple(scores), 1 / factor) == tuple(score >= bar for score in scores)


@pytest.mark.parametrize("seed", range(10))
def test_the_wilcoxon_rule_pairs_sentences_and_averages_seeds(seed):
    chance = random.Random(seed)
    ours, theirs = ([[int(chance.random() < rate) for _ in range(60)] for _ in range(2)] for rate in (0.35, 0.55))
    differences = [sum(four[:2]) - sum(four[2:]) for four in zip(*ours, *theirs, strict=True)]
    p = wilcoxon(differences, alternative="less", zero_method="zsplit").pvalue
    sides = [tuple(record_of(hits).counts[0.5] for hits in side) for side in (ours, theirs)]
    assert is_clearly_behind(*sides, p * 1.01) and not is_clearly_behind(*sides, p * 0.99)


def test_cells_with_other_dev_sentences_or_no_counts_are_never_clearly_behind():
    leader = (packed("dev", [(1, 1, 1)] * 50),)
    assert is_clearly_behind((packed("dev", [(0, 1, 1)] * 50),), leader, 0.01)
    assert not is_clearly_behind((packed("other", [(0, 1, 1)] * 50),), leader, 0.01)
    assert not is_clearly_behind((), leader, 0.01) and not is_clearly_behind(leader, (), 0.01)
    assert unpacked(packed("dev", [(1, 300, 2)])) == {("dev", 0): Counts(1, 255, 2)}


@pytest.mark.parametrize("loras", [[5, 10, 57, 58, 60], [58, 5, 60, 57, 10]])
@pytest.mark.parametrize(
    ("rule", "kept", "cut_off", "words"),
    [
        ("percentile", [57, 58, 60], 57, "best 50%, rounded up"),
        ("halving", [58, 60], 58, "best 1 in 2, rounded down"),
        ("wilcoxon", [57, 58, 60], None, "with p below 0.01"),
        ("wilcoxon, p: 1e-30", [5, 10, 57, 58, 60], None, "with p below 1e-30"),
        ("wilcoxon, keep: 0.1", [57, 58, 60], None, "signed-rank"),
    ],
)
def test_each_rule_decides_and_is_explained(loras, rule, kept, cut_off, words, plan_of, tmp_path):
    plan = plan_of(f"axes: {{lora: {loras}}}\nseeds: [1]\nprune: {{rungs: [0.5], rule: {rule}}}")
    schedule, found = judged(plan, lambda lora: [int(n < lora) for n in range(100)])
    StatusFile(tmp_path / "sweeps/test", schedule).write()
    explained = explain_pruning(read_status(tmp_path))
    assert found == kept and words in explained.rule["Rule"] and set(explained.decisions.frame["cut_off"]) == {cut_off}


@pytest.mark.parametrize(
    ("given", "rungs"), [("", (0.25, 0.5)), ("rule: wilcoxon", (0.5, 0.75)), ("rule: wilcoxon, rungs: [0.2]", (0.2,))]
)
def test_the_default_rungs_follow_the_rule(given, rungs, plan_of):
    assert plan_of(f"prune: {{{given}}}").spec.prune.rungs == rungs


def test_rungs_by_updates_lie_at_the_same_update_in_every_cell(launcher):
    text = "axes: {epochs: [2, 4, 6], beams: [1, 2]}\nprune: {rungs: [0.5], by: updates, keep: 1}"
    assert launcher(text, "ensemble=2") == {"finished": 6}
    for run in launcher.plan(text, "ensemble=2").runs:
        steps = {share: found["step"] for share, found in launcher.store.measurements(run.key).items()}
        assert list(steps.values()) == [2, 2 * run.cell.settings.epochs] and END in steps
    assert launcher(text, "ensemble=2") == {"finished": 6} and not launcher.steps


@pytest.mark.parametrize("method", ["mvp", "dot"])
def test_a_method_with_prompts_is_ranked_at_equal_updates_too(launcher, method):
    text, changes = "axes: {top_k: [1, 3]}\nseeds: [1]\nprune: {rungs: [0.5], by: updates, keep: 1}", f"method={method}"
    assert launcher(text, changes) == {"finished": 2}
    measured = [launcher.store.measurements(run.key) for run in launcher.plan(text, changes).runs]
    assert len({its[min(its)]["step"] for its in measured}) == 1 and all(len(its) == 2 for its in measured)


def test_a_launch_prunes_by_the_counts_that_it_stored(launcher):
    text = "axes: {lr: [1e-2, 1e-9], epochs: [40, 80]}\nprune: {rungs: [0.75], by: updates, rule: wilcoxon, p: 0.1}"
    changes = "eval_limit=8", "freeze_embeddings=false"
    assert launcher(text, *changes) == {"finished": 2, "pruned": 2}
    rows = asqp.results(launcher.workdir).select("lr", "epochs", "share").rows()
    assert sorted(rows) == [(1e-9, 40, 0.75), (1e-9, 80, 0.375), (1e-2, 40, 1), (1e-2, 80, 1)]
    assert launcher.preview(text, *changes)["pruned"] == 2


def test_the_wilcoxon_rule_stops_an_ensemble(launcher):
    text = "axes: {lr: [1e-2, 1e-9]}\nprune: {rule: wilcoxon}"
    changes = "epochs=60", "eval_limit=8", "freeze_embeddings=false", "ensemble=2"
    assert launcher(text, *changes) == {"finished": 1, "pruned": 1}
