"""An error that many runs share is tried a few times, and keeps no other run from training."""

import pytest
from interrupting import Killed

pytestmark = pytest.mark.slow

GRID = "axes: {lr: [1e-2, 1e-3, 1e-4]}\nseeds: [1, 2, 3]\nretries: 2"


@pytest.fixture(autouse=True)
def no_logs(monkeypatch):
    monkeypatch.setattr("asqp.tracking.write.Writer.write_run", lambda *_, **__: None)
    monkeypatch.setattr("asqp.tracking.write.Writer.write_sweep", lambda *_, **__: None)


def failing(when=lambda job: True, error=lambda job: OSError(f"no luck for {job.key}")):
    def after_step(job, share):
        if when(job):
            raise error(job)

    return after_step


def test_an_error_of_every_run_stops_the_sweep_after_a_few(launcher):
    assert launcher(GRID, "steps=1", after_step=failing()) == {"failed": 4, "pending": 5}
    assert len(launcher.steps) == 6 and launcher.said.count("Stopping, since run after run fails with one error") == 1
    assert launcher(GRID, "steps=1") == {"finished": 9}


def test_workers_that_all_die_get_their_tries_before_the_sweep_stops(launcher):
    assert launcher(GRID, "steps=1", after_step=failing(error=lambda job: Killed())) == {"failed": 4, "pending": 5}
    assert len(launcher.steps) == 12


@pytest.mark.parametrize("pruning", ["", "prune: {rungs: [0.5], keep: 1}"])
def test_runs_that_differ_from_the_failed_ones_still_train(launcher, pruning):
    sweep = f"axes: {{batch_size: [12, 6]}}\nseeds: [1, 2, 3, 4, 5]\nretries: 0\n{pruning}"
    tally = launcher(sweep, "steps=2", after_step=failing(lambda job: job.settings.batch_size == 12))
    assert tally["finished"] == 5 and tally["failed"] + tally["pending"] == 5 and len(launcher.steps) == 3 + 5 * 2


@pytest.mark.parametrize(("setting", "values"), [("fraction", "[1.0, 0.5]"), ("max_tokens", "[500, null]")])
def test_a_smaller_fraction_or_a_null_is_worth_a_try(launcher, setting, values):
    sweep = f"axes: {{{setting}: {values}, lr: [1e-2, 1e-3]}}\nseeds: [1, 2]\nretries: 0"
    fails = failing(lambda job: getattr(job.settings, setting) in (1.0, 500))
    assert launcher(sweep, "epochs=1", after_step=fails)["finished"] == 4


def test_errors_that_pass_stop_nothing(launcher):
    failed = set()
    once = failing(lambda job: job.key not in failed and not failed.add(job.key))
    assert launcher(GRID, "steps=1", after_step=once) == {"finished": 9}
