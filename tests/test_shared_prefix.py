"""Chat models that compute their instruction once, against the plain path."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

from asqp.config.settings import DECODER_DEFAULTS, Settings
from asqp.data.datasets import load_dataset
from asqp.model import prefix_tree as trees
from asqp.model.decode import generate, generate_guided
from asqp.model.entropy import score_orders
from asqp.model.load import backbone_of, load
from asqp.model.shared_prefix import SharedPrefixBackbone
from asqp.model.train import Trainer, make_items, summed_loss
from asqp.targets.orders import ORDERS
from asqp.targets.templates import template_for

FAMILIES = ("qwen2", "qwen3", "llama", "mistral", "gpt2")


@pytest.fixture(scope="module")
def data(tiny_data):
    return load_dataset(str(tiny_data))


@pytest.fixture
def build(tiny_decoder, data):
    def both(family, device="cpu", fast=False):
        """The shared backbone, a plain one with equal weights, and their codec."""
        folder, backbones = tiny_decoder("qwen2" if family == "qwen3" else family), []
        for engine in ("auto", "plain"):
            values = AutoConfig.from_pretrained(folder).to_dict() | {"model_type": family, "sliding_window": None}
            torch.manual_seed(0)
            model = AutoModelForCausalLM.from_config(AutoConfig.for_model(**values)).eval()
            backbones.append(backbone_of(model, AutoTokenizer.from_pretrained(folder), torch.device(device), engine))
        assert [backbone.engine for backbone in backbones] == ["static", "plain"]
        return *backbones, backbones[0].codec(template_for("markers", "dlo"), data.categories, fast)

    return both


def tokens_computed(backbone):
    counts = []
    backbone.model.get_input_embeddings().register_forward_hook(lambda _, ids, __: counts.append(ids[0].numel()))
    return counts


@given(st.lists(st.lists(st.integers(0, 2), min_size=1, max_size=9), min_size=1, max_size=8), st.integers(1, 12))
def test_each_token_sees_its_own_beginning_and_nothing_else(sequences, chunk):
    tree = trees.prefix_tree(sequences)
    assert len(tree.tokens) == len({tuple(row[: n + 1]) for row in sequences for n in range(len(row))})
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(trees, "_CHUNK", chunk)
        keys, visible = trees.chunks_of(tree)
    assert visible.any(2).all()  # padding too, whose softmax would otherwise be no number
    for sequence, path in zip(sequences, tree.paths, strict=True):
        assert [(tree.positions[node], tree.tokens[node]) for node in path] == list(enumerate(sequence))
        for n, node in enumerate(path):
            row, query = divmod(node, visible.shape[1])
            assert keys[row][visible[row, query]].tolist() == path[: n + 1]


@pytest.mark.parametrize("fast", [False, True])
@pytest.mark.parametrize("family", FAMILIES)
def test_it_has_the_loss_and_gradients_of_the_plain_path(build, data, device, family, fast):
    *backbones, codec = build(family, device, fast)
    items, found = make_items(codec, [*data.train[:5], data.train[0]], [ORDERS[:3:2]] * 6), []
    for backbone in backbones:
        loss = summed_loss(backbone, items) / sum(len(target) for item in items for target in item.targets)
        found.append([loss, *torch.autograd.grad(loss, list(backbone.model.parameters()))])
    torch.testing.assert_close(*found, rtol=0, atol=1e-5)


def test_adapters_train_as_on_the_plain_path_and_the_instruction_is_read_once_a_batch(build, data):
    *backbones, codec = build("llama")
    settings = Settings(**DECODER_DEFAULTS | {"lora": 4, "lora_dropout": 0.0, "lr": 1e-3, "epochs": 3})
    counts = [tokens_computed(backbone) for backbone in backbones]
    shared, plain = (Trainer(each, codec, settings, 5, data.train, [ORDERS[:1]] * 12) for each in backbones)
    shared.train()
    plain.train()
    assert shared.progress.losses == pytest.approx(plain.progress.losses, abs=1e-4)
    instruction = backbones[0].shared_tokens([codec.source(example.text) for example in data.train])
    real = sum(len(item.source) + item.length for item in make_items(codec, data.train, [ORDERS[:1]] * 12))
    assert instruction > 40 and len(counts[0]) == 3 and max(counts[0]) <= real - 11 * instruction


@pytest.mark.parametrize("beams", [1, 3])
@pytest.mark.parametrize("family", FAMILIES)
def test_it_decodes_as_the_plain_path_does(build, data, device, family, beams):
    shared, plain, codec = build(family, device)
    codec.length_limit = lambda source: 6 + len(source) % 7  # so that rows leave the batch at different steps
    texts, counts = [example.text for example in data.train[:4]], tokens_computed(shared)
    assert generate(shared, codec, texts, beams) == generate(plain, codec, texts, beams)
    instruction = shared.shared_tokens(sources := [codec.source(text) for text in texts])
    assert counts[:2] == [instruction, 4 * (max(map(len, sources)) - instruction)]
    for some in (texts[:1], texts[:1] * 2, ["", "a"]):
        assert generate(shared, codec, some, beams) == generate(plain, codec, some, beams)
    codec.length_limit, views = lambda _: 30, [ORDERS[:1], ORDERS[9:10]]
    assert generate_guided(shared, codec, texts, views, beams) == generate_guided(plain, codec, texts, views, beams)


def test_a_sentence_is_read_once_for_its_24_orders(build, data, device):
    (shared, plain, _), example = build("qwen2", device), data.train[0]
    counts, scores = tokens_computed(shared), score_orders(shared, example)
    assert scores.entropies() == pytest.approx(score_orders(plain, example).entropies(), abs=1e-5)
    assert len(counts) == 1 and counts[0] < len(shared.scoring_source(example.text)) + sum(scores[1])


def test_the_model_still_generates_by_itself(build, data):
    *backbones, codec = build("llama")
    ids, mask = backbones[0].encode([codec.source(example.text) for example in data.train[:3]])
    options = {"attention_mask": mask, "max_new_tokens": 8, "pad_token_id": backbones[0].end}
    assert torch.equal(*(backbone.model.generate(ids, **options) for backbone in backbones))


def test_a_text_beyond_the_models_positions_is_refused(build):
    shared, _, codec = build("gpt2")
    with pytest.raises(ValueError, match="the backbone takes 400"):
        shared.read([codec.source("~" * 400)], [[[5, 6]]])
    with pytest.raises(ValueError, match="the backbone takes 400"):
        generate(shared, codec, ["~" * 400])


@pytest.mark.parametrize("family", ["mistral", "gemma2"])
def test_sliding_windows_and_unknown_architectures_keep_the_plain_path(tiny_decoder, family):
    silent, asked = (load(str(tiny_decoder(family)), device="cpu", engine=engine) for engine in ("auto", "static"))
    assert not isinstance(silent, SharedPrefixBackbone) and (silent.engine, silent.engine_note()) == ("plain", None)
    assert asked.engine_note() == f"This {family} model has no engine static, so it runs on plain."
