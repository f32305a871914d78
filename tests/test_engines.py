"""The sweep key `engine`, in whole launches."""

import json
import shutil

import pytest
import torch
from conftest import run
from interrupting import Killed
from test_faults import final, raising

from asqp.errors import CaptureFailed, InputError
from asqp.methods.generate import model_cache
from asqp.model import load
from asqp.plan.costs import Costs
from asqp.tasks.attempt import attempt
from asqp.tasks.task import TaskContext
from asqp.tracking.read import read_logs


@pytest.fixture(autouse=True)
def new_worker():
    model_cache.cache_clear()


def stored(launcher):
    """The loss curve and the predictions. The work directory is then emptied."""
    found = final(launcher)["loss"], next(launcher.workdir.glob("store/runs/*/predictions.json")).read_text()
    shutil.rmtree(launcher.workdir)
    return found


def test_the_engine_is_logged_and_changes_no_key(launcher):
    assert launcher("engine: static") == {"finished": 1}
    assert launcher("seeds: [1, 2]") == {"finished": 2} and len(launcher.steps) == 8
    logs = [log for log in read_logs(launcher.workdir)[0] if log.kind == "run"]
    assert {log.config["seed"]: log.summary["engine"] for log in logs} == {1: "static", 2: "plain"}
    assert run("report", launcher.workdir).exit_code == 0
    lines = (launcher.workdir / "sweeps/test/report/results.csv").read_text().splitlines()
    assert [line.rpartition(",")[2] for line in lines] == ["engine", "static", "plain"]


def test_an_unknown_engine_is_refused(launcher, tiny_t5):
    with pytest.raises(InputError, match=r"engine: .*Did you mean 'graphs'"):
        launcher.plan("engine: graph")
    with pytest.raises(ValueError, match="no engine 'fast'"):
        load.load(str(tiny_t5), engine="fast")


@pytest.mark.parametrize("recipe", ["paper", "fast"])
def test_without_dropout_static_and_plain_sweeps_agree(launcher, recipe):
    changes = f"recipe={recipe}", "dropout=0", "lr=1e-3", "order=ilo", "top_k=2", "votes=true", "epochs=2"
    launcher("engine: plain", *changes)
    plain = stored(launcher)
    launcher("engine: static", *changes)
    static = stored(launcher)
    assert dict(static[0]) == pytest.approx(dict(plain[0]), abs=1e-4) and json.loads(static[1]) == json.loads(plain[1])


def test_a_static_run_that_is_killed_ends_like_an_undisturbed_one(launcher):
    text = "engine: static\ncheckpoint_minutes: 0"
    launcher(text)
    undisturbed = stored(launcher)
    assert launcher(text, after_step=raising(Killed, 3 / 8, 7 / 8)) == {"finished": 1}
    assert len(launcher.steps) == 10 and stored(launcher) == undisturbed


def test_no_checkpoint_from_after_a_loss_that_is_no_number_is_written(launcher):
    saved = set()

    def look(job, share):
        saved.update(path.name for path in launcher.workdir.glob("store/trainings/*/*.pt"))

    assert launcher("engine: static\ncheckpoint_minutes: 0", "lr=1e30", after_step=look) == {"failed": 1}
    step = int(launcher.said.partition("the loss is nan at step ")[2].partition(".")[0])
    assert 1 < step < 8 and saved <= {f"step-{earlier}.pt" for earlier in range(step)}
    assert not list(launcher.workdir.glob("store/trainings/*/*.pt")) and "Trying again" not in launcher.said


def test_graphs_without_a_gpu_run_static_and_say_so_once(launcher):
    assert launcher("engine: graphs\nseeds: [1, 2]") == {"finished": 2}
    assert launcher.said.count("CUDA graphs need an NVIDIA GPU, so runs go on without graphs.") == 1
    assert {log.summary["engine"] for log in read_logs(launcher.workdir)[0] if log.kind == "run"} == {"static"}


def test_a_workers_graphs_serve_its_later_rungs_and_runs(launcher, recorder):
    text = "engine: graphs\nprune: {rungs: [0.5], keep: 1}\naxes: {lr: [1e-4, 2e-4]}"
    assert launcher(text) == {"finished": 2}
    captures, replays = recorder.captures, recorder.replays
    assert launcher(text, "lr=[3e-4, 4e-4]") == {"finished": 2} and "without graphs" not in launcher.said
    assert recorder.captures == captures > 0 and recorder.replays >= replays + 16
    assert {log.summary["engine"] for log in read_logs(launcher.workdir)[0] if log.kind == "run"} == {"graphs"}


def test_after_a_failed_capture_the_sweep_goes_on_without_graphs(launcher, recorder, monkeypatch, tmp_path):
    def failing(*_):
        raise CaptureFailed("operation not permitted when stream is capturing")

    monkeypatch.setattr(recorder, "capture", failing)
    assert launcher("engine: graphs\nretries: 0\nseeds: [1, 2]") == {"finished": 2}
    assert launcher.said.count("A CUDA graph could not be captured (operation not permitted") == 1
    assert {log.summary["engine"] for log in read_logs(launcher.workdir)[0] if log.kind == "run"} == {"static"}
    assert attempt(failing, TaskContext(workdir=tmp_path, logs=tmp_path, threads=1, gpu=False), "log").spoils_worker


@pytest.mark.parametrize(
    ("fault", "memory", "engine"),
    [(None, 1e9, "static"), ("it decodes other tokens", 1e9, "plain"), (None, 1e6, "plain")],
)
def test_on_a_gpu_auto_takes_static_if_it_fits_and_passes_its_check(tiny_t5, monkeypatch, fault, memory, engine):
    model, tokenizer = load.read_model(str(tiny_t5), None, False)
    monkeypatch.setattr(model, "to", lambda _: model)
    monkeypatch.setattr("asqp.model.backbone.has_bf16", lambda _: True)
    monkeypatch.setattr(load, "static_fault", lambda _: fault)
    monkeypatch.setattr(load, "gpu_memory", lambda _: memory)
    backbone = load.backbone_of(model, tokenizer, torch.device("cuda"))
    assert backbone.engine == engine and (fault in backbone.engine_note() if fault else not backbone.engine_note())


@pytest.mark.slow
@pytest.mark.parametrize("where", ["workspace.JoinedTensors", "network.Network.loss", "search.step"])
def test_under_auto_a_run_that_static_cannot_fit_goes_on_plain(launcher, monkeypatch, where):
    def short(*_):
        raise torch.OutOfMemoryError("CUDA out of memory.")

    def as_on_a_gpu(model, tokenizer, place, engine, workspaces):
        return real(model, tokenizer, place, "static" if engine == "auto" else engine, workspaces)

    real = load._t5_backbone
    monkeypatch.setattr(load, "_t5_backbone", as_on_a_gpu)
    monkeypatch.setattr(f"asqp.model.static.{where}", short)
    assert launcher("retries: 0\nengine: static\nkeep_weights: none", "lr=1e-3") == {"failed": 1}
    assert launcher("retries: 0") == {"finished": 1} and "on the static engine, so it runs on plain" in launcher.said
    assert final(launcher)["engine"] == "plain" and len(launcher.steps) == 8


def test_the_estimate_knows_that_an_instruction_is_read_once(plan_of, tiny_decoder):
    def ratio(family):
        plan = plan_of(f"base: {{dataset: sample, backbone: {tiny_decoder(family)}}}")
        plain, auto = (Costs(plan.inputs, engine).of(plan.runs[0].cell.settings) for engine in ("plain", "auto"))
        return plain.train / auto.train

    assert ratio("llama") > 1.2 and ratio("mistral") == 1
