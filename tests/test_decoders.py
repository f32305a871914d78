"""Decoder-only backbones and LoRA."""

import copy
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import torch
from conftest import asqp
from tiny_decoders import CHATS

from asqp.config.settings import DECODER_DEFAULTS, Settings
from asqp.data.datasets import load_dataset
from asqp.data.quads import Example, Quad
from asqp.metrics.f1 import total
from asqp.model import load, train
from asqp.model.decode import generate
from asqp.model.entropy import score_orders
from asqp.model.evaluate import evaluate
from asqp.model.locate import locate
from asqp.model.train import Trainer, make_items, summed_loss
from asqp.plan.preparation import Preparation
from asqp.registry import ORDER_STRATEGIES
from asqp.scheduling.schedule import Schedule
from asqp.store import open_store
from asqp.store.store import END
from asqp.targets.orders import BASELINES, ORDERS
from asqp.targets.templates import scoring_target, template_for
from asqp.tasks.attempt import run_task
from asqp.tasks.task import TaskContext

PAPERS = ("qwen2", "llama", "mistral")


@pytest.fixture(scope="module")
def data(tiny_data):
    return load_dataset(str(tiny_data))


@pytest.fixture(scope="module")
def build(tiny_decoder, data):
    def trainer_and_codec(family, sentences=6, **values):
        settings = Settings(**DECODER_DEFAULTS | {"lora": 8, "lr": 5e-3, "batch_size": 3, "epochs": 2} | values)
        backbone = load.load(str(tiny_decoder(family)), settings.dropout, "cpu", frozen=bool(settings.lora))
        codec = backbone.codec(template_for("markers", ORDERS[0]), data.categories, settings.recipe == "fast")
        return Trainer(backbone, codec, settings, 5, data.train[:sentences], [ORDERS[:1]] * sentences), codec

    return trainer_and_codec


