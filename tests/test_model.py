import copy
import json
from collections import Counter

import pytest
import torch
from conftest import asqp
from transformers import BartConfig, BartForConditionalGeneration

from asqp.config.settings import Settings
from asqp.data.datasets import load_dataset
from asqp.metrics.f1 import total
from asqp.model import train
from asqp.model.backbone import Backbone, load_backbone
from asqp.model.batching import Item, epoch_batches, total_steps
from asqp.model.codec import Codec
from asqp.model.decode import generate
from asqp.model.entropy import score_orders
from asqp.model.evaluate import evaluate
from asqp.model.train import Trainer, learning_rate, make_items, summed_loss
from asqp.targets.orders import ORDERS, choose_orders
from asqp.targets.templates import scoring_target, template_for


@pytest.fixture(scope="module")
def data(tiny_data):
    return load_dataset(str(tiny_data))


@pytest.fixture(scope="module")
def build(tiny_t5, data):
    def trainer_and_codec(backbone=None, **values):
        settings = Settings(**{"order": "dlo-random", "top_k": 2, "lr": 1e-2, "batch_size": 6, "epochs": 2} | values)
        backbone = backbone or load_backbone(str(tiny_t5), settings.dropout, "cpu")
        orders = choose_orders(settings.order, settings.top_k, 5, len(data.train))
        template = template_for(settings.template, orders[0][0])
        codec = Codec(backbone.tokenizer, template, data.categories, settings.recipe == "fast")
        return Trainer(backbone, codec, settings, 5, data.train, orders), codec

    return trainer_and_codec


def gradients(model, loss):
    model.zero_grad()
    loss.backward()
    return torch.cat([weight.grad.flatten() for weight in model.parameters()])


def test_the_paper_recipe_has_the_loss_and_gradients_of_transformers(build, data):
    trainer, codec = build(dropout=0.0)
    backbone, items = trainer.backbone, make_items(codec, data.train, [ORDERS[:2]] * len(data.train))
    ids, mask = backbone.pad([item.source for item in items])
    labels, real = backbone.pad([item.targets[0] for item in items])
    theirs = backbone.model(input_ids=ids, attention_mask=mask, labels=labels.masked_fill(~real, -100)).loss
    ours = summed_loss(backbone, items) / real.sum()
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(gradients(backbone.model, ours), gradients(backbone.model, theirs))


def test_the_fast_loss_is_a_softmax_over_each_sentences_own_tokens(build, data):
    trainer, codec = build(recipe="fast", dropout=0.0)
    items, expected = make_items(codec, data.train[:3], [ORDERS[:2]] * 3), 0
    for item in items:
        allowed = sorted(item.vocabulary)
        for target in item.targets:
            logits = trainer.backbone.model(input_ids=torch.tensor([item.source]), labels=torch.tensor([target])).logits
            logs = logits[0][:, allowed].log_softmax(-1)
            expected -= sum(logs[position, allowed.index(token)] for position, token in enumerate(target))
    torch.testing.assert_close(summed_loss(trainer.backbone, items), expected)


def test_splitting_a_batch_does_not_change_the_update(build, monkeypatch):
    whole, _ = build(dropout=0.0, lr=1e-3)
    whole.train(3)
    monkeypatch.setattr(train, "_TOKEN_BUDGET", 1)
    split, _ = build(dropout=0.0, lr=1e-3)
    split.train(3)
    assert split.progress.losses == pytest.approx(whole.progress.losses, rel=1e-4)


@pytest.mark.parametrize("values", [{}, {"recipe": "fast"}, {"lora": 2}], ids=str)
def test_training_resumes_exactly_in_mid_epoch(build, values):
    straight, _ = build(**values)
    straight.train()
    paused, _ = build(**values)
    paused.train(3)
    resumed, _ = build(**values)
    resumed.restore(copy.deepcopy(paused.state()))
    resumed.train()
    assert resumed.progress.losses == straight.progress.losses
    assert resumed.progress.examples == 2 * 2 * 12
    for name, weight in straight.state()["weights"].items():
        assert torch.equal(weight, resumed.state()["weights"][name])


