"""What is particular to each of the other systems, against values that are worked out here."""

import math
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from ceilings import tagger_ceiling
from conftest import ROOT, run
from hypothesis import given
from hypothesis import strategies as st
from test_bart import data, tiny_bart  # noqa: F401 (fixtures)
from test_method_contract import SYSTEMS

import asqp
from asqp import Example, Quad
from asqp.config.settings import DEFAULTS, UNTRAINED, Settings
from asqp.config.sweep_file import load_sweep
from asqp.data.quads import Answer, Origin
from asqp.methods.dot import ranking
from asqp.methods.mvp import voted
from asqp.model.losses.uaul import UncertaintyAwareUnlikelihood
from asqp.model.retrieval import Vectors, nearest
from asqp.model.syntax import SyntaxSpace, subtrees
from asqp.model.tagging.categories import CategoryGraphs
from asqp.model.tagging.encoder import EncoderSource
from asqp.model.tagging.inputs import Inputs, Row
from asqp.plan.axes import cell_name
from asqp.plan.baselines import choose_baselines
from asqp.plan.grid import expand
from asqp.registry import LOSSES, METHODS
from asqp.report.build import all_tables, load_results
from asqp.report.charts.series import facets
from asqp.report.published import figures, published
from asqp.report.savings import pruning_table
from asqp.targets.tags import BIEOS, BIO, nearest_pairs, spans_of, tags_of
from asqp.targets.views import as_viewed, in_case_of

FOOD, SLOW = Quad("Pizza", "food quality", "great", "positive"), Quad(None, "service general", "slow", "negative")
REVIEW = Example("So slow , but the Pizza is great", (FOOD, SLOW))
AOCS, OACS, SCOA = "at-ot-ac-sp", "ot-at-ac-sp", "sp-ac-ot-at"


def test_the_contract_covers_every_method_and_loss():
    stated = " ".join(settings for settings, _ in SYSTEMS.values()) + ","
    for setting, registry in {"method": METHODS, "loss": LOSSES}.items():
        trained = registry.built_in.keys() - {DEFAULTS[setting], *UNTRAINED}
        assert all(f"{setting}: {name}" in stated for name in trained)


def test_each_has_its_published_defaults_unless_the_sweep_says_otherwise(plan_of):
    text = "axes: {method: [generate, mvp, dot, simrp, extract-classify, taso, hgcn]}"
    found = {cell.settings.method: cell.settings.effective() for cell in plan_of(text).runs_of}
    assert [
        (own["lr"], own["batch_size"], own["epochs"], own["warmup"], own.get("top_k")) for own in found.values()
    ] == [
        *[(1e-4, 16, 20, 0, None), (1e-4, 16, 20, 0, 5), (1e-4, 16, 40, 0, 6), (1e-4, 4, 10, 0.3, None)],
        *[(2e-5, 24, 30, 0.1, None), (2e-5, 24, 30, 0.1, None), (5e-5, 8, 30, 0.1, None)],
    ]
    assert found["hgcn"]["backbone"] == "google-bert/bert-base-uncased" and "beams" not in found["hgcn"]
    assert {cell.settings.epochs for cell in plan_of(text, changes=["epochs=20"]).runs_of} == {20}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("method: hgcn, backbone: {t5}", "hgcn tags tokens with a BERT-like encoder"),
        ("method: mvp, backbone: {bert}", "cannot write quads"),
        ("method: dot, order: gas, backbone: {t5}", "dot prompts with the markers of an order, and gas has none"),
        ("method: simrp, backbone: {t5}, simrp.embedder: ./none", "simrp.embedder: .*none is not a folder"),
    ],
)
def test_a_cell_that_cannot_run_is_refused_at_its_line(launcher, tiny_t5, tiny_bert, settings, message):
    launcher._base = f"base: {{dataset: sample, {settings.format(t5=tiny_t5, bert=tiny_bert)}}}"
    with pytest.raises(asqp.InputError, match=rf"sweep.yaml:1: .*{message}"):
        launcher()
    assert not launcher.store.trainings()


@pytest.fixture
def started(tiny_t5):
    """Gives a method that is about to train on some examples, and its items as text."""

    def start(name, examples, orders=None, options=None, engine="plain", **values):
        kind = METHODS[name]
        settings = Settings(**kind.defaults | {"method": name, "backbone": str(tiny_t5), "recipe": "fast"} | values)
        own = {"options": kind.Options and kind.Options(**options or {})} | ({"orders": orders} if orders else {})
        own |= {"seed": 1, "categories": [FOOD.category, SLOW.category], "device": "cpu"}
        method = kind.create(settings=settings, _supervisor=SimpleNamespace(engine=engine), **own)
        method.start_training(examples)
        return method

    return start