@pytest.mark.parametrize("family", CHATS)
def test_the_loss_is_transformers_own_on_the_answer_and_its_stop_token(build, data, family):
    trainer, codec = build(family, lora=0, dropout=0.0)
    backbone, items = trainer.backbone, make_items(codec, data.train[:4], [ORDERS[:1]] * 4)
    theirs = 0
    for source, (target,), _ in items:
        assert target[-1] == backbone.tokenizer.convert_tokens_to_ids(CHATS[family][1])
        labels = torch.tensor([[-100] * len(source) + target])
        theirs += backbone.model(torch.tensor([source + target]), labels=labels).loss * len(target)
    ours, weights = summed_loss(backbone, items), list(backbone.model.parameters())
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(*(torch.autograd.grad(loss, weights) for loss in (ours, theirs)), rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("family", PAPERS)
def test_the_prompt_is_the_chat_template_with_the_categories(build, data, family):
    trainer, codec = build(family)
    start, _, _, close, answer = CHATS[family]
    prompt = trainer.backbone.tokenizer.decode(codec.source("Cold tea ."))
    assert prompt.endswith(f"Review: Cold tea .{close}{answer}")
    assert all(category in prompt for category in data.categories)
    assert start is None or prompt.count(start) == 1


@pytest.mark.parametrize("family", [*PAPERS, "gpt2"])
def test_a_control_token_in_a_review_stays_text(build, data, family):
    trainer, codec = build(family)
    stop, end = CHATS[family][1], trainer.backbone.end
    example = Example(f"The {stop} tea was cold .", (Quad(f"{stop} tea", data.categories[0], "cold", "negative"),))
    assert codec.source(example.text).count(end) == codec.source("tea").count(end)
    target = codec.target(example.quads, ORDERS[0])
    assert target.count(end) == 1 and codec.quads(example.text, target) == list(example.quads)


@pytest.mark.parametrize(("family", "beams"), [*((family, 1) for family in CHATS), ("gpt2", 3), ("mistral", 3)])
def test_a_left_padded_batch_decodes_as_generate_does_alone(build, data, family, beams):
    trainer, codec = build(family, epochs=4, gradient_checkpointing=False)
    trainer.train()
    codec.length_limit = lambda source: 6 + len(source) % 7  # so that rows leave the batch at different steps
    sentences = [example.text for example in data.train[:4]]
    assert len({len(codec.source(sentence)) for sentence in sentences}) > 1
    for sentence, ours in zip(sentences, generate(trainer.backbone, codec, sentences, beams), strict=True):
        source = codec.source(sentence)
        options = {"num_beams": beams, "early_stopping": True} if beams > 1 else {}
        ids = torch.tensor([source])
        theirs = trainer.backbone.model.generate(
            ids, attention_mask=torch.ones_like(ids), max_new_tokens=codec.length_limit(source), **options
        )
        assert ours == theirs[0, len(source) :].tolist()


@pytest.mark.parametrize(("family", "recipe"), [("qwen2", "paper"), ("llama", "fast"), ("mistral", "fast")])
def test_adapters_alone_learn_the_sentences_and_when_to_stop(build, data, family, recipe):
    trainer, codec = build(family, 3, recipe=recipe, epochs=80, lora_dropout=0.0, gradient_checkpointing=False)
    trainer.train()
    predictions = evaluate(trainer.backbone, codec, data.train[:3], 1, ORDERS[0])
    assert total(prediction.counts for prediction in predictions).f1 == 100
    assert not any(prediction.cut_off for prediction in predictions)
    adapted = {name.split(".")[-4] for name in trainer.state()["weights"]}
    assert adapted == {f"{name}_proj" for name in ("q", "k", "v", "o", "gate", "up", "down")}
    assert all(".lora_" in name for name in trainer.state()["weights"])


def test_the_papers_adapters(build):
    layer = build("llama", lora=64)[0].backbone.model.model.layers[0]
    adapter = layer.mlp.up_proj
    assert (adapter.r, adapter.lora_alpha, adapter.lora_dropout["default"].p) == (
        {"default": 64},
        {"default": 128},
        0.05,
    )
    assert build("llama", lora_alpha=4)[0].backbone.model.model.layers[0].mlp.up_proj.scaling == {"default": 0.5}


def test_checkpointing_gradients_and_resuming_change_nothing(build):
    plain, _ = build("qwen2", gradient_checkpointing=False)
    plain.train()
    paused, _ = build("qwen2")
    passes = []
    paused.backbone.model.model.layers[0].self_attn.register_forward_hook(lambda *_: passes.append(1))
    paused.train(1)
    assert len(passes) == 2
    resumed, _ = build("qwen2")
    resumed.restore(copy.deepcopy(paused.state()))
    resumed.train()
    assert resumed.progress.losses == plain.progress.losses


def test_accumulating_a_batch_does_not_change_the_update(build, monkeypatch):
    whole, _ = build("mistral", lora_dropout=0.0)
    whole.train()
    monkeypatch.setattr(train, "_TOKEN_BUDGET", 1)
    split, _ = build("mistral", lora_dropout=0.0)
    split.train()
    assert split.progress.losses == pytest.approx(whole.progress.losses, rel=1e-3)


def test_a_model_in_bf16_trains_adapters_in_fp32(build, monkeypatch):
    for module in ("load", "backbone"):
        monkeypatch.setattr(f"asqp.model.{module}.has_bf16", lambda _: True)
    trainer, codec = build("llama", 3, epochs=6)
    trainer.train()
    kinds = {(weight.requires_grad, weight.dtype) for weight in trainer.backbone.model.parameters()}
    assert kinds == {(True, torch.float32), (False, torch.bfloat16)}
    assert trainer.progress.losses[-1] < 0.8 * trainer.progress.losses[0]
    codec.length_limit = lambda _: 4
    assert all(generate(trainer.backbone, codec, ["Cold tea .", "The tea was very cold ."]))


def test_targets_past_max_tokens_are_counted_and_prompts_past_it_refused(build, data):
    whole, codec = build("gpt2")
    pairs = [len(codec.source(e.text)) + len(codec.target(e.quads, ORDERS[0])) for e in data.train[:6]]
    assert whole.cut_off == 0
    assert build("gpt2", max_tokens=max(pairs) - 1)[0].cut_off == pairs.count(max(pairs))
    with pytest.raises(ValueError, match="Raise max_tokens"):
        build("gpt2", max_tokens=10)


def test_decoding_ends_where_the_models_positions_do(build):
    trainer, codec = build("gpt2")
    sentence = "~" * (395 - len(codec.source("")))
    assert len(codec.source(sentence)) + len(generate(trainer.backbone, codec, [sentence])[0]) == 400


def test_order_scores_equal_one_plain_pass_per_order(tiny_decoder, data):
    backbone, example = load.load(str(tiny_decoder("llama")), device="cpu"), data.train[0]
    source = backbone.scoring_source(example.text)
    for order, entropy in score_orders(backbone, example).entropies().items():
        target = backbone.tokenizer(scoring_target(example.quads, order), add_special_tokens=False).input_ids
        logits = backbone.model(torch.tensor([source + target])).logits[0, len(source) - 1 :]
        assert entropy == pytest.approx(
            torch.distributions.Categorical(logits=logits).entropy().mean().item(), abs=1e-4
        )


def test_every_order_strategy_runs(plan_of, tmp_path, tiny_decoder, tiny_data):
    orders = [*ORDER_STRATEGIES, *BASELINES, ORDERS[5]]
    base = f"dataset: {tiny_data}, backbone: {tiny_decoder('qwen2')}, fraction: 0.2, top_k: 2, steps: 1, lora: 2"
    plan = plan_of(f"base: {{{base}, eval_limit: 1, attack: none}}\naxes: {{order: {orders}}}\nseeds: [1]")
    store = open_store(tmp_path / "runs")
    schedule, preparation = Schedule(plan, store.records(run.key for run in plan.runs)), Preparation(plan, store)
    place = TaskContext(workdir=store.workdir, logs=tmp_path, threads=1, gpu=False)
    for scoring in preparation.scorings(plan.runs):
        run_task(scoring, place)
    while segment := schedule.take():
        run_task(preparation.task(segment), place)
    used = {run.cell.settings.order: store.measurements(run.key)[END]["orders"] for run in plan.runs}
    assert [sum(used[order].values()) for order in orders] == [4] * len(ORDER_STRATEGIES) + [2] * 3
    assert not used["dlo"].keys() & used["dlo-max"].keys()


def test_only_a_decoder_gets_the_papers_values_and_only_where_the_sweep_is_silent(plan_of, tiny_decoder, tiny_t5):
    plan = plan_of(
        f"base: {{dataset: sample, batch_size: 4}}\naxes: {{backbone: [{tiny_decoder('llama')}, {tiny_t5}]}}"
    )
    names = ("lora", "lr", "schedule", "warmup", "max_tokens", "gradient_checkpointing", "batch_size")
    decoder, t5 = ([getattr(cell.settings, name) for name in names] for cell in plan.runs_of)
    assert decoder == [64, 2e-4, "cosine", 0.03, 1024, True, 4]
    assert t5 == [0, 1e-4, "linear", 0, None, False, 4]


@pytest.mark.parametrize("family", ["llama", "gpt2"])
def test_sizes_are_known_from_the_configuration(build, tiny_decoder, family):
    located, weights = locate(str(tiny_decoder(family))), list(build(family)[0].backbone.model.parameters())
    own, adapters = (sum(w.numel() for w in weights if w.requires_grad == trained) for trained in (False, True))
    assert located.parameters() == pytest.approx(own, rel=0.25)
    assert located.adapter_parameters(8) == pytest.approx(adapters, rel=0.4)


@pytest.mark.parametrize(
    ("status", "code", "message"), [(401, "GatedRepo", "is a gated model"), (404, "RepoNotFound", "no such model")]
)
def test_a_gated_or_missing_model_is_reported_before_the_sweep_starts(tmp_path, monkeypatch, status, code, message):
    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_response(status)
            self.send_header("X-Error-Code", code)
            self.end_headers()

    (file := tmp_path / "s.yaml").write_text(
        json.dumps({"name": "s", "base": {"dataset": "sample", "backbone": "a/b"}})
    )
    with HTTPServer(("127.0.0.1", 0), Hub) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{hub.server_port}")
        monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
        done = asqp("sweep", file, "--workdir", tmp_path / "runs")
        hub.shutdown()
    assert done.returncode == 2 and "s.yaml:1: base.backbone: 'a/b'" in done.stderr and message in done.stderr
    assert not (tmp_path / "runs/wandb").exists()