def test_only_what_is_asked_for_is_trained(build):
    assert "shared.weight" in build()[0].state()["weights"]
    assert "shared.weight" not in build(recipe="fast")[0].state()["weights"]
    assert "shared.weight" in build(recipe="fast", freeze_embeddings=False)[0].state()["weights"]
    adapters = build(lora=2)[0].state()["weights"]
    assert adapters and all("lora_" in name and "lm_head" not in name for name in adapters)


def test_fast_markers_start_near_their_words_and_paper_changes_no_embedding(build, tiny_t5):
    before = load_backbone(str(tiny_t5), device="cpu").model.shared.weight
    assert torch.equal(build()[0].backbone.model.shared.weight, before)
    trainer, codec = build(recipe="fast")
    after = trainer.backbone.model.shared.weight
    assert (after != before).any(1).nonzero().flatten().tolist() == sorted(codec.meanings) and len(codec.meanings) == 4
    for marker, words in codec.meanings.items():
        likeness = torch.cosine_similarity(after[marker], before[words])
        assert likeness.min() > 0 and likeness.max() < 0.9
        torch.testing.assert_close(after[marker].norm(), before[words[0]].norm())


@pytest.mark.parametrize("recipe", ["paper", "fast"])
def test_a_tiny_model_learns_its_sentences(build, data, recipe):
    trainer, codec = build(recipe=recipe, order=ORDERS[0], epochs=150, lr=5e-3, dropout=0.0, freeze_embeddings=False)
    trainer.train()
    predictions = evaluate(trainer.backbone, codec, data.train, 1, ORDERS[0])
    assert total(prediction.counts for prediction in predictions).f1 > 90
    assert total(prediction.published for prediction in predictions).f1 > 90


@pytest.mark.parametrize("recipe", ["paper", "fast"])
@pytest.mark.parametrize("beams", [1, 3])
def test_decoding_equals_generate(build, data, recipe, beams):
    trainer, codec = build(recipe=recipe, epochs=8)  # half-trained, so that the beams matter
    trainer.train()
    backbone, sentences = trainer.backbone, [example.text for example in data.train[:6]]
    outputs = generate(backbone, codec, sentences, beams)
    assert len({len(ids) for ids in outputs}) > 1 or beams > 1
    for sentence, ours in zip(sentences, outputs, strict=True):
        source, allowed = codec.source(sentence), codec.vocabulary(sentence)
        barred = torch.tensor([bool(allowed) and token not in allowed for token in range(len(backbone.tokenizer))])
        hook = backbone.model.lm_head.register_forward_hook(lambda _, __, out, b=barred: out.masked_fill(b, -1e9))
        options = {"num_beams": beams, "early_stopping": True} if beams > 1 else {}
        theirs = backbone.model.generate(torch.tensor([source]), max_new_tokens=codec.length_limit(source), **options)
        hook.remove()
        assert ours == theirs[0, 1:].tolist()


def test_an_output_that_never_ends_is_counted_as_cut_off(build, data):
    trainer, codec = build()
    assert all(prediction.cut_off for prediction in evaluate(trainer.backbone, codec, data.train[:2], 1, ORDERS[0]))


def test_a_backbone_with_no_special_path_learns_too(build, data, tiny_t5):
    tokenizer = load_backbone(str(tiny_t5)).tokenizer
    sizes = {
        f"{side}_{name}": size for side in ("encoder", "decoder") for name, size in (("layers", 1), ("ffn_dim", 96))
    }
    ids = {"pad_token_id": 0, "eos_token_id": 1, "decoder_start_token_id": 1}
    torch.manual_seed(0)
    config = BartConfig(vocab_size=len(tokenizer), d_model=48, dropout=0.0, **sizes, **ids)
    model = BartForConditionalGeneration(config)
    backbone = Backbone(model, tokenizer, torch.device("cpu"))
    trainer, codec = build(backbone, recipe="fast", order="at-ot-ac-sp", epochs=120, freeze_embeddings=False, lr=5e-3)
    trainer.train()
    assert total(found.counts for found in evaluate(backbone, codec, data.train, 2, ORDERS[0])).f1 > 50


