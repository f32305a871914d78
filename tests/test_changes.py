"""Changing a sweep that has run: what the dry run says, what trains, and what `asqp clean` frees."""

import shutil

import pytest
from conftest import asqp
from test_faults import EACH_EPOCH, raising

from asqp.durations import seconds_in
from asqp.launcher.dry_run import preview_text
from asqp.store.cleaning import clean_up

pytestmark = pytest.mark.slow


def test_only_new_runs_train_and_the_dry_run_says_why(launcher):
    text = "axes: {lr: [1e-2, 1e-3]}"
    assert launcher.preview(text)["reasons"] == {"new": 2}
    launcher(text)
    assert launcher.preview(text)["estimate"] is None
    for change, reasons in {
        "seeds=[1, 2]": {"new": 2},
        "lr=[1e-2, 1e-3, 1e-4]": {"new": 1},
        "clip=[1, 2]": {"new": 2},
        "beams=[1, 2, 3]": {"evaluation": 1, "again": 1, "shared": 2},  # only the better cell kept its weights
    }.items():
        described = launcher.preview(text, change)
        assert (described["finished"], described["reasons"]) == (2, reasons)
    assert "Reused: 2 finished" in preview_text(described) and "1 only scored, on weights" in preview_text(described)
    assert launcher(text, change) == {"finished": 6} and len(launcher.steps) == 8
    with pytest.raises(KeyboardInterrupt):
        launcher(f"{text}\n{EACH_EPOCH}", "clip=[1, 2]", after_step=raising(KeyboardInterrupt, 3 / 8))
    assert launcher.preview(text, "clip=[1, 2]")["reasons"] == {"resumes": 1, "new": 1}


def test_the_estimate_follows_what_the_work_directory_has_measured(launcher):
    assert launcher.preview()["estimate"]["basis"] == "processor"
    launcher()
    measured = launcher.store.document("throughput", "1")
    (models,) = (parts["train"] for parts in measured.values())
    (seconds,) = models.values()

    def estimate(slowness, *changes):
        seconds[1] = slowness * seconds[0]
        launcher.store.add_document("throughput", "1", measured)
        return launcher.preview("", "clip=2", *changes)["estimate"]

    hours = estimate(1e7)["hours"]
    assert estimate(1)["basis"] == "jobs" and estimate(2e7)["hours"] == pytest.approx(2 * hours, rel=0.01)
    assert estimate(1e7, "seeds=[1, 2, 3]", "epochs=8")["hours"] == pytest.approx(6 * hours, rel=0.01)
    halved = estimate(1e7, "lr=[0.1, 0.2]", "prune.rungs=[0.5]")["hours"]
    assert halved == pytest.approx(1.5 * hours, rel=0.01)


def test_clean_frees_what_no_sweep_needs_and_loses_no_score(launcher):
    def weights():
        return sorted(path.name for path in launcher.workdir.glob("store/trainings/*/*.pt"))

    launcher("name: other")
    launcher("keep_weights: all\nseeds: [1, 2, 3]")
    with pytest.raises(KeyboardInterrupt):
        launcher(f"seeds: [4]\n{EACH_EPOCH}", after_step=raising(KeyboardInterrupt, 3 / 8))
    with pytest.raises(KeyboardInterrupt):
        launcher(f"keep_weights: all\nseeds: [2, 5]\n{EACH_EPOCH}", after_step=raising(KeyboardInterrupt, 5 / 8))
    before = ["at-1.0.pt"] * 3 + ["step-2.pt", "step-4.pt"]
    assert weights() == before
    assert "Would free" in asqp("clean", launcher.workdir, "--dry-run").stdout and weights() == before
    assert "Freed" in asqp("clean", launcher.workdir).stdout and weights() == ["at-1.0.pt"] * 3 + ["step-4.pt"]
    clean_up(launcher.workdir, False, False, print, outdated=True)
    assert weights() == ["at-1.0.pt"] * 2 + ["step-4.pt"]
    shutil.rmtree(launcher.workdir / "sweeps/other")
    clean_up(launcher.workdir, False, False, print, outdated=True)
    assert weights() == ["at-1.0.pt", "step-4.pt"]
    clean_up(launcher.workdir, True, False, print)
    assert weights() == ["step-4.pt"]
    assert launcher("seeds: [1, 2, 3, 5]\nkeep_weights: none") == {"finished": 4} and len(launcher.steps) == 4


def test_clean_keeps_what_a_sweep_of_an_earlier_release_may_need(launcher, tmp_path):
    launcher()
    with pytest.raises(KeyboardInterrupt):
        launcher(f"seeds: [2]\n{EACH_EPOCH}", after_step=raising(KeyboardInterrupt, 3 / 8))
    (launcher.workdir / "sweeps/test/status.json").unlink()
    shutil.rmtree(launcher.workdir / "store/sweeps")
    notes = []
    assert clean_up(launcher.workdir, False, False, notes.append) == {} and "launched again" in notes[0]
    done = asqp("clean", tmp_path)
    assert done.returncode == 2 and "not a work directory" in done.stderr


def test_a_time_budget_has_units():
    assert list(map(seconds_in, ["90m", "1.5h", "1d 12h", "45 s", "10min"])) == [5400, 5400, 129_600, 45, 600]
    assert set(map(seconds_in, ["", "8", "h", "-1h", "1e9s", "8:00"])) == {None}
    done = asqp("sweep", "any.yaml", "--time-budget", "8")
    assert done.returncode == 2 and "such as 90m" in done.stderr
