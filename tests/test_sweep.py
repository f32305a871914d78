"""Whole sweeps: a real Ray, real W&B files and a tiny T5."""

import csv
import json
import os
import re
import shutil
import subprocess
import sys
from types import SimpleNamespace

import pytest
from conftest import ROOT, asqp, write_jsonl

from asqp.compat.unused import Pace
from asqp.data.datasets import load_dataset
from asqp.metrics.breakdown import breakdown
from asqp.report.results import logged_predictions
from asqp.store import open_store
from asqp.tracking.read import read_logs
from asqp.tracking.records import records

SWEEP = """
name: tiny
base: {{dataset: {data}, backbone: {model}, recipe: fast, freeze_embeddings: false, epochs: 50, batch_size: 12,
       dropout: 0, order: ilo, top_k: 1}}
axes: {{lr: [2e-2, 1e-6], augment: [none, hard]}}
include: [{{order: paraphrase, lr: 2e-2, beams: [1, 2]}}]
seeds: [1, 2]
baseline: {{order: paraphrase, beams: 1}}
prune: {{rungs: [0.7], keep: 0.5, never: [{{order: paraphrase}}], within: [augment, order]}}
"""


def results(workdir, name="tiny"):
    with (workdir / "sweeps" / name / "report/results.csv").open() as file:
        return list(csv.DictReader(file))


def stored(workdir):
    paths = [path for folder in ("store/runs", "store/orders", "wandb") for path in (workdir / folder).rglob("*")]
    return {path: path.stat().st_mtime_ns for path in paths if path.is_file()}


@pytest.fixture(scope="module")
def swept(tmp_path_factory, tiny_t5, tiny_data):
    folder = tmp_path_factory.mktemp("sweep")
    (file := folder / "tiny.yaml").write_text(SWEEP.format(data=tiny_data, model=tiny_t5))
    done = asqp("tiny.yaml", script="launch/sweep.py", cwd=folder)
    assert done.returncode == 0, done.stderr
    return SimpleNamespace(file=file, workdir=folder / "runs", done=done)


@pytest.fixture
def copied(swept, tmp_path):
    return shutil.copytree(swept.workdir, tmp_path / "runs", symlinks=True)


@pytest.mark.slow
def test_weak_cells_are_pruned_and_the_others_learn(swept):
    rows = results(swept.workdir)
    assert [row["status"] for row in rows] == ["finished"] * 4 + ["pruned"] * 4 + ["finished"] * 4
    for row in rows:
        assert row["wandb_id"] and float(row["train_seconds"]) > 0 and float(row["eval_seconds"]) > 0
        assert (row["test_f1"] == row["adv_f1"] == "") if row["status"] == "pruned" else float(row["test_f1"]) > 0
    assert [int(rows[n]["train_examples"]) for n in (0, 2, 4)] == [12 * 50, 24 * 50, 12 * 35]


@pytest.mark.slow
def test_tables_go_to_standard_output_and_progress_to_standard_error(swept):
    assert swept.done.stdout.startswith("F1: tiny") and "Robustness gap: tiny" in swept.done.stdout
    assert swept.done.stdout.count("pruned at 70%") == 4
    assert "8/12 done, 0 running, 4 pruned, 0 failed | best dev F1" in swept.done.stderr
    assert "Sentences of dev that are also in train" in swept.done.stderr
    starts = ("[", "tiny:", "Report:", "attack by rules:", "Warning: ")
    assert all(line.startswith(starts) for line in swept.done.stderr.splitlines())


@pytest.mark.slow
def test_only_each_stratums_best_cell_keeps_weights(swept):
    assert [path.name for path in swept.workdir.glob("store/trainings/*/*.pt")] == ["at-1.0.pt"] * 6