def test_a_loss_that_is_not_a_number_stops_training(build):
    with pytest.raises(FloatingPointError, match="lower lr"):
        build(lr=1e30, epochs=5)[0].train()


def test_an_epoch_has_every_item_once_and_little_padding():
    items = [Item([n], [[0] * (1 + n % 40)], None) for n in range(250)]
    batches = epoch_batches(items, 8, 5, 0)
    assert Counter(item.source[0] for batch in batches for item in batch) == Counter(range(250))
    assert len(batches) == total_steps(Settings(batch_size=8, epochs=1), 250) == 32
    padded = sum(len(batch) * max(item.length for item in batch) for batch in batches)
    assert padded < 1.1 * sum(item.length for item in items)
    assert batches == epoch_batches(items, 8, 5, 0) != epoch_batches(items, 8, 5, 1)


@pytest.mark.parametrize("recipe", ["paper", "fast"])
def test_random_batches_mix_lengths_and_train_on_the_same_items(build, recipe, monkeypatch):
    def trained_on(**values):
        trainer, batches = build(recipe=recipe, epochs=3, **values)[0], []
        monkeypatch.setattr(trainer, "_gradients", lambda batch: batches.append(batch) or 1.0)
        trainer.train()
        spread = sum(max(item.length for item in batch) - min(item.length for item in batch) for batch in batches)
        return len(batches), sorted(item[:2] for batch in batches for item in batch), spread

    grouped, mixed = trained_on(), trained_on(random_batches=True)
    assert grouped[:2] == mixed[:2] and mixed[2] > 1.5 * grouped[2]


def test_steps_follow_the_recipe():
    assert total_steps(Settings(order="ilo", epochs=2), 100) == 2 * 19
    assert total_steps(Settings(order="ilo", epochs=2, recipe="fast"), 100) == 2 * 20
    assert total_steps(Settings(order="ilo", steps=7), 100) == 7


def test_learning_rates():
    def rates(**values):
        return [learning_rate(Settings(lr=1.0, **values), step, 4) for step in range(4)]

    assert rates() == [1, 0.75, 0.5, 0.25]
    assert rates(schedule="constant", warmup=0.25) == [0.5, 1, 1, 1]
    assert rates(schedule="cosine")[::2] == pytest.approx([1, 0.5])


def test_order_scores_equal_one_plain_pass_per_order(tiny_t5, data):
    backbone, example = load_backbone(str(tiny_t5), device="cpu"), max(data.train, key=lambda e: len(e.quads))
    for order, entropy in score_orders(backbone, example).entropies().items():
        inputs = backbone.tokenizer(example.text, text_target=scoring_target(example.quads, order), return_tensors="pt")
        expected = torch.distributions.Categorical(logits=backbone.model(**inputs).logits).entropy().mean()
        assert entropy == pytest.approx(expected.item(), abs=1e-4)


@pytest.mark.slow
def test_t5_small_gives_the_reference_entropies(shared, tmp_path):
    expected = json.loads((shared / "expected/order-entropy-rest15.json").read_text())
    backbone = load_backbone(expected["backbone"], device="cpu")
    for example, entropies in zip(load_dataset("rest15").train, expected["per_sentence"], strict=False):
        assert score_orders(backbone, example).entropies() == pytest.approx(entropies, abs=1e-3)
    lines = (shared / "data/rest15/train.txt").read_text().splitlines()[:12]
    (tmp_path / "first.txt").write_text("\n".join(lines))
    ranked = json.loads(asqp("orders", tmp_path / "first.txt", "--backbone", expected["backbone"], "--json").stdout)
    assert ranked == pytest.approx(expected["mean"], abs=1e-3)
    assert list(ranked.values()) == sorted(ranked.values())
