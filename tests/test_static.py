"""The static engine against the same model in plain transformers. Tests that take `device` also run on a GPU."""

import copy
import math
import random
import sys

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from tracing import Trace

from asqp.model import train
from asqp.model.backbone import T5Backbone
from asqp.model.batching import Item
from asqp.model.entropy import score_orders
from asqp.model.static import check, network, operators
from asqp.model.static.shapes import MOST_SHAPES, choose_shapes, shape_for, shape_of
from asqp.model.static.update import StaticUpdate
from asqp.model.train import make_items, summed_loss
from asqp.targets.orders import ORDERS

KINDS = {"t5": {}, "flan": {"flan": True}, "lora": {"lora": 2}, "flan-lora": {"flan": True, "lora": 2}}


def items_of(run):
    return make_items(run.codec, run.examples, [ORDERS[n : n + 1 + n % 4] for n in range(len(run.examples))])


def assert_as_plain(static, items, parts=1, shapes=()):
    model = static.model.train()
    weights = [weight for weight in model.parameters() if weight.requires_grad]
    with torch.no_grad():  # an adapter starts at zero, and its other half would get no gradient
        for name, weight in model.named_parameters():
            if "lora_B" in name:
                weight.normal_(std=0.05)
    tokens = sum(len(target) for item in items for target in item.targets)
    loss = summed_loss(T5Backbone(model, static.tokenizer, static.device), items) / tokens
    expected = [loss, *torch.autograd.grad(loss, weights)]
    found = StaticUpdate(static).gradients([items[n::parts] for n in range(parts)], shapes, seed=0)
    torch.testing.assert_close([found[0], *(weight.grad for weight in weights)], expected, rtol=0, atol=1e-5)


@pytest.mark.parametrize("recipe", ["paper", "fast"])
@pytest.mark.parametrize("kind", KINDS)
def test_it_has_the_loss_and_gradients_of_the_plain_path(t5_run, device, kind, recipe):
    run = t5_run("static", device, recipe=recipe, dropout=0.0, **KINDS[kind])
    assert_as_plain(run.backbone, items_of(run))


def test_the_operators_of_a_gpu_give_the_same(t5_run, monkeypatch):
    monkeypatch.setattr(operators, "has_fused_kernels", lambda _: True)
    run = t5_run("static", dropout=0.0)
    assert_as_plain(run.backbone, items_of(run))


@pytest.mark.parametrize("flan", [False, True])
def test_padding_and_parts_change_nothing(t5_run, device, flan):
    run = t5_run("static", device, recipe="fast", freeze_embeddings=False, dropout=0.0, flan=flan)
    items = items_of(run)[:5]
    own = shape_of(items)
    assert_as_plain(run.backbone, items, parts=3, shapes=[type(own)(*(2 * size for size in own))])


@pytest.mark.parametrize("length", [1, 15, 16, 31, 32, 33])
def test_lengths_at_the_edge_of_a_shape(t5_run, length):
    draw = random.Random(length)
    source, target = (draw.choices(range(2, 90), k=length) for _ in range(2))
    assert_as_plain(t5_run("static", dropout=0.0).backbone, [Item(source, [target], None)])


def test_it_drops_out_wherever_transformers_does(t5_run, monkeypatch):
    """With each dropout replaced by a distortion, one that is missing or out of place changes the loss."""

    def distorted(states, p=0.5, training=True, inplace=False):
        return states * (1 + p * states.tanh())

    for module in (torch.nn.functional, operators, network):
        monkeypatch.setattr(module, "dropout", distorted)
    run = t5_run("static", dropout=0.3, lora=2, lora_dropout=0.2, flan=True)
    for part in (run.backbone.model, run.backbone.model.encoder, run.backbone.model.decoder):
        part.config._attn_implementation = "eager"
    assert_as_plain(run.backbone, items_of(run))


def test_training_follows_the_plain_path(t5_run, device):
    settings = {"dropout": 0.0, "lr": 1e-3, "weight_decay": 0.1, "warmup": 0.3, "clip": 0.5}
    plain, static = t5_run("plain", device, **settings).trainer, t5_run("static", device, **settings).trainer
    plain.train()
    static.train()
    assert static.progress.losses == pytest.approx(plain.progress.losses, abs=1e-4)
    assert (static.progress.step, static.progress.examples) == (8, plain.progress.examples)