def texts(method, trainer):
    decode = method._backbone.tokenizer.decode
    return [(decode(item.source[:-1]), method._codec.text(*item.targets)) for item in trainer._items]


def test_mvp_prompts_with_each_view_and_writes_quads_in_the_sentences_order(started):
    method = started("mvp", [REVIEW], [[AOCS, SCOA]], top_k=2)
    assert texts(method, method._trainer) == [
        (
            "so slow , but the pizza is great [A] [O] [C] [S]",
            "[A] it [O] slow [C] service general [S] bad [SSEP] [A] pizza [O] great [C] food quality [S] great",
        ),
        (
            "so slow , but the pizza is great [S] [C] [O] [A]",
            "[S] bad [C] service general [O] slow [A] it [SSEP] [S] great [C] food quality [O] great [A] pizza",
        ),
    ]


def test_mvp_keeps_what_half_of_the_views_have_or_else_the_first_view():
    def vote(*views):
        answer = voted([Answer(list(view), False) for view in views])
        return dict(zip(answer.quads, answer.confidence, strict=True))

    assert vote([FOOD, SLOW, SLOW], [FOOD], [], []) == {FOOD: 0.5}
    assert vote([FOOD], [FOOD, SLOW], [SLOW], [SLOW], []) == {SLOW: 0.6}
    assert vote([SLOW], [FOOD], []) == {SLOW: 1 / 3} and vote([], [FOOD], []) == {}


def test_terms_get_the_sentences_letter_case_back():
    text, quads = "\u0130t has PIZZAs and a Pizza", (FOOD, FOOD._replace(aspect="absent"), SLOW)
    viewed = as_viewed(Example(text, quads))
    assert viewed.text == "\u0130t has pizzas and a pizza"
    assert in_case_of(text, Answer([*viewed.quads, None], False)).quads == [*quads, None]


def test_dot_counts_and_then_writes_each_quad_in_an_order_of_its_own(started):
    three = Example(REVIEW.text, (*REVIEW.quads, SLOW._replace(opinion=None)))
    method = started("dot", [three, Example("hi")], [[SCOA, AOCS], [OACS, AOCS]], top_k=2, epochs=40)
    assert texts(method, method._first) == [(REVIEW.text.lower(), "[S] [C] [A] [SSEP] [A] [C] [S]"), ("hi", "")]
    assert texts(method, method._trainer)[0] == (
        "so slow , but the pizza is great [S] [C] [O] [A] [SSEP] [A] [O] [C] [S]",
        "[S] bad [C] service general [O] slow [A] it [SSEP] [A] pizza [O] great [C] food quality [S] great "
        "[SSEP] [A] it [O] NULL [C] service general [S] bad",
    )
    assert (method._first.steps, method._trainer.steps, method.updates_before_rungs) == (30, 40, 30)
    assert ranking([[SCOA, AOCS], [OACS, AOCS], [AOCS, OACS]]) == [AOCS, OACS, SCOA]


@pytest.mark.parametrize("engine", ["plain", "static"])
def test_a_series_of_orders_leads_each_quad_through_its_own(started, engine):
    from asqp.model.decode import generate_guided
    from asqp.model.grammar import Grammar, Guide

    method, series = started("mvp", [REVIEW], [[AOCS]], top_k=1, engine=engine), f"{SCOA}+{AOCS}"
    guide, write = Guide(Grammar(method._codec), REVIEW.text, [series]), method.template().write

    def allows(*orders):
        state = guide.start([series])
        for token in method._codec.encode(" [SSEP] ".join(write([FOOD], order) for order in orders)):
            if token not in guide.allowed(state):
                return False
            state = guide.advance(state, token)
        return True

    assert allows(SCOA) and allows(SCOA, AOCS, AOCS) and not allows(AOCS) and not allows(SCOA, SCOA)
    with torch.no_grad():  # the model never ends, so it goes through the whole series
        method._backbone.model.lm_head.weight[method._backbone.end] = 0
        method._backbone.model.decoder.final_layer_norm.weight.mul_(50)
    sentences = [REVIEW.text, "the food", "good , bad", "it is"]
    found = generate_guided(method._backbone, method._codec, sentences, [[series]])
    plain = started("mvp", [REVIEW], [[AOCS]], top_k=1)._backbone
    plain.model.load_state_dict(method._backbone.model.state_dict())
    assert found == generate_guided(plain, method._codec, sentences, [[series]])
    assert max(len(view.quads) for (view,) in found) > 1


