import numpy as np
import pytest
from scipy import stats
from significance import rates, simulate
from simulated import Sentences, f1

from asqp.metrics.breakdown import sentence_counts
from asqp.plan.axes import free_axes, matching
from asqp.report.comparisons import p_value
from asqp.report.statistics import RESAMPLES, Difference, Score, difference, holm, resample


@pytest.mark.parametrize(("seeds", "by_seed"), [(3, 0.06), (5, 0.25)])
def test_with_no_effect_the_test_holds_its_level(seeds, by_seed):
    _, ours, bootstrap_alone = rates(600, 300, seeds, by_seed=by_seed)
    assert 0.01 < ours <= 0.05 + 2 * (0.05 * 0.95 / 600) ** 0.5
    assert by_seed < 0.1 or bootstrap_alone > 0.1


def test_two_noisy_seeds_that_agree_by_chance_do_not_raise_the_level():
    found = simulate(1500, 537, 2, by_seed=0.25)
    assert found.ours <= 0.055 < 0.08 < found.satterthwaite


def test_no_interval_reaches_beyond_100():
    def cell(*values):
        return {seed: Score(value, np.zeros(RESAMPLES), 9) for seed, value in enumerate(values)}

    assert stats.ttest_rel([95, 50], [5, 10]).confidence_interval().low < -100
    wide, high = difference([(cell(95, 50), cell(5, 10))]), difference([(cell(99, 97), cell(0, 0))])
    assert (wide.low, wide.high, high.high) == (-100, 100, 100) and high.low == pytest.approx(98 - 12.706, abs=0.01)


def test_the_interval_excludes_zero_exactly_when_p_is_below_the_level():
    data, fired = Sentences(np.random.default_rng(2), 100), set()
    for skill in np.linspace(-2, 2, 60):
        cells = [
            {n: Score(f1(run), resample(run.tolist(), "x")["test_f1"], 100) for n, run in enumerate(data.cell(own, 3))}
            for own in (skill, 0)
        ]
        found = difference([tuple(cells)])
        assert (found.p < 0.05) == (found.low > 0 or found.high < 0)
        fired.add(found.p < 0.05)
    assert fired == {True, False}


def test_seeds_that_agree_exactly_leave_the_noise_of_sentences():
    random, nothing = np.random.default_rng(0), Score(0, np.zeros(RESAMPLES), 50)
    ours = {seed: Score(1, random.normal(1, 2, RESAMPLES), 50) for seed in (0, 1)}
    assert difference([(ours, {0: nothing, 1: nothing})]).p == pytest.approx(2 * stats.t.sf(0.5**0.5, 49), abs=0.03)


def test_a_planted_effect_is_found():
    points, found, _ = rates(100, 537, 5, effect=0.35)
    assert 3 < points < 5 and found > 0.8


def test_without_noise_from_sentences_it_is_the_paired_t_test():
    ours, theirs = [31.0, 33.5, 30.2, 34.1], [30.1, 31.0, 30.6, 31.9]
    cells = [{n: Score(v, np.zeros(RESAMPLES), 50) for n, v in enumerate(values)} for values in (ours, theirs)]
    found, expected = difference([tuple(cells)]), stats.ttest_rel(ours, theirs)
    assert (found.p, found.low, found.high) == pytest.approx((expected.pvalue, *expected.confidence_interval()))


def test_without_noise_from_seeds_it_is_scipys_paired_bootstrap():
    data = Sentences(np.random.default_rng(1), 400)
    runs = data.cell(0.3, 1)[0], data.cell(0, 1)[0]
    cells = [dict.fromkeys((0, 1), Score(f1(run), resample(run.tolist(), "x")["test_f1"], 400)) for run in runs]
    expected = stats.bootstrap(
        [np.arange(400)], lambda n: f1(runs[0][:, n]) - f1(runs[1][:, n]), rng=0, n_resamples=3000
    )
    found = difference([tuple(cells)])
    assert (found.high - found.low) / 2 == pytest.approx(1.966 * expected.standard_error, rel=0.08)


def test_seeds_are_paired_and_one_gives_no_interval():
    def cell(**values):
        return {seed: Score(value, np.zeros(RESAMPLES), 9) for seed, value in values.items()}

    assert difference([(cell(a=5, b=50), cell(a=3, c=0))]) == Difference(2, 1)
    assert difference([(cell(a=5), cell(b=3))]) is None
    assert difference([(cell(a=5, b=7), cell(a=5, b=7))]) == Difference(0, 2, 0, 0, 1)
    assert difference([({1: Score(1), 2: Score(2)}, {1: Score(0), 2: Score(0)})]) == Difference(1.5, 2)


def test_rewrites_are_resampled_with_their_sentence():
    random = np.random.default_rng(0)
    rows = [{"split": "test", "index": n, "counts": (int(random.integers(3)), 2, 2)} for n in range(50)]
    covered = rows[:30]  # below 95%, so the gap is taken on these
    counts = sentence_counts(rows + [row | {"split": "adv"} for row in covered * 2])
    assert counts[6] == [2] * 30 + [0] * 20 and counts[3][:30] == [2 * hits for hits in counts[0][:30]]
    resampled = resample(counts, "x")
    assert resampled["adv_f1"].std() > 1 and np.allclose(resampled["gap"], 0, atol=1e-4)


def test_holm():
    assert holm([0.04, None, 0.01, 0.03, 0.6]) == pytest.approx([0.09, None, 0.04, 0.09, 0.6])
    assert [p_value(p) for p in (0.04996, 0.05, 0.0001)] == ["0.049", "0.050", "<0.001"]


CELLS = [
    {"order": "paraphrase", "lr": 3e-4},
    *({"order": order, "top_k": k, "lr": 1e-4, "batch_size": k} for order in ("dlo", "ilo") for k in (1, 3)),
]


def test_a_setting_that_follows_an_axis_is_none_itself():
    assert free_axes(CELLS) == ["order", "top_k"]
    assert free_axes(CELLS, ["batch_size"]) == ["order", "batch_size"]


def test_a_setting_with_no_effect_matches_any_value():
    cells = dict(enumerate(CELLS))
    assert sorted(matching({3: cells[3], 4: cells[4]}, {0: cells[0], 1: cells[1]}, ["top_k"])) == [
        (3, 0),
        (3, 1),
        (4, 0),
    ]