@pytest.mark.slow
def test_the_logs_hold_curves_predictions_and_the_plan(swept):
    logs, torn = read_logs(swept.workdir / "wandb", history=True)
    row = results(swept.workdir)[0]
    log = next(log for log in logs if log.id == row["wandb_id"])
    assert not torn and log.config["lr"] == 0.02 and log.config["seed"] == 1
    assert [point["step"] for point in log.history if "dev_f1" in point] == [35, 50]
    assert log.history[-1]["loss"] < log.history[0]["loss"]
    assert sum(log.summary["orders"].values()) == 12
    test = [line for line in log.predictions() if line["split"] == "test"]
    f1 = 200 * sum(line["hits"] for line in test) / sum(line["predicted_quads"] + line["gold_quads"] for line in test)
    assert f1 == pytest.approx(float(row["test_f1"]))
    adversarial = [line for line in log.predictions() if line["split"] == "adv"]
    assert adversarial and all(line["source"] == test[line["index"]]["sentence"] for line in adversarial)
    sweep = logs[-1].sweep()
    assert sweep["cells"][2]["decisions"] == [{"rung": 0.7, "score": 0, "kept": False, "reason": "rank"}]
    assert len(sweep["entropies"][0]["mean"]) == 24 and sweep["rewrites"] and sweep["provenance"]["versions"]["ray"]


@pytest.mark.slow
def test_a_second_launch_changes_nothing(swept):
    before = stored(swept.workdir)
    again = asqp("sweep", swept.file, "--workdir", swept.workdir)
    assert (again.returncode, again.stdout) == (0, swept.done.stdout)
    assert "0 to run" in again.stderr and stored(swept.workdir) == before


@pytest.mark.slow
def test_the_logs_alone_rebuild_the_report(swept, tmp_path):
    logs = shutil.copytree(swept.workdir / "wandb", tmp_path / "logs", symlinks=True)
    printed = [asqp(logs, script=f"analysis/{name}_table.py").stdout for name in ("f1", "robustness")]
    assert "\n".join(printed) == asqp("report", logs, "--to", tmp_path / "report").stdout == swept.done.stdout
    own = swept.workdir / "sweeps/tiny/report"
    for path in own.rglob("*.*"):
        assert path.read_bytes() == (tmp_path / "report" / path.relative_to(own)).read_bytes()
    assert {path.stem for path in own.glob("figures/*.pdf")} == {"chosen", "probes", "dev"}
    assert "95% interval" in swept.done.stdout


@pytest.mark.slow
def test_runs_are_tidy_in_wandb(swept):
    row = results(swept.workdir)[0]
    path = next(swept.workdir.glob(f"wandb/offline-*/run-{row['wandb_id']}.wandb"))
    run = next(record.run for record in records(path.read_bytes()) if record.HasField("run"))
    cell = "order=ilo augment=none lr=0.02 beams=1"
    assert (run.display_name, run.run_group, run.job_type) == (f"{cell} seed=1", f"tiny: {cell}", "run")
    log = next(log for log in read_logs(swept.workdir / "wandb")[0] if log.id == row["wandb_id"])
    assert not [name for name, value in log.config.items() if isinstance(value, dict | list) and name != "_wandb"]
    assert log.dev_curve() == [(point["step"], point["dev_f1"]) for point in log.read_history() if "dev_f1" in point]
    assert breakdown(logged_predictions(log)).items() <= log.summary.items()
    assert all(log.summary[f"test_f1_{name}"] > 0 for name in ("aspect", "category", "opinion", "polarity"))


@pytest.mark.slow
def test_the_data_table_counts_what_was_trained_and_attacked(swept, tiny_data):
    with (swept.workdir / "sweeps/tiny/report/data.csv").open() as file:
        rows = {(row["split"], row["rewriting"]): row for row in csv.DictReader(file)}
    quads = sum(len(example.quads) for example in load_dataset(str(tiny_data)).train)
    plain, hard = rows["train", "none"], rows["train", "hard by rules, tau 15"]
    assert [(float(row["sentences"]), float(row["quads"])) for row in (plain, hard)] == [(12, quads), (24, 2 * quads)]
    assert float(hard["words_per_sentence"]) > float(plain["words_per_sentence"])
    assert 8 < float(rows["test", "attack by rules"]["sentences"]) <= 16