def test_in_bf16_it_is_as_near_to_fp32_as_the_plain_path(t5_run, device):
    run = t5_run("static", device, dropout=0.0, flan=True)
    static, items = run.backbone, items_of(run)
    exact, plain = (T5Backbone(static.model, static.tokenizer, static.device) for _ in range(2))
    static._bf16 = plain._bf16 = True
    assert static.workspace().weights.tensors["memory"].dtype == torch.bfloat16
    rounding = check.distance(check.plain_gradients(plain, items), check.plain_gradients(exact, items))
    found = check.distance(check.static_gradients(static, items), check.plain_gradients(exact, items))
    assert 0 < found < 1.5 * rounding


@pytest.mark.parametrize("values", [{}, {"recipe": "fast"}, {"lora": 2, "lora_dropout": 0.1}], ids=str)
def test_it_resumes_exactly_in_mid_epoch(t5_run, values):
    straight, paused, resumed = (t5_run("static", **values).trainer for _ in range(3))
    straight.train()
    paused.train(3)
    resumed.restore(copy.deepcopy(paused.state()))
    resumed.train()
    assert resumed.progress.losses == straight.progress.losses
    torch.testing.assert_close(resumed.state()["weights"], straight.state()["weights"], rtol=0, atol=0)


@pytest.mark.parametrize(("first", "second"), [("plain", "static"), ("static", "plain")])
def test_one_engine_goes_on_from_the_checkpoint_of_another(t5_run, first, second):
    straight, resumed = (t5_run(engine, dropout=0.0, lr=1e-3).trainer for engine in (first, second))
    straight.train(3)
    resumed.restore(state := copy.deepcopy(straight.state()))
    assert type(state["optimiser"]["param_groups"][0]["lr"]) is float
    straight.train()
    resumed.train()
    assert resumed.progress.losses == pytest.approx(straight.progress.losses, abs=1e-4)


def test_gradient_checkpointing_changes_nothing_and_keeps_less(t5_run):
    def kept_and_losses(**values):
        trainer, sizes = t5_run("static", **values).trainer, []
        with torch.autograd.graph.saved_tensors_hooks(lambda t: sizes.append(t.numel()) or t, lambda t: t):
            trainer.train(3)
        return sum(sizes), trainer.progress.losses

    (all_, expected), (less, found) = kept_and_losses(), kept_and_losses(gradient_checkpointing=True)
    assert found == expected and less < all_ / 2


def test_order_scores_are_those_of_the_plain_path(t5_run, device):
    plain, static = t5_run("plain", device), t5_run("static", device)
    for example in plain.examples[:3]:
        expected = score_orders(plain.backbone, example).entropies()
        assert score_orders(static.backbone, example).entropies() == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("values", [{}, {"recipe": "fast", "lora": 2, "lora_dropout": 0.1, "flan": True}], ids=str)
def test_an_update_reads_nothing_back(t5_run, monkeypatch, values):
    """The meta device has no values, so it fails at every read. torch's fused AdamW is not set up for it."""
    monkeypatch.setattr(sys.modules["torch.optim.adam"], "_device_dtype_check_for_fused", lambda _: None)
    monkeypatch.setattr(train, "_TOKEN_BUDGET", 200)  # several parts
    monkeypatch.setattr(train, "_UNREAD_LOSSES", 3)
    trainer = t5_run("static", "meta", **values).trainer
    with torch.library._scoped_library("aten", "IMPL") as library:
        library.impl("_fused_adamw_.tensor_lr", lambda *_, **__: None, "Meta")
        with pytest.raises(NotImplementedError, match="Cannot copy out of meta tensor"):  # the fetch of three losses
            trainer.train()
    assert trainer.progress.step == 3