def test_simrp_shows_the_nearest_sentence_that_is_not_its_own_rewrite(started, tiny_bert):
    rewrite = Example("So slow , but the Pizza is great .", REVIEW.quads, Origin("", source=REVIEW.text))
    examples = [REVIEW, rewrite, Example("slow", (SLOW,))]
    method = started("simrp", examples, options={"embedder": str(tiny_bert), "parser": "none"})
    (first, target), (second, _), (third, _) = texts(method, method._trainer)
    assert first.replace("</s>", "|") == f"slow| (NULL, slow, service general, negative)| {REVIEW.text}"
    assert target == "(Pizza, great, food quality, positive); (NULL, slow, service general, negative)"
    assert second.startswith("slow</s>") and third.startswith("So slow")
    new = ["So slow , but the Pizza is great . .", REVIEW.text]
    alike, same = method._prompts(new, new, method._retriever.vectors(new))
    assert alike.startswith("So slow") and same.startswith("slow </s>")


def test_simrp_ranks_the_ten_nearest_in_syntax_by_their_meaning():
    def node(label, *children):
        return SimpleNamespace(label=label, children=children)

    noun = node("NP", node("DT", node("the")), node("NN", node("soup")))
    assert list(subtrees(node("S", noun))) == ["(S (NP (DT) (NN)))", "(NP (DT) (NN))", "(DT)", "(NN)"]
    space = SyntaxSpace.of([["a", "b", "b"], ["a"], ["a", "c"], ["a", "b"]])
    assert space.vectors([["b", "b", "c", "a", "new"]]).tolist() == [[0, 2 * math.log(2), math.log(4)]]
    meaning, syntax = np.arange(12.0)[:, None], np.arange(12.0)[:, None]
    assert nearest(Vectors(meaning, syntax), Vectors(np.ones(1), np.zeros(1)), np.arange(1, 12), 2) == [10, 9]
    assert nearest(Vectors(meaning, syntax[:, :0]), Vectors(np.ones(1), np.zeros(0)), np.arange(12), 1) == [11]


def test_simrp_without_its_parser_is_named_so(launcher, tiny_bert, monkeypatch):

    text, changes = "axes: {method: [generate, simrp]}", (f"simrp.embedder={tiny_bert}", "steps=1")
    monkeypatch.setattr("asqp.methods.simrp.find_spec", lambda _: True)
    with_parser = launcher.plan(text, *changes)
    monkeypatch.setattr("asqp.methods.simrp.find_spec", lambda _: None)
    without = launcher.plan(text, *changes)
    assert [*with_parser.labels.values()][1] == "method=simrp"
    assert [*without.labels.values()][1] == "method=simrp simrp.parser=none"
    assert without.runs[1].key != with_parser.runs[1].key
    launcher(text, *changes)
    table = all_tables()["f1"](load_results(launcher.workdir))
    assert [row[:2] for row in table.rows] == [["generate", "-"], ["simrp", "none"]]
    assert cell_name(without.runs[1].cell.settings.effective(), ["method"]) == "simrp, parser none"
    assert "is not the published SimRP" in " ".join(table.notes)
    with pytest.raises(asqp.InputError, match=r"pip install '.\[parser\]'"):
        launcher.plan(text, *changes, "simrp.parser=stanza")


def test_uaul_is_its_formula():
    torch.manual_seed(0)
    logits, labels = torch.randn(6, 3, 5), torch.tensor([0, 1, 2, 3, 0, 1])
    logits[:, :, 4], logits[0, :, 0] = -torch.inf, 9  # a barred class, and a token without negatives
    expected = []
    for samples, gold in zip(logits.softmax(-1).tolist(), labels.tolist(), strict=True):
        negatives = sum(math.exp(10 * max(p)) for p in samples if p.index(max(p)) != gold)
        unlikely = math.log(1 + math.exp(10 * -0.6) * negatives * sum(math.exp(-10 * p[gold]) for p in samples))
        entropy = -sum(q * math.log(q) for p in samples for q in p if q)
        expected.append(unlikely - sum(math.log(p[gold]) for p in samples) / 3 + entropy)
    found = uaul()(logits.requires_grad_(), labels)
    found.sum().backward()
    assert found.tolist() == pytest.approx(expected, rel=1e-4) and logits.grad.isfinite().all()
    samples = uaul().sample(torch.ones(2, 5000))
    assert samples.shape == (2, 5, 5000) and not samples[0, 0].equal(samples[0, 1])
    assert (samples == 0).float().mean().item() == pytest.approx(0.4, abs=0.01)


def uaul(**options):
    return UncertaintyAwareUnlikelihood.create(options=UncertaintyAwareUnlikelihood.Options(**options))


