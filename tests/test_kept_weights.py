"""Which weights stay and which model is exported, whatever is launched in between."""

import shutil

import pytest
from conftest import run
from test_faults import raising

from asqp.errors import InputError
from asqp.export.choose import choose
from asqp.launcher.dry_run import preview_text
from asqp.monitor.status import read_status
from asqp.store.cleaning import clean_up
from asqp.store.store import END
from asqp.tasks import evaluation

pytestmark = pytest.mark.slow

SWEEP = "axes: {lr: [1e-2, 1e-3]}\nseeds: [1, 2]"
#: Dev F1 by learning rate and seed. 1e-2 has the best mean, and 1e-3 leads on seed 1.
DEV_F1 = {1e-2: {1: 40, 2: 60, 3: 61}, 1e-3: {1: 45, 2: 35, 3: 70}, 1e-4: {1: 42, 2: 0}, 2e-2: {1: 55, 2: 56}}
DEV_F1[3e-2] = {1: 52, 2: 52}


@pytest.fixture
def swept(launcher, monkeypatch):
    """The training is real. A tiny model scores nothing after one update, so its dev F1 is taken from `DEV_F1`."""
    measure = evaluation.measure

    def scored(training, *arguments):
        predictions, measurement = measure(training, *arguments)
        measurement["scores"] = {"dev_f1": DEV_F1[training.task.settings.lr][training.task.seed], "test_f1": 0}
        return predictions, measurement

    monkeypatch.setattr(evaluation, "measure", scored)
    monkeypatch.setattr("asqp.tracking.write.Writer.write_run", lambda *_, **__: None)
    monkeypatch.setattr("asqp.tracking.write.Writer.write_sweep", lambda *_, **__: None)
    launcher._base = launcher._base.replace("epochs: 4", "steps: 1")
    launcher(SWEEP)
    return launcher


def weights(launcher):
    return set(launcher.workdir.glob("store/trainings/*/at-1.0.pt"))


def chosen(launcher, **options):
    choice = choose(launcher.workdir, **options)
    return choice.settings.lr, choice.seed


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("name", ["test", "other"])
def test_a_refused_launch_changes_nothing(swept, name):
    before, updated = files(swept.workdir), read_status(swept.workdir)["updated"]
    with pytest.raises(InputError, match="OPENAI_BASE_URL"):
        swept(SWEEP, "augment=hard", "teacher=api:x", f"name={name}")
    assert files(swept.workdir) == before and read_status(swept.workdir)["updated"] == updated
    assert clean_up(swept.workdir, False, False, print) == {} and chosen(swept) == (1e-2, 2)


@pytest.mark.parametrize(
    "changes",
    [
        ["lr=1e-3"],
        ["seeds=[1]"],
        ["lr=[1e-2, 1e-4]", "seeds=[1]"],
        ["lr=[1e-2, 2e-2]", "eval_limit=1"],
        ["lr=[1e-2, 3e-2]", "seeds=[2]"],
        ["keep_weights=none"],
    ],
    ids=" ".join,
)
def test_a_narrower_launch_takes_no_weights_and_does_not_decide_the_export(swept, changes):
    before = weights(swept)
    swept(SWEEP, *changes)
    (swept.workdir / "sweeps/test/status.json").unlink()
    clean_up(swept.workdir, False, False, print)
    assert len(before) == 2 and before <= weights(swept) and chosen(swept) == (1e-2, 2)
    has_it = changes[-1] in ("keep_weights=none", "seeds=[2]")
    assert ("earlier launch" in " ".join(choose(swept.workdir).notes)) != has_it


def test_the_last_launch_alone_decides_on_request(swept):
    swept(SWEEP, "lr=1e-4")
    assert chosen(swept, last_launch=True) == (1e-4, 1) and chosen(swept) == (1e-2, 2)
    shutil.rmtree(swept.workdir / "sweeps")
    assert clean_up(swept.workdir, False, False, print) == {} and chosen(swept) == (1e-2, 2)


def test_better_weights_replace_those_of_an_earlier_launch(swept):
    before = weights(swept)
    swept(SWEEP, "lr=[1e-2, 2e-2]")
    assert len(weights(swept)) == 2 and not before & weights(swept) and chosen(swept) == (2e-2, 2)


def test_a_further_seed_joins_the_earlier_ones(swept):
    swept(SWEEP, "seeds=[3]")
    assert len(swept.steps) == 2 and chosen(swept) == (1e-2, 3) and set(choose(swept.workdir).scores) == {1, 2, 3}


def test_cells_of_data_that_has_changed_since_are_not_exported(swept, tiny_data, tmp_path):
    data = shutil.copytree(tiny_data, tmp_path / "data")
    swept(SWEEP, f"dataset={data}")
    (data / "dev.jsonl").write_text("".join((data / "dev.jsonl").read_text().splitlines(keepends=True)[:-1]))
    swept(SWEEP, f"dataset={data}", "lr=1e-4")
    assert chosen(swept) == (1e-4, 1) and "that were not compared: 2" in choose(swept.workdir).notes[0]