@pytest.mark.parametrize("recipe", ["paper", "fast"])
def test_updates_of_one_shape_have_the_same_operators_and_arguments(t5_run, recipe):
    trainer = t5_run("static", recipe=recipe, epochs=4).trainer
    trainer.train(1)  # the optimiser makes its state
    by_shape = {}
    for batch in trainer._batches(1, trainer.steps):
        with Trace() as trace:
            trainer._update(batch, lambda: None)
        by_shape.setdefault(shape_for(batch, trainer.shapes()), {})[str(batch)] = trace.calls
    assert max(map(len, by_shape.values())) > 1
    for first, *others in (list(traces.values()) for traces in by_shape.values()):
        assert all(other == first for other in others)
        assert not {name for name, _ in first} & {"aten._local_scalar_dense.default", "aten.nonzero.default"}


def test_an_update_with_the_layers_of_t5_base_has_few_operators(t5_run):
    trainer = t5_run("static", layers=12).trainer
    trainer.train(1)
    with Trace() as trace:
        trainer.train(2)
    assert len(trace.calls) <= 2150


def test_a_loss_that_is_no_number_is_reported_with_its_step_and_has_no_state(t5_run, device):
    trainer, steps = t5_run("static", device).trainer, []

    def spoil(step):
        steps.append(step)
        if step == 2:
            trainer.backbone.model.shared.weight.data.fill_(math.nan)

    with pytest.raises(FloatingPointError, match="the loss is nan at step 3"):
        trainer.train(after_step=spoil)
    assert steps[-1] == 8 and len(trainer.progress.losses) == 2
    with pytest.raises(FloatingPointError, match="at step 3"):
        trainer.state()


def test_when_memory_runs_out_the_parts_get_smaller_shapes(t5_run, monkeypatch):
    whole, split = (t5_run("static", dropout=0.0, lr=1e-3).trainer for _ in range(2))
    whole.train()
    real = network.Network.loss

    def limited(self, batch, loss):
        if len(batch.targets.lengths) > 2:
            raise torch.OutOfMemoryError("CUDA out of memory.")
        return real(self, batch, loss)

    monkeypatch.setattr(network.Network, "loss", limited)
    split.train()
    assert split.progress.micro_batch == 2 and split.progress.losses == pytest.approx(whole.progress.losses, abs=1e-4)


@given(st.lists(st.lists(st.tuples(st.integers(1, 150), st.integers(1, 300)), min_size=1, max_size=20), max_size=14))
def test_any_batches_fit_a_few_shapes(lengths):
    batches = [[Item([2] * source, [[2] * target], None) for source, target in batch] for batch in lengths]
    shapes = choose_shapes(batches)
    assert len(shapes) <= MOST_SHAPES and shapes == choose_shapes(batches[::-1])
    for batch in batches:
        assert (shape := shape_for(batch, shapes)) in shapes
        assert sum(len(item.source) for item in batch) < shape.source_tokens
        assert max(item.length for item in batch) < shape.target_width


@pytest.mark.parametrize("recipe", ["paper", "fast"])
def test_a_quarter_of_rest15_has_few_shapes_and_little_padding(shared, recipe):
    import engines

    shapes, padding = engines.shapes_and_padding(engines.quarter_of_rest15(recipe, seed=5))
    assert len(shapes) <= 8 and padding <= 1 / 3


@pytest.mark.parametrize("bf16", [False, True])
def test_the_check_of_a_device_passes_a_right_engine_and_no_wrong_one(monkeypatch, device, bf16):
    monkeypatch.setattr("asqp.model.backbone.has_bf16", lambda _: bf16)
    fault, drawn = check.static_fault.__wrapped__, torch.get_rng_state()
    assert fault(torch.device(device)) is None and torch.equal(torch.get_rng_state(), drawn)
    real = operators.attention
    with monkeypatch.context() as patch:
        patch.setattr(network, "attention", lambda q, k, v, bias, rate: real(q, k, v, bias.clamp(min=-1), rate))
        assert "its gradients are" in fault(torch.device(device))
    with monkeypatch.context() as patch:
        patch.setattr("asqp.model.static.step.attention", lambda q, k, v, bias, rate: real(q, k, v, bias.exp(), rate))
        assert fault(torch.device(device)) == "it decodes other tokens"
    with monkeypatch.context() as patch:
        patch.setattr("asqp.model.static.step.attention", lambda *given: real(*given) * math.nan)
        assert "not a number" in fault(torch.device(device))
    monkeypatch.setattr(network, "rms_norm", lambda states, weight, _: states @ weight[:3])
    assert "size" in fault(torch.device(device))