@pytest.mark.parametrize("recipe", ["paper", "fast"])
def test_uaul_trains_alike_on_every_engine(t5_run, device, recorder, recipe):
    curves = []
    for engine in ("plain", "static", "graphs"):
        trainer = t5_run(engine, device, dropout=0.0, recipe=recipe, steps=4).trainer
        trainer._loss = uaul(dropout=0.0)
        trainer.train()
        curves.append(trainer.progress.losses)
    assert curves[1] == pytest.approx(curves[0], rel=2e-3) and curves[2] == pytest.approx(curves[0], rel=2e-3)
    assert curves[0][0] > 15  # five entropies, which cross-entropy lacks


@pytest.mark.parametrize("kind", ["PackedT5Backbone", "T5Backbone"])
def test_uaul_samples_the_states_before_the_models_last_dropout(t5_run, kind):
    from asqp.model.backbone import T5Backbone

    backbone = t5_run("plain", dropout=0.5).backbone
    backbone = (
        backbone if kind == type(backbone).__name__ else T5Backbone(backbone.model, backbone.tokenizer, backbone.device)
    )
    backbone.model.train()
    inputs = [[5, 6, 1]], [[[7, 8, 1]]]
    assert (backbone.read_samples(*inputs, uaul(dropout=0.0).sample).states != 0).all()
    assert (backbone.read(*inputs).states == 0).any()


@given(
    st.lists(st.tuples(st.integers(0, 2), st.integers(1, 3), st.booleans()), max_size=6), st.sampled_from([BIO, BIEOS])
)
def test_tags_give_back_their_spans(terms, scheme):
    pairs, end = [], 0
    for gap, length, is_aspect in terms:
        span = end + gap, (end := end + gap + length)
        pairs.append((span, None) if is_aspect else (None, span))
    expected = tuple([pair[side] for pair in pairs if pair[side]] for side in (0, 1))
    assert spans_of(tags_of(pairs, end + 1, scheme), scheme) == expected


def test_terms_pair_with_their_nearest():
    assert nearest_pairs([(0, 1), (2, 3), (8, 9)], [(4, 5), (10, 11)]) == [
        *[((2, 3), (4, 5)), ((8, 9), (10, 11)), ((0, 1), (4, 5))]
    ]
    assert nearest_pairs([], [(1, 2)]) == [(None, (1, 2))] and nearest_pairs([], []) == [(None, None)]


def test_a_term_is_found_within_a_word_beside_its_partner_and_not_past_the_limit(tiny_bert):
    inputs = Inputs(EncoderSource(str(tiny_bert)).tokenizer, 16)
    sentence = inputs.sentence("food , [SEP] qxyz food good  and then the very last")
    assert sentence.cut_off and len(sentence.ids) == 14 and inputs.tokenizer.sep_token_id not in sentence.ids

    def spelt(aspect, opinion):
        pair = sentence.pair(Quad(aspect, "", opinion, ""))
        return pair and (pair[0], *sentence.quad(pair, "", "")[::2])

    assert spelt("food", "good") == ((11, 12), "food", "good") and spelt("food", None) == ((0, 1), "food", None)
    assert spelt("xy", "FOOD,") == ((8, 10), "xy", "food ,")
    assert spelt("last", None) is None and spelt("absent", "good") is None


@pytest.mark.parametrize(("name", "lost"), [("extract-classify", 0), ("taso", 0), ("hgcn", 1)])
def test_a_tagger_that_is_always_right_gives_back_the_quads(tiny_bert, name, lost):
    """HGCN has one polarity for each category."""
    mixed = Example(
        "good food , bad wine", (Quad("food", "a", "good", "positive"), Quad("wine", "a", "bad", "negative"))
    )
    bare = Example("never again", (Quad(None, "a", None, "negative"),))
    counts = tagger_ceiling(
        name, str(tiny_bert), ["a", FOOD.category, SLOW.category], [REVIEW, mixed, bare, Example("")]
    )
    assert counts == (5 - lost, 5 - lost, 5)


def test_hgcns_graphs_count_what_occurs_together(tiny_bert):
    network = CategoryGraphs(EncoderSource(str(tiny_bert)).encoder(), 2)
    network.count([Row([], None, labels) for labels in ([(0, 0), (1, 2)], [(0, 0), (1, 0)], [(0, 1)])])
    together, positive, neutral, negative = network.graphs.tolist()
    assert together == [[1, pytest.approx(2 / 3)], [2 / 4, 1]] and neutral == [[1, 0], [0, 1]]
    assert positive == [[1, pytest.approx(1 / 3)], [2 / 4, 1]] and negative == [[1, pytest.approx(1 / 3)], [0, 1]]


