"""What released versions stored. `released/VERSION` holds a sweep file, its work directory and its tables.

The work directories lack the libraries' own logs and W&B's artifact records, which name the folder they were made in.
`released/0.4.0/exported` has a sweep of a tiny model with its kept weights, the exported model and its predictions.
"""

import csv
import json
import re
import shutil
from collections import Counter
from pathlib import Path

import pytest
from conftest import asqp, run

from asqp.config.settings import Settings
from asqp.config.sweep_file import load_sweep
from asqp.export.choose import choose
from asqp.hardware import local_hardware
from asqp.launcher.dry_run import preview
from asqp.launcher.launch import launch
from asqp.monitor.status import read_status
from asqp.monitor.studies import storage_of
from asqp.monitor.text import status_text
from asqp.plan.plan import make_plan
from asqp.report.published import published
from asqp.store import open_store

FIRST = Path(__file__).parent / "released" / "0.1.0"
every_release = pytest.mark.parametrize("release", sorted(FIRST.parent.iterdir()), ids=lambda path: path.name)


@pytest.fixture
def release():
    return FIRST


@pytest.fixture
def workdir(release, tmp_path):
    copy = shutil.copytree(release / "workdir", tmp_path / "runs")
    (copy / "sweeps/stored/logs").mkdir(parents=True)
    return copy


def rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def assert_tables_as_released(release, folder):
    for name in ("results.csv", "f1.csv", "robustness.csv"):
        for then, now in zip(rows(release / name), rows(folder / name), strict=True):
            assert then == {column: now[column] for column in then}


@pytest.mark.slow
@every_release
def test_its_logs_give_the_same_tables_and_a_diagnosis(release, workdir, tmp_path):
    assert asqp("report", workdir / "wandb", "--to", tmp_path / "report").returncode == 0
    assert_tables_as_released(release, tmp_path / "report")
    assert {row["probe"] for row in rows(tmp_path / "report/probes.csv")} > {"all", "contrastive"}
    assert all(float(row["span_loss_after"]) > 0 for row in rows(tmp_path / "report/errors.csv"))


@pytest.mark.slow
@every_release
def test_its_sweep_runs_again_without_training_and_on_the_same_rewrites(release, workdir):
    before = {path.name for path in workdir.glob("store/data/*")}
    done = asqp("sweep", release / "sweep.yaml", "--workdir", workdir)
    assert done.returncode == 0 and "0 to run" in done.stderr
    assert ("--set gate=full" in done.stderr) == (release == FIRST)
    assert {path.name for path in workdir.glob("store/data/*")} == before
    assert_tables_as_released(release, workdir / "sweeps/stored/report")


@every_release
def test_a_cell_with_only_the_settings_that_it_logged_matches_a_paper(release):
    plans = [json.loads(path.read_text()) for path in release.glob("workdir/wandb/*/files/sweep.json")]
    then = [cell["settings"] for plan in plans for cell in plan["cells"]]
    added = {name for cell in then for name in Settings(**cell).effective() if name not in cell}
    cell = {name: value for name, value in Settings(order="ilo", beams=5).effective().items() if name not in added}
    assert ("random_batches" in added) == (release.name < "0.4") and published(cell)["f1"] == 49.05
    assert published(cell | {"constrained": True}) is None


@every_release
def test_its_sweep_has_a_status(release, workdir):
    status, then = read_status(workdir), Counter(row["status"] for row in rows(release / "results.csv"))
    assert status["state"] == "finished" and then.items() <= status["counts"].items()
    assert "Best dev F1" in status_text(status) and len(storage_of(status).get_all_studies()) == 2


def test_a_program_that_plans_without_the_work_directory_trains_nothing_either(workdir):
    plan, hardware = make_plan(load_sweep(FIRST / "sweep.yaml", 0)), local_hardware()
    assert preview(plan, workdir, hardware, True, print)["to_run"] == 0
    assert launch(plan, workdir, hardware).tally == {"finished": 2}
    assert len(list(workdir.glob("store/runs/*"))) == 2


def test_only_a_sweep_that_it_began_keeps_its_gate(workdir):
    def gates(*changes, seeds=None):
        plan = make_plan(load_sweep(FIRST / "sweep.yaml", 0, changes=changes, seeds=seeds), workdir)
        return {(cell.settings.gate, cell.settings.attack) for cell in plan.runs_of}

    assert gates(seeds="5, 10") == gates("include=[{augment: hard, teacher: 'api:tutor'}]") == {("terms", "rules")}
    assert gates("gate=full") == gates("lr=2e-3") == gates("name=other") == {("full", "bundled")}
    (workdir / "store/format.json").unlink()
    with open_store(workdir).locked():
        assert json.loads((workdir / "store/format.json").read_text())["format"] == 1
    assert gates() == {("full", "bundled")}


@pytest.fixture
def exported(tmp_path):
    folder = shutil.copytree(FIRST.with_name("0.4.0") / "exported", tmp_path / "exported")
    origins = folder / "workdir/sweeps/kept/origins.json"
    origins.write_text(origins.read_text().replace("FOLDER", str(folder)))
    return folder


def predicted(model, folder):
    """Without the confidences, which 0.4 gave only under votes."""
    return re.sub(
        r'"confidence": [\d.e-]+', '"confidence": null', run("predict", model, folder / "data/test.jsonl").stdout
    )


def test_a_model_of_0_4_predicts_what_it_did(exported):
    assert predicted(exported / "model", exported) == (exported / "predicted.jsonl").read_text()


def test_the_weights_that_0_4_kept_stay_and_are_exported_with_nothing_to_train(exported):
    workdir = exported / "workdir"
    assert "0 files" in run("clean", workdir).stdout and choose(workdir).label == "epochs=150"
    for changes in (["--set=epochs=1", "--set=keep_weights=none"], []):
        done = run("sweep", exported / "sweep.yaml", "--workdir", workdir, *changes)
        assert done.exit_code == 0 and choose(workdir).label == "epochs=150"
    assert not list(workdir.glob("sweeps/kept/logs/ray")) and not list(workdir.glob("store/runs/*/repeat.json"))
    assert run("export", workdir, "--to", exported / "again").exit_code == 0
    assert predicted(exported / "again", exported) == (exported / "predicted.jsonl").read_text()
