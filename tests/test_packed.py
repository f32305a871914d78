"""T5 without padding, against the same model in plain transformers."""

import random

import pytest
import torch
from transformers import AutoTokenizer, T5Config, T5ForConditionalGeneration

from asqp.data.datasets import load_dataset
from asqp.model.backbone import T5Backbone
from asqp.model.decode import generate, generate_guided
from asqp.model.load import backbone_of
from asqp.model.packed.backbone import PackedT5Backbone
from asqp.model.packed.kv_cache import KVCache
from asqp.model.packed.layers import drop
from asqp.model.packed.layout import prefixes
from asqp.model.packed.products import LaidOut
from asqp.model.train import make_items, summed_loss
from asqp.targets.orders import ORDERS
from asqp.targets.templates import template_for

CPU = torch.device("cpu")
FLAN = {"feed_forward_proj": "gated-gelu", "tie_word_embeddings": False, "num_decoder_layers": 3, "d_kv": 8}


@pytest.fixture(params=["default", "onednn"])
def library(request, monkeypatch):
    """Either way to multiply, whichever this processor would take."""
    if request.param == "onednn" and not hasattr(torch.ops.mkldnn, "_linear_pointwise"):
        pytest.skip("this build of torch has no oneDNN")
    monkeypatch.setattr("asqp.model.packed.products.mkl_is_slow", lambda: request.param == "onednn")
    return request.param


@pytest.fixture
def build(tiny_t5, tiny_data):
    def both(fast=True, **changes):
        config = T5Config.from_pretrained(tiny_t5).to_diff_dict()
        for derived in ("dense_act_fn", "is_gated_act", "scale_decoder_outputs"):
            config.pop(derived, None)
        torch.manual_seed(0)
        model = T5ForConditionalGeneration(T5Config.from_dict(config | changes))
        packed, data = backbone_of(model, AutoTokenizer.from_pretrained(tiny_t5), CPU), load_dataset(str(tiny_data))
        assert isinstance(packed, PackedT5Backbone)
        codec = packed.codec(template_for("markers", "dlo"), data.categories, fast)
        items = make_items(codec, data.train, [ORDERS[n : n + 1 + n % 4] for n in range(len(data.train))])
        return packed, T5Backbone(model, packed.tokenizer, CPU), codec, items

    return both


def loss_and_gradients(backbone, items):
    torch.manual_seed(1)
    loss, weights = summed_loss(backbone, items), [w for w in backbone.model.parameters() if w.requires_grad]
    return loss / 100, [gradient / 100 for gradient in torch.autograd.grad(loss, weights)]


@pytest.mark.parametrize("fast", [False, True])
@pytest.mark.parametrize("kind", ["t5", "flan", "lora"])
def test_it_has_the_loss_and_gradients_of_the_plain_path(build, library, monkeypatch, kind, fast):
    monkeypatch.setattr("asqp.model.packed.loss._ROWS", 500)  # several pieces
    packed, plain, _, items = build(fast, dropout_rate=0.0, **FLAN if kind == "flan" else {})
    assert packed.model.config.is_gated_act == (kind == "flan")
    if kind == "lora":
        packed.add_lora(2)
    torch.testing.assert_close(loss_and_gradients(packed, items), loss_and_gradients(plain, items))


@pytest.mark.parametrize("enabled", [True, False])
def test_one_library_does_all_products_of_linear_layers(build, library, monkeypatch, enabled):
    packed, _, _, items = build(fast=False)
    monkeypatch.setattr(torch.backends.mkldnn, "enabled", enabled)
    with torch.profiler.profile() as profiler:
        loss_and_gradients(packed, items[:2])
    used = {event.key for event in profiler.key_averages()} & {"aten::mm", "mkldnn::_linear_pointwise"}
    assert used == {"mkldnn::_linear_pointwise" if library == "onednn" and enabled else "aten::mm"}


@pytest.mark.parametrize("capable", [True, False])
def test_bf16_rounds_training_alone_and_only_where_the_processor_has_it(build, monkeypatch, capable):
    packed, _, _, items = build(dropout_rate=0.0)

    def measured():
        loss, gradients = loss_and_gradients(packed, items[:4])
        with torch.no_grad():
            return loss, torch.cat([gradient.flatten() for gradient in gradients]), summed_loss(packed, items[:4])

    loss, gradient, scored = measured()
    monkeypatch.setenv("ASQP_CPU_BF16", "1")
    monkeypatch.setattr("asqp.model.packed.products.multiplies_bf16", lambda: capable)
    rounded_loss, rounded, still_scored = measured()
    assert still_scored == scored and rounded.dtype == torch.float32
    assert rounded_loss.item() == pytest.approx(loss.item(), rel=0.01)
    apart = (rounded - gradient).norm() / gradient.norm()
    assert 1e-4 < apart < 0.1 if capable else apart < 1e-6