@pytest.mark.slow
@pytest.mark.parametrize("backbone", ["static", "paper", "lora", "bart", "qwen2", "gemma2"])
@pytest.mark.parametrize("method", ["mvp", "dot", "simrp"])
def test_a_generative_method_trains_with_uaul_on_any_backbone_and_is_exported(
    launcher,
    method,
    backbone,
    tiny_bart,  # noqa: F811
    tiny_decoder,
    tiny_bert,
    tmp_path,
):
    own = {
        "static": ["engine=static"],
        "paper": ["recipe=paper"],
        "lora": ["lora=2"],
        "bart": [f"backbone={tiny_bart}"],
    }
    changes = [f"method={method}", "loss=uaul", "steps=2", "top_k=2", "order=ilo-random", "simrp.parser=none"]
    changes += [f"simrp.embedder={tiny_bert}", *(own.get(backbone) or [f"backbone={tiny_decoder(backbone)}", "lora=2"])]
    assert launcher("", *changes) == {"finished": 1}, launcher.said
    (row,) = asqp.results(launcher.workdir).rows(named=True)
    assert backbone != "static" or row["engine"] == "static"
    assert run("export", launcher.workdir, "--to", tmp_path / "model").exit_code == 0
    rows = [each for each in launcher.store.predictions(row["key"]) if each["split"] == "test"]
    found = asqp.load(tmp_path / "model")._method.predict([each["sentence"] for each in rows])
    assert found == [[Quad(**quad) for quad in each["predicted"] if quad] for each in rows]


@pytest.mark.parametrize("family", ["distilbert", "roberta"])
def test_a_tagger_takes_an_encoder_without_segments_or_a_pooler(launcher, tiny_bert, tmp_path, family):
    from transformers import AutoConfig, AutoModel

    tokenizer = EncoderSource(str(tiny_bert)).tokenizer
    shape = {"vocab_size": len(tokenizer), "hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = AutoConfig.for_model(family, **shape, type_vocab_size=1, pad_token_id=0, max_position_embeddings=20)
    AutoModel.from_config(config).save_pretrained(tmp_path / family)
    tokenizer.save_pretrained(tmp_path / family)
    changes = f"backbone={tmp_path / family}", "steps=2", "max_tokens=null"
    assert launcher("axes: {method: [extract-classify, taso, hgcn]}", *changes) == {"finished": 3}, launcher.said
    assert asqp.results(launcher.workdir)["train_cut_off"].max() > 0


def test_the_systems_sweep_has_a_cell_for_each_published_figure_that_can_be_run(monkeypatch):
    monkeypatch.setattr("asqp.methods.simrp.find_spec", lambda _: True)
    spec = load_sweep(ROOT / "sweeps/systems.yaml", 1, "base").spec
    cells = expand(spec, "", lambda own: METHODS[own.get("method", "generate")].cell_defaults())
    found = [published(cell.settings.effective()) for cell in cells]
    wanted = [row for row in figures() if row["method"] and row["setup"] not in (None, "lora")]
    assert sorted((row["setup"], row["f1"]) for row in found) == sorted((row["setup"], row["f1"]) for row in wanted)
    assert published(cells[-1].settings.effective() | {"uaul.samples": 2}) is None
    assert (
        published(Settings(**METHODS["simrp"].defaults, method="simrp").effective() | {"simrp.parser": "none"}) is None
    )


def test_a_tagger_shares_the_baseline_and_the_panel_of_a_generative_method():
    t5, tagger = Settings().effective(), Settings(**METHODS["hgcn"].defaults, method="hgcn").effective()
    cells = [t5, tagger, t5 | {"backbone": "other"}, tagger | {"fraction": 0.5}]
    choices = choose_baselines([{"settings": cell, "baseline": cell is t5} for cell in cells])
    assert {cell: choice.baseline for cell, choice in choices.items()} == {1: 0}
    assert facets(cells[:2], ["method", "backbone"]) == ([], ["method", "backbone"])
    assert facets(cells[:3], ["method", "backbone"]) == (["backbone"], ["method"])


def test_a_pruned_dot_run_has_done_its_first_stage(launcher):
    text = "axes: {lr: [1e-2, 1e-9]}\nprune: {rungs: [0.5]}\nbaseline: {lr: 1e-2}"
    changes = "method=dot", "order=dlo-random", "steps=80", "dot.counting=0.5", "dropout=0", "eval_limit=4"
    assert launcher(text, *changes) == {"finished": 1, "pruned": 1}
    assert pruning_table(load_results(launcher.workdir)).frame["updates_done", "updates_saved"].row(0) == (80, 40)