@pytest.mark.parametrize("change", ["seeds=[1]", "keep_weights=none"])
def test_a_changed_test_set_takes_no_weights(swept, tiny_data, tmp_path, change):
    data, before = shutil.copytree(tiny_data, tmp_path / "data"), weights(swept)
    swept(SWEEP, f"dataset={data}")
    (data / "test.jsonl").write_text("".join((data / "test.jsonl").read_text().splitlines(keepends=True)[:-1]))
    swept(SWEEP, f"dataset={data}", change)
    assert before <= weights(swept)


def test_a_cell_that_was_left_half_done_is_not_exported(swept):
    def stop(job, share):
        if job.seed == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        swept(SWEEP, "lr=3e-2", after_step=stop)
    for _ in range(2):
        swept(SWEEP)
        assert chosen(swept) == (1e-2, 2)


def test_a_backbone_that_has_moved_is_found_by_the_next_launch(swept, tiny_t5, tmp_path):
    swept(SWEEP, f"backbone={shutil.copytree(tiny_t5, tmp_path / 'a')}", "seeds=[2]")
    swept(SWEEP, f"backbone={(tmp_path / 'a').rename(tmp_path / 'b')}")
    assert swept.steps == [] and choose(swept.workdir).source == str(tmp_path / "b")


def test_export_says_so_if_the_record_of_earlier_launches_is_lost(swept):
    swept(SWEEP, "lr=1e-4")
    (swept.workdir / "store/sweeps/test.json").write_text("{")
    assert "that were not compared: 2" in choose(swept.workdir).notes[0]
    swept(SWEEP)
    assert swept.steps == [] and chosen(swept) == (1e-2, 2) and not choose(swept.workdir).notes


def test_weights_that_are_being_brought_back_go_on_from_their_checkpoint(swept):
    sweep = "seeds: [1]\ncheckpoint_minutes: 0\nname: long", "steps=6"
    swept(*sweep)
    clean_up(swept.workdir, True, False, print)
    with pytest.raises(KeyboardInterrupt):
        swept(*sweep, after_step=raising(KeyboardInterrupt, 3 / 6))
    assert clean_up(swept.workdir, False, False, print) == {}
    assert swept(*sweep) == {"finished": 1} and len(swept.steps) == 4 and chosen(swept) == (1e-2, 1)


def test_clean_names_each_kept_model_that_it_is_asked_to_delete(swept):
    swept(SWEEP, "lr=1e-4")
    assert "earlier launches or deleted sweeps have: 2" in run("clean", swept.workdir).stderr
    said = run("clean", swept.workdir, "--outdated", "--dry-run").stderr
    assert "Would delete the weights of test: lr=0.01 seed=2 (dev F1 60.00)." in said and len(weights(swept)) == 4
    assert run("clean", swept.workdir, "--outdated").stderr.count("Deleting the weights of test: lr=0.01 seed") == 2
    assert chosen(swept) == (1e-4, 1) and "lr=0.01 of an earlier launch ranks higher" in choose(swept.workdir).notes[0]
    assert run("clean", swept.workdir, "--weights").stderr.count("lr=0.0001 seed") == 2 and not weights(swept)


@pytest.mark.parametrize("loss", ["deleted", "damaged"])
def test_the_same_command_brings_the_best_weights_back(swept, loss):
    import torch

    path, results = choose(swept.workdir).weights, files(swept.workdir / "store/runs")
    before = torch.load(path)["weights"]
    if loss == "deleted":
        clean_up(swept.workdir, True, False, print)
        with pytest.raises(InputError, match="Launch the sweep again"):
            choose(swept.workdir)
    else:
        path.write_bytes(path.read_bytes()[:-100])
    assert "whose weights are gone: lr=0.01 seed=2" in preview_text(swept.preview(SWEEP))
    assert swept(SWEEP) == {"finished": 4} and swept.steps == [1] and "lr=0.01 seed=2, are gone" in swept.said
    assert all(before[name].equal(weight) for name, weight in torch.load(path)["weights"].items())
    assert results.items() <= files(swept.workdir / "store/runs").items() and not choose(swept.workdir).notes
    assert swept(SWEEP) == {"finished": 4} and swept.steps == [] and clean_up(swept.workdir, False, False, print) == {}


def test_weights_that_come_back_otherwise_are_exported_with_their_own_scores(swept, monkeypatch):
    clean_up(swept.workdir, True, False, print)

    def fail(job, share):
        raise OSError("no luck")

    assert swept(SWEEP, "retries=0", after_step=fail) == {"finished": 4, "unrestored": 1}
    monkeypatch.setitem(DEV_F1[1e-2], 2, 58)  # as on a GPU, whose sums differ from run to run
    swept(SWEEP)
    choice = choose(swept.workdir)
    assert choice.measurement["scores"]["dev_f1"] == 58 and "dev F1 60.00 there" in choice.notes[0]
    assert swept.store.measurements(swept.plan(SWEEP).runs[1].key)[END]["scores"]["dev_f1"] == 60