def test_it_drops_out_wherever_transformers_does(build, monkeypatch):
    """With each dropout replaced by a distortion, one that is missing or out of place changes the loss."""

    def distorted(states, p=0.5, training=True, inplace=False):
        return states * (1 + p * states.tanh())

    monkeypatch.setattr(torch.nn.functional, "dropout", distorted)
    monkeypatch.setattr("asqp.model.packed.layers.drop", distorted)
    monkeypatch.setattr("asqp.model.packed.backbone.drop", distorted)
    packed, plain, _, items = build(dropout_rate=0.3)
    packed.model.train().set_attn_implementation("eager")
    for stack in (packed.model.encoder, packed.model.decoder):
        stack.config._attn_implementation = "eager"
    torch.testing.assert_close(loss_and_gradients(packed, items), loss_and_gradients(plain, items))


def test_dropout_has_its_rate_keeps_the_mean_and_follows_the_seed():
    ones = torch.ones(999, 1001)
    torch.manual_seed(0)
    first, second = drop(ones, 0.1), drop(ones, 0.1)
    assert (first == 0).float().mean() == pytest.approx(0.1, abs=1e-3) and first.mean() == pytest.approx(1, abs=1e-3)
    assert ((first == 0) & (second == 0)).float().mean() == pytest.approx(0.01, abs=5e-4)
    torch.manual_seed(0)
    assert torch.equal(drop(ones, 0.1), first)
    assert drop(ones, 1 - 1e-9).isfinite().all()


def test_gradient_checkpointing_changes_nothing_and_keeps_less(build, library):
    def kept_and_result(checkpointed):
        packed, _, _, items = build()
        if checkpointed:
            packed.checkpoint_gradients()
        sizes = []
        with torch.autograd.graph.saved_tensors_hooks(lambda t: sizes.append(t.numel()) or t, lambda t: t):
            result = loss_and_gradients(packed, items)
        return sum(sizes), result

    (all_, expected), (less, found) = kept_and_result(False), kept_and_result(True)
    torch.testing.assert_close(found, expected)
    assert less < all_ / 3


def test_targets_share_their_beginnings_within_a_sentence_only():
    found = prefixes([[[5, 6, 7, 1], [5, 6, 8, 1], [9, 1]], [[5, 1]]], start=0)
    assert found == ([0, 5, 6, 7, 8, 9, 0, 5], [6, 2], [[0, 1, 2, 3], [0, 1, 2, 4], [0, 5], [6, 7]])


def test_a_weight_laid_out_once_serves_any_number_of_rows(library):
    torch.manual_seed(0)
    by, layers = LaidOut(), [torch.nn.Linear(24, 40, bias=False) for _ in range(2)]
    with torch.inference_mode():
        for rows in (1, 7, 64, 300):
            states = torch.randn(rows, 24)
            for layer in layers:
                torch.testing.assert_close(by(layer, states), layer(states))


@pytest.mark.parametrize("beams", [1, 3])
def test_it_decodes_as_the_plain_path_does(build, library, tiny_data, beams):
    packed, plain, codec, items = build(**FLAN)
    optimiser = torch.optim.Adam(packed.model.parameters(), lr=1e-2)
    for _ in range(15):  # so that outputs end, and at different lengths
        optimiser.zero_grad()
        summed_loss(packed, items).backward()
        optimiser.step()
    texts, views = [example.text for example in load_dataset(str(tiny_data)).train], [ORDERS[:2], ORDERS[9:10]]
    assert generate(packed, codec, texts, beams) == generate(plain, codec, texts, beams)
    guided = generate_guided(packed, codec, texts, views, beams)
    assert guided == generate_guided(plain, codec, texts, views, beams)
    assert any(view.quads for its in guided for view in its)


@pytest.mark.parametrize("seed", range(5))
def test_each_row_keeps_its_own_past_as_rows_fork_and_end(seed):
    draw, past = random.Random(seed), KVCache(2, 3, 2, 4, torch.empty(0))
    expected = torch.empty(2, 3, 2, 0, 4)
    for _ in range(40):
        new = torch.randn(2, expected.shape[1], 2, 4)
        expected = torch.cat([expected, new[:, :, :, None]], dim=3)
        past.advance()
        for block, sign in enumerate((1, -1)):
            assert past.write(block, *(sign * new[:, past.rows]))[:, past.slots].equal(sign * expected)
        for _ in range(draw.randint(0, 2)):
            parents = torch.tensor(draw.choices(range(expected.shape[1]), k=draw.randint(1, 9)))
            past.keep(parents)
            expected = expected[:, parents]