@pytest.mark.slow
def test_a_torn_log_is_not_counted_and_the_next_launch_writes_it_again(swept, copied):
    path = next(copied.glob(f"wandb/offline-*/run-{results(copied)[0]['wandb_id']}.wandb"))
    path.write_bytes(path.read_bytes()[:-40])
    assert f"{path} is torn" in asqp("report", copied).stderr
    assert results(copied)[0]["status"] == "pending"
    again = asqp("sweep", swept.file, "--workdir", copied)
    assert "0 to run" in again.stderr and again.stdout == swept.done.stdout


@pytest.mark.slow
def test_log_text_false_keeps_sentences_and_terms_out_of_the_logs(swept, copied, tiny_data):
    def leaked():
        data = b"".join(path.read_bytes() for path in (copied / "wandb").rglob("*") if path.is_file())
        return [e for e in load_dataset(str(tiny_data)).test if e.text.encode() in data] or re.search(
            rb'polarity\\*"', data
        )

    assert leaked() and 'class="card"' in (copied / "sweeps/tiny/report/index.html").read_text()
    asqp("sweep", swept.file, "--workdir", copied, "--set", "log_text=false")  # on the logs that have text
    report = "".join(path.read_text() for path in copied.glob("sweeps/tiny/report/*.*"))
    assert 'class="card"' not in report and not any(e.text in report for e in load_dataset(str(tiny_data)).test)
    shutil.rmtree(copied / "wandb")
    assert asqp("sweep", swept.file, "--workdir", copied, "--set", "log_text=false").stdout == swept.done.stdout
    assert not leaked()
    errors = "sweeps/tiny/report/errors.md"
    assert (copied / errors).read_text() == (swept.workdir / errors).read_text()


@pytest.mark.slow
def test_another_sweep_reuses_runs_and_a_failed_one_stops_no_other(swept, copied):
    before = {path: time for path, time in stored(copied).items() if "store" in path.parts}
    changes = ["name=other", "include=[]", "prune=null", "augment=none", "lr=[1e30, 2e-2]", "beams=[1, 3]"]
    done = asqp("sweep", swept.file, "--workdir", copied, "--seeds", "1", *(f"--set={change}" for change in changes))
    assert done.returncode == 1 and "3 to run" in done.stderr
    assert "Failed: lr=1e+30 beams=1 seed=1: FloatingPointError: the loss is" in done.stderr
    failed, _, reused, evaluated = rows = results(copied, "other")
    assert [row["status"] for row in rows] == ["failed", "failed", "finished", "finished"]
    assert "lower lr" in failed["error"] and failed["test_f1"] == ""
    assert reused["wandb_id"] == results(copied)[0]["wandb_id"]
    seconds = {open_store(copied).measurements(row["key"])[1.0]["train_seconds"] for row in (reused, evaluated)}
    assert (
        len(seconds) == 1 and evaluated["train_seconds"] == reused["train_seconds"]
    )  # the kept weights were not trained again
    assert before.items() <= stored(copied).items()


@pytest.mark.slow
def test_a_survivor_ends_as_if_it_had_never_paused(swept, tmp_path, plan_of):
    from asqp.plan.plan import Segment
    from asqp.plan.preparation import Preparation
    from asqp.tasks.attempt import run_task
    from asqp.tasks.task import TaskContext

    plan, store = plan_of(swept.file.read_text()), open_store(tmp_path / "straight")
    run, preparation = plan.runs[0], Preparation(plan, store)
    paused = open_store(swept.workdir).measurements(run.key)[1.0]
    place = TaskContext(workdir=store.workdir, logs=tmp_path, threads=paused["threads"], gpu=paused["device"] != "cpu")
    for scoring in preparation.scorings([run]):
        run_task(scoring, place)
    run_task(preparation.task(Segment([run], 1.0)), place)
    straight = store.measurements(run.key)[1.0]
    assert (straight["loss"], straight["scores"]) == (paused["loss"], paused["scores"])
    assert "test_f1" not in store.measurements(run.key)[0.7]["scores"]


