"""BART, whose tokenizer works on bytes and puts `<s>` before every text."""

import json

import pytest
import torch
from conftest import run
from tokenizers import ByteLevelBPETokenizer
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer, BartConfig, BartForConditionalGeneration, BartTokenizer

import asqp
from asqp.config.settings import Settings
from asqp.data.datasets import load_dataset
from asqp.metrics.f1 import count, total
from asqp.model.decode import generate
from asqp.model.entropy import score_orders
from asqp.model.load import load
from asqp.model.predict import DecodingOptions, predict
from asqp.model.train import Trainer
from asqp.targets.templates import scoring_target, template_for

ORDERS = ["at-ot-ac-sp", "sp-ac-ot-at"]


@pytest.fixture(scope="module")
def data(tiny_data):
    return load_dataset(str(tiny_data))


@pytest.fixture(scope="module")
def tiny_bart(tmp_path_factory, data):
    """With the special tokens of the published models, and generation settings like those for summaries."""
    texts = [template_for("markers", order).write(e.quads, order) for e in data.train for order in ORDERS]
    trained = ByteLevelBPETokenizer()
    special = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
    trained.train_from_iterator([*texts, *(e.text for e in data.train)], 700, 1, False, special)
    merges = list(map(tuple, json.loads(trained.to_str())["model"]["merges"]))
    tokenizer = BartTokenizer(vocab=trained.get_vocab(), merges=merges)
    sizes = {"layers": 1, "ffn_dim": 64, "attention_heads": 4}
    shape = {f"{side}_{name}": size for side in ("encoder", "decoder") for name, size in sizes.items()}
    torch.manual_seed(0)
    config = BartConfig(vocab_size=len(tokenizer), d_model=48, dropout=0.0, init_std=0.1, **shape)
    model, folder = BartForConditionalGeneration(config), tmp_path_factory.mktemp("tiny-bart")
    model.generation_config.update(forced_bos_token_id=0, no_repeat_ngram_size=3, min_length=56, num_beams=4)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    ids = AutoTokenizer.from_pretrained(folder)("Good tea").input_ids
    assert (ids[0], ids[-1], config.decoder_start_token_id) == (0, 2, 2)
    return folder


def test_orders_are_scored_after_the_leading_token(tiny_bart, data):
    backbone, example = load(str(tiny_bart), device="cpu"), data.train[0]
    for order, entropy in score_orders(backbone, example).entropies().items():
        inputs = backbone.tokenizer(example.text, text_target=scoring_target(example.quads, order), return_tensors="pt")
        assert inputs["labels"][0, 0] == backbone.tokenizer.bos_token_id
        expected = torch.distributions.Categorical(logits=backbone.model(**inputs).logits[0, 1:]).entropy().mean()
        assert entropy == pytest.approx(expected.item(), abs=1e-5)


@pytest.mark.parametrize("recipe", ["paper", "fast"])
def test_every_way_of_decoding_gives_what_was_learnt(tiny_bart, data, recipe):
    backbone, examples = load(str(tiny_bart), device="cpu"), data.train[:4]
    codec = backbone.codec(template_for("markers", ORDERS[0]), data.categories, recipe == "fast")
    settings = Settings(order="dlo-random", top_k=2, recipe=recipe, epochs=100, lr=1e-2, freeze_embeddings=False)
    Trainer(backbone, codec, settings, 1, examples, [ORDERS] * len(examples)).train()
    sentences = [example.text for example in examples]
    for options in ({}, {"beams": 3}, {"constrained": True}, {"constrained": True, "beams": 3}, {"views": 2}):
        answers = predict(backbone, codec, sentences, DecodingOptions(ORDERS, **options))
        assert total(count(e.quads, a.quads) for e, a in zip(examples, answers, strict=True)).f1 == 100, options


def test_plain_generate_on_an_exported_model_writes_what_asqp_does(launcher, tiny_bart, data, tmp_path):
    launcher("", f"backbone={tiny_bart}", "recipe=paper", "order=paraphrase", "epochs=15")
    assert run("export", launcher.workdir, "--to", tmp_path / "model").exit_code == 0
    backbone, sentence = load(str(tmp_path / "model"), device="cpu"), data.train[0].text
    (ours,) = generate(backbone, asqp.load(tmp_path / "model").manifest.codec(backbone), [sentence])
    plain = AutoModelForSeq2SeqLM.from_pretrained(tmp_path / "model")
    assert plain.generate(**backbone.tokenizer(sentence, return_tensors="pt"))[0, 1:].tolist() == ours
