"""The first part of `gpu.py`: each engine against `plain`, at real sizes on the device."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

import synthetic
import torch
from gpu_setup import TOP_ORDERS, Bench, top_three, with_gold_lengths

from asqp.model.backbone import Backbone, T5Backbone
from asqp.model.causal import CausalBackbone
from asqp.model.decode import generate, generate_guided
from asqp.model.entropy import score_orders
from asqp.model.load import backbone_of
from asqp.model.static.backbone import StaticT5Backbone
from asqp.model.static.check import distance, plain_gradients, static_fault, static_gradients
from asqp.model.train import make_items

#: In exact fp32. A ReLU that is within rounding of zero can flip, which moves a gradient by more than rounding does.
_EXACT = 2e-3


class Finding(NamedTuple):
    what: str
    error: float
    most: float


def check(bench: Bench) -> bool:
    """Prints each comparison, and gives whether all hold."""
    fault = static_fault(bench.device)
    print(f"The check by which `auto` takes the static engine: {fault or 'passed'}")
    held = fault is None
    for part in (_gradients, _decoding, _graphs):
        for what, error, most in part(bench):
            print(f"{'ok    ' if error <= most else 'FAILED'} {what}: {error:.1e}, at most {most:.1e}", flush=True)
            held &= error <= most
    return held


@contextmanager
def _in_fp32(*backbones: Backbone) -> Iterator[None]:
    before, precision = [backbone._bf16 for backbone in backbones], torch.get_float32_matmul_precision()
    torch.set_float32_matmul_precision("highest")
    for backbone in backbones:
        backbone._bf16 = False
    yield
    torch.set_float32_matmul_precision(precision)
    for backbone, bf16 in zip(backbones, before, strict=True):
        backbone._bf16 = bf16


def _plain(static: Backbone) -> Backbone:
    kind = T5Backbone if isinstance(static, StaticT5Backbone) else CausalBackbone
    return kind(static.model, static.tokenizer, static.device)


def _gradients(bench: Bench) -> Iterator[Finding]:
    """In the device's own precision, `static` may be half again as far from exact gradients as `plain` is."""
    cases: list[tuple[str, dict[str, Any]]] = [
        ("T5-base", {"recipe": "paper"}),
        ("Flan-T5-base", {"recipe": "fast"}),
        ("T5-small", {"lora": 8}),
        ("Llama-135M", {"lora": 8}),
    ]
    for name, changes in cases:
        static, codec, _ = bench.run(bench.model(name, dropout_rate=0.0), "static", top_three(**changes))
        for label, weight in static.model.named_parameters():
            if "lora_B" in label:  # at zero, it would leave the other half of its adapter without a gradient
                torch.nn.init.normal_(weight, std=0.02)
        plain, examples = _plain(static), bench.examples()[:5]
        items = make_items(codec, examples, [TOP_ORDERS] * len(examples))
        ours: Any = static_gradients if isinstance(static, StaticT5Backbone) else plain_gradients
        title = f"{name}, {', '.join(f'{key} {value}' for key, value in changes.items())}, gradients"
        with _in_fp32(static, plain):
            exact = plain_gradients(plain, items)
            yield Finding(f"{title} in fp32", distance(ours(static, items), exact), _EXACT)
        rounding = distance(plain_gradients(plain, items), exact)
        yield Finding(f"{title} as trained", distance(ours(static, items), exact), 1.5 * rounding + _EXACT)


def _outputs(backbone: Backbone, codec: Any, texts: list[str]) -> list[object]:
    """Greedy, with beams, constrained with beams, and as votes."""
    free, guided = partial(generate, backbone, codec, texts), partial(generate_guided, backbone, codec, texts)
    return [*free(1), *free(5), *guided([TOP_ORDERS], 2), *guided([[order] for order in TOP_ORDERS])]


def _share_differing(found: list[object], expected: list[object]) -> float:
    return sum(one != other for one, other in zip(found, expected, strict=True)) / len(expected)


def _decoding(bench: Bench) -> Iterator[Finding]:
    """A random model has near ties, so a few outputs may differ."""
    examples = sorted(bench.examples()[:16], key=lambda example: len(example.quads))[: bench.amount(12, 2)]
    texts = [example.text for example in examples]
    for name in ("Flan-T5-base", "Llama-135M"):
        static, codec, _ = bench.run(bench.model(name), "static", top_three())
        plain = _plain(static)
        with_gold_lengths(codec, examples)
        with _in_fp32(static, plain):
            differing = _share_differing(_outputs(static, codec, texts), _outputs(plain, codec, texts))
            scores = [torch.tensor([*score_orders(each, examples[0]).entropies().values()]) for each in (static, plain)]
        yield Finding(f"{name}, share of outputs that differ in fp32", differing, 0.05)
        yield Finding(f"{name}, order scores in fp32", float((scores[0] - scores[1]).abs().max()), 1e-3)
        if isinstance(static, StaticT5Backbone):
            captured = backbone_of(static.model, synthetic.tokenizer(), bench.device, "graphs")
            differing = _share_differing(_outputs(captured, codec, texts), _outputs(static, codec, texts))
            yield Finding(f"{name}, share of outputs that differ between graphs and static", differing, 0)
            yield _kept_graphs(captured, "decoding")


def _graphs(bench: Bench) -> Iterator[Finding]:
    """The rate is so low that the two trainings do not drift apart, while other dropout would move each loss."""
    settings = top_three(steps=bench.amount(40, 6), lr=1e-7)
    runs = [bench.run(bench.model("T5-small"), engine, settings) for engine in ("static", "graphs")]
    for run in runs:
        run.trainer.train()
    static, captured = (torch.tensor(run.trainer.progress.losses) for run in runs)
    yield Finding("T5-small with dropout, losses of graphs and static", float((captured - static).abs().max()), 5e-3)
    yield _kept_graphs(runs[1].backbone, "training")


def _kept_graphs(backbone: Backbone, work: str) -> Finding:
    note = backbone.engine_note()
    return Finding(f"Graphs given up in {work}" + f" ({note})" * bool(note), float(backbone.engine != "graphs"), 0)
