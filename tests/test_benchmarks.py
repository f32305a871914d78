"""The baselines do the work that asqp does, and the replay of the pruner counts rightly."""

import baselines
import pruning
import pytest

from asqp.config.settings import Settings
from asqp.config.spec import Prune
from asqp.data.datasets import load_dataset
from asqp.metrics.f1 import count, total
from asqp.model.entropy import score_orders
from asqp.model.load import load
from asqp.plan.grid import Cell
from asqp.store.store import Record
from asqp.targets.orders import ORDERS
from asqp.targets.templates import template_for


def test_baseline_a_scores_orders_as_asqp_does(tiny_t5, tiny_data):
    example = min(load_dataset(str(tiny_data)).train, key=lambda example: len(example.quads))
    ours = score_orders(load(str(tiny_t5), device="cpu"), example).entropies().values()
    assert baselines.score_orders_a(*baselines.load(str(tiny_t5)), example) == pytest.approx(list(ours), abs=1e-4)


def test_baseline_b_learns_its_sentences(tiny_t5, tiny_data):
    data, template = load_dataset(str(tiny_data)), template_for("markers", "dlo")
    examples, (model, tokenizer) = data.train[:6], baselines.load(str(tiny_t5), 0.0)
    pairs = baselines.pairs_of(examples, [ORDERS[:1]] * 6, template)
    baselines.train_b(model, tokenizer, pairs, Settings(epochs=200, lr=5e-3, batch_size=6), 5)
    texts = baselines.generate_b(model, tokenizer, [example.text for example in examples], 1, rows=4)
    found = [
        baselines.quads_b(tokenizer, template, data.categories, e.text, t) for e, t in zip(examples, texts, strict=True)
    ]
    assert total(count(e.quads, quads) for e, quads in zip(examples, found, strict=True)).f1 > 80


def test_a_replay_weighs_savings_by_updates_and_sees_a_late_winner():
    points = [(30, 35, 100), (20, 36, 100), (10, 40, 600), (5, 20, 200)]
    curves = {Cell(Settings()): [pruning.Curve(Record({0.25: early}, end), n)] for early, end, n in points}
    assert pruning.replay(curves, Prune((0.25,), 0.5)) == pytest.approx((0.6, False, 4, 4))
    assert pruning.replay(curves, Prune((0.25,), 0.75)) == pytest.approx((0.15, True, 0, 0))
