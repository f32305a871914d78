"""The engine `graphs`: with real graphs on a GPU, and with those of cpu_graphs.py elsewhere."""

import copy

import pytest
import torch

from asqp.model import train
from asqp.model.decode import generate, generate_guided
from asqp.model.static import graphs, search
from asqp.model.static.graphs import Graphs
from asqp.model.static.workspace import WorkspaceCache
from asqp.targets.orders import ORDERS

pytestmark = pytest.mark.usefixtures("recorder")


def assert_same_losses(found, expected, device):
    """A GPU's sums are not reproducible to the last bit."""
    assert found.progress.losses == pytest.approx(expected.progress.losses, abs=0 if device == "cpu" else 1e-2)


@pytest.mark.parametrize("values", [{}, {"recipe": "fast", "flan": True}, {"lora": 2, "lora_dropout": 0.1}], ids=str)
def test_replays_train_as_the_static_engine_does_dropout_included(t5_run, device, values):
    static, captured = (t5_run(engine, device, epochs=8, lr=1e-3, **values) for engine in ("static", "graphs"))
    static.trainer.train()
    captured.trainer.train()
    assert_same_losses(captured.trainer, static.trainer, device)
    assert (captured.backbone.engine, captured.backbone.engine_note()) == ("graphs", None)
    assert captured.backbone.workspace().graphs._checked


@pytest.mark.parametrize("beams", [1, 2])
def test_replays_decode_as_the_static_engine_does(t5_run, device, beams):
    outputs = []
    for engine in ("static", "graphs"):
        run = t5_run(engine, device, recipe="fast", flan=True)
        run.codec.length_limit = lambda source: 25 + len(source)
        for texts in ([e.text for e in run.examples[:3]], [e.text for e in run.examples[3:7]]):
            outputs.append(generate(run.backbone, run.codec, texts, beams))
            outputs.append(generate_guided(run.backbone, run.codec, texts, [ORDERS[:1], ORDERS[7:8]], beams))
    assert outputs[:4] == outputs[4:] and run.backbone.engine == "graphs" and run.backbone.workspace().graphs._checked


def test_graphs_and_their_memory_outlive_a_rung_and_a_run(t5_run, device):
    cache = WorkspaceCache()
    first = t5_run("graphs", device, cache, epochs=8, lr=1e-3)
    first.trainer.train()
    workspace = cache.current

    def addresses():
        held = (workspace.weights.tensors, workspace.gradients.tensors, workspace._buffers)
        return [tensor.data_ptr() for tensors in held for tensor in tensors.values()]

    before, captured = addresses(), dict(workspace.graphs._checked)
    other = {"epochs": 8, "lr": 3e-4, "weight_decay": 0.1, "clip": 0.3}
    paused = t5_run("graphs", device, cache, **other).trainer
    paused.train(5)
    state = copy.deepcopy(paused.state())
    resumed = t5_run("graphs", device, cache, **other).trainer
    resumed.restore(state)
    resumed.train()
    assert cache.current is workspace and addresses() == before
    assert captured and captured.items() <= workspace.graphs._checked.items()
    (alone := t5_run("static", device, **other).trainer).train()
    assert_same_losses(resumed, alone, device)


@pytest.mark.parametrize("change", [{"dropout": 0.2}, {"lora": 2}, {"freeze_embeddings": True}], ids=str)
def test_what_is_frozen_into_a_graph_takes_another_workspace(t5_run, change):
    cache = WorkspaceCache()
    assert t5_run("graphs", "cpu", cache).backbone.workspace() is t5_run("graphs", "cpu", cache).backbone.workspace()
    assert cache.current is not t5_run("graphs", "cpu", cache, **change).backbone.workspace()


def test_a_value_that_was_frozen_into_a_graph_is_noticed_and_does_no_harm(device):
    total, steps = torch.zeros(1, device=device), Graphs(torch.device(device), enabled=True)
    for value in (1, 2, 4, 8):
        steps.run("add", lambda value=value: total.add_(value), [total])
    assert total == 15 and not steps.enabled and "differed from the step" in steps.refusal


def test_a_run_that_has_diverged_checks_no_graph(device):
    total, steps = torch.full((1,), torch.nan, device=device), Graphs(torch.device(device), enabled=True)
    for _ in range(4):
        steps.run("add", lambda: total.add_(1), [total])
    assert steps.enabled and len(steps) == 1 and not steps._checked


def test_without_memory_for_graphs_the_run_goes_on_with_its_whole_batch(t5_run, recorder, monkeypatch):
    def short(step):
        raise torch.OutOfMemoryError("CUDA out of memory.")

    monkeypatch.setattr(recorder, "capture", short)
    static, run = t5_run("static"), t5_run("graphs")
    static.trainer.train()
    run.trainer.train()
    assert run.trainer.progress.losses == static.trainer.progress.losses and run.trainer.progress.micro_batch is None
    assert run.backbone.engine == "static" and "too little memory" in run.backbone.engine_note()


def test_a_batch_that_is_too_large_in_any_case_costs_no_graphs(t5_run, monkeypatch):
    def limited(network, searches, *rest):
        if len(searches.scores) > 2:
            raise torch.OutOfMemoryError("CUDA out of memory.")
        real(network, searches, *rest)

    run, real = t5_run("graphs"), search.step
    run.codec.length_limit = lambda _: 8
    monkeypatch.setattr(search, "step", limited)
    assert len(generate(run.backbone, run.codec, [example.text for example in run.examples[:4]])) == 4
    assert run.backbone.engine == "graphs" and run.backbone.workspace().graphs._checked


def test_the_later_parts_of_a_batch_add_to_the_first_in_a_replay_too(t5_run, device, monkeypatch):
    monkeypatch.setattr(train, "_TOKEN_BUDGET", 150)
    static, captured = (t5_run(engine, device, lr=1e-3, epochs=3) for engine in ("static", "graphs"))
    static.trainer.train()
    captured.trainer.train()
    assert_same_losses(captured.trainer, static.trainer, device)
    assert {key[1] for key in captured.backbone.workspace().graphs._checked} == {False, True}


def test_the_number_of_graphs_is_bounded(device, monkeypatch):
    monkeypatch.setattr(graphs, "_MOST_GRAPHS", 3)
    total, steps = torch.zeros(1, device=device), Graphs(torch.device(device), enabled=True)
    for key in range(8):
        for _ in range(4):
            steps.run(key, lambda: total.add_(1), [total])
        assert 1 <= len(steps) <= 3
    assert total == 32 and steps.enabled


def test_an_update_with_gradient_checkpointing_is_not_captured(t5_run, recorder):
    t5_run("graphs", gradient_checkpointing=True).trainer.train()
    assert recorder.captures == 0


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_an_update_on_a_gpu_never_waits(t5_run, monkeypatch):
    trainer, fused = t5_run("graphs", "cuda", epochs=10).trainer, torch.nn.attention.SDPBackend.EFFICIENT_ATTENTION
    monkeypatch.setattr(trainer.backbone, "_bf16", torch.cuda.is_bf16_supported(including_emulation=False))
    with torch.nn.attention.sdpa_kernel(fused):  # fails if attention would fall back on its slow form
        trainer.train()
    batch = next(trainer._batches(0, 1))
    for _ in range(3):
        trainer._update(batch, lambda: None)
    torch.cuda.set_sync_debug_mode("error")
    try:
        trainer._update(batch, lambda: None)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert trainer.backbone.engine == "graphs"