def test_no_rewrite_of_a_sentence_outside_the_subset_is_trained_on(plan_of, tmp_path):
    from asqp.plan.preparation import Preparation

    plan, store = plan_of("base: {dataset: sample, fraction: 0.1, augment: bisada}"), open_store(tmp_path)
    rows = store.rows(Preparation(plan, store).training(plan.runs[0]).key)
    assert len(rows) > 24 and not any("kind" in row for row in rows[:24])
    assert {row["source"] for row in rows[24:]} <= {row["text"] for row in rows[:24]}


@pytest.mark.parametrize(("slots", "sizes"), [(1, [30, 30]), (4, [15] * 4), (100, [1] * 60)])
def test_order_scoring_is_dealt_evenly_to_all_workers(plan_of, tmp_path, slots, sizes):
    from asqp.plan.preparation import Preparation

    plan = plan_of("base: {dataset: sample, fraction: 0.25, order: dlo}\nseeds: [1]")
    scorings = Preparation(plan, open_store(tmp_path)).scorings(plan.runs, slots)
    assert [len(scoring.rows) for scoring in scorings] == sizes
    assert len({row["text"] for scoring in scorings for row in scoring.rows}) == 60


def test_the_time_left_leaves_out_the_workers_start():
    pace = Pace()
    steps = [(0, 0, 100), (500, 1, 99), (505, 9, 91), (540, 21, 79)]
    assert [pace.seconds_left(*step) for step in steps] == [None, None, None, 158]


@pytest.mark.slow
def test_bad_input_ends_with_status_2_before_anything_trains(swept, tmp_path, tiny_t5):
    decoder = shutil.copytree(tiny_t5, tmp_path / "decoder")
    (decoder / "config.json").write_text(json.dumps({"model_type": "gpt2"}))
    rewrites = write_jsonl(tmp_path / "r.jsonl", [{"source": "a", "kind": "harden", "text": "b"}])
    (snapshot := tmp_path / "hub/models--only--config/snapshots/abc").mkdir(parents=True)
    shutil.copy(tiny_t5 / "config.json", snapshot)
    (refs := snapshot.parent.with_name("refs")).mkdir()
    (refs / "main").write_text("abc")
    for change, message in {
        "backbone=only/config": "hub cannot be reached",
        "resources.cpu=100000": "asks for 100000 CPUs",
        f"backbone={decoder}": "not an encoder-decoder",
        "backbone=nobody/nothing": "hub cannot be reached",
        f"teacher=file:{rewrites}": "no usable hard rewrite",
    }.items():
        environment = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "hub")}
        done = asqp("sweep", swept.file, "--workdir", tmp_path / "runs", "--set", change, env=environment)
        assert (done.returncode, done.stdout) == (2, "")
        assert message in done.stderr and "Traceback" not in done.stderr
    assert not (tmp_path / "runs/wandb").exists()


@pytest.mark.slow
def test_a_locked_or_later_store_is_refused(swept, copied):
    def error():
        done = asqp("sweep", swept.file, "--workdir", copied)
        assert done.returncode == 2
        return done.stderr

    with open_store(copied).locked():
        assert "another sweep is running" in error()
    (copied / "store/format.json").write_text("{")
    assert "format.json: the file is damaged" in error()
    (copied / "store/format.json").write_text('{"format": 99}')
    assert "Upgrade asqp" in error()


def test_the_model_path_imports_without_the_sweeps_libraries():
    code = "import sys, asqp.tasks.training; print(sorted({'ray', 'optuna', 'wandb', 'polars'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True, cwd=ROOT) == "[]\n"
