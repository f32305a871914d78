"""Training, decoding and order scoring beside the two baselines, on Rest15 with T5-small and DLO's top 3 orders.

    python benchmarks/speed.py [OPTIONS] [train] [decode] [outputs] [score] [profile] [cores]

Each measurement has a process of its own. The contenders take turns, and the median round counts. A round of training
is one epoch on a quarter of the sentences, and goes on from the last. `decode` and `outputs` use these models.
"""

import argparse
import multiprocessing
import random
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

from asqp.config.settings import Settings
from asqp.data.datasets import load_dataset
from asqp.data.quads import Example, Quad
from asqp.data.subsets import training_subset
from asqp.metrics.f1 import count, total
from asqp.model.allocator import keep_freed_memory
from asqp.targets.orders import choose_orders
from asqp.targets.templates import template_for

BACKBONE = "google-t5/t5-small"
SETTINGS: dict[str, Any] = {"order": "dlo", "top_k": 3, "epochs": 1, "lr": 1e-3, "schedule": "constant"}
TEMPLATE = template_for("markers", "dlo")
#: A's time does not depend on the text, so a slice gives it. Its first update is left out.
A_UPDATES, A_SENTENCES = 3, 2
_SCORED, _PROFILED = 48, 8

Orders = list[tuple[str, ...]]


class Measured(NamedTuple):
    per_second: float
    megabytes: float
    #: F1, where there is one.
    f1: float | None


def sentences() -> list[Example]:
    return training_subset(load_dataset("rest15").train, 0.25, 5)


def top_orders() -> Orders:
    from asqp.model.entropy import score_orders

    backbone = _ours(BACKBONE, "paper")[0]
    entropies = [score_orders(backbone, example).entropies() for example in sentences()[:_SCORED]]
    return choose_orders("dlo", 3, 5, len(sentences()), entropies)


def train(who: str, orders: Orders, folder: Path | None, seed: int) -> tuple[float, None]:
    import torch

    start = str(folder / who) if folder and (folder / who).exists() else BACKBONE
    if who in "AB":
        import baselines

        (model, tokenizer), settings = baselines.load(start), Settings(**SETTINGS)
        pairs = baselines.pairs_of(sentences(), orders, TEMPLATE)
        if who == "A":
            few = random.Random(seed).sample(pairs, A_UPDATES * settings.batch_size)
            return settings.batch_size / median(baselines.train_a(model, tokenizer, few, settings)[1:]), None
        rate = len(pairs) / baselines.train_b(model, tokenizer, pairs, settings, seed)
    else:
        trainer, started = _trainer(start, who, orders, seed), time.perf_counter()
        trainer.train()
        rate = trainer.progress.examples / (time.perf_counter() - started)
        model, tokenizer = trainer.backbone.model, trainer.backbone.tokenizer
    if folder and torch.backends.mkldnn.enabled:  # so that every model has had as many epochs
        model.save_pretrained(folder / who)
        tokenizer.save_pretrained(folder / who)
    return rate, None


def decode(who: str, orders: Orders, folder: Path, split: str, beams: int, rows: int = 0) -> tuple[float, float]:
    """From text to quads."""
    data = load_dataset("rest15")
    texts = [example.text for example in getattr(data, split)]
    found: list[list[Quad | None]]
    if who == "B":
        import baselines

        (model, tokenizer), started = baselines.load(str(folder / who)), time.perf_counter()
        written = zip(texts, baselines.generate_b(model, tokenizer, texts, beams, rows), strict=True)
        found = [baselines.quads_b(tokenizer, TEMPLATE, data.categories, *pair) for pair in written]
    else:
        from asqp.model.predict import DecodingOptions, predict

        recipe, _, how = who.partition(", ")
        (backbone, codec), started = _ours(str(folder / recipe), recipe), time.perf_counter()
        method = DecodingOptions(orders[0], beams, constrained=bool(how), views=3 * (how == "votes"))
        found = [answer.quads for answer in predict(backbone, codec, texts, method)]
    rate = len(texts) / (time.perf_counter() - started)
    return rate, total(count(e.quads, quads) for e, quads in zip(getattr(data, split), found, strict=True)).f1


def score(who: str) -> tuple[float, None]:
    if who == "A":
        import baselines

        work: Callable[[Example], object] = partial(baselines.score_orders_a, *baselines.load(BACKBONE))
    else:
        from asqp.model.entropy import score_orders

        work = partial(score_orders, _ours(BACKBONE, "paper")[0])
    first, *examples = sentences()[: 1 + (A_SENTENCES if who == "A" else _SCORED)]
    work(first)
    started = time.perf_counter()
    for example in examples:
        work(example)
    return len(examples) / (time.perf_counter() - started), None


def profile(recipe: str, orders: Orders) -> str:
    """The matrix products of some steps over their time, against the best of 20 large products. Then the operations."""
    import timeit

    import torch
    from torch.utils.flop_counter import FlopCounterMode

    from asqp.model.packed.products import product

    trainer, matrix = _trainer(BACKBONE, recipe, orders, 0), torch.randn(2048, 2048)
    peak = 2 * 2048**3 / min(timeit.repeat(lambda: product(matrix, matrix), number=1, repeat=20))
    trainer.train(_PROFILED)  # the first time, memory is still being mapped
    trainer.progress = type(trainer.progress)()
    trainer.train(_PROFILED)
    seconds, trainer.progress = trainer.progress.seconds, type(trainer.progress)()
    with FlopCounterMode(display=False) as counter:
        _with_mkl(partial(trainer.train, _PROFILED))  # the counter does not know oneDNN's products
    with torch.profiler.profile() as profiler:
        trainer.train(_PROFILED + 3)
    reached = counter.get_total_flops() / seconds
    return f"{recipe}: {reached / 1e9:.0f} of {peak / 1e9:.0f} GFLOP/s ({reached / peak:.0%}). {_shares(profiler)}"


def outputs(recipe: str, folder: Path) -> str:
    """How much a trained model writes for dev, greedily, and the operations that this takes."""
    import torch

    from asqp.model.decode import generate

    (backbone, codec), texts = _ours(str(folder / recipe), recipe), [each.text for each in load_dataset("rest15").dev]
    with torch.profiler.profile() as profiler:
        lengths = [len(ids) for ids in generate(backbone, codec, texts, 1)]
    return (
        f"{recipe}: {sum(lengths) / len(lengths):.1f} tokens a sentence, {median(lengths)} in the median. "
        f"{_shares(profiler)}"
    )


def _shares(profiler: Any) -> str:
    events = sorted(profiler.key_averages(), key=lambda event: -event.self_cpu_time_total)
    whole = sum(event.self_cpu_time_total for event in events)
    return ", ".join(f"{event.key} {event.self_cpu_time_total / whole:.1%}" for event in events[:10])


def _ours(name: str, recipe: str) -> tuple[Any, Any]:
    from asqp.model.load import load

    keep_freed_memory()
    backbone = load(name, device="cpu")
    return backbone, backbone.codec(TEMPLATE, load_dataset("rest15").categories, recipe == "fast")


def _trainer(name: str, recipe: str, orders: Orders, seed: int) -> Any:
    from asqp.model.train import Trainer

    return Trainer(
        *_ours(name, recipe), Settings.model_validate(SETTINGS | {"recipe": recipe}), seed, sentences(), orders
    )


def _with_mkl(work: Callable[[], Any]) -> Any:
    import torch

    with torch.backends.mkldnn.flags(enabled=False, allow_tf32=None):
        return work()


def _child(work: Callable[[], Any], threads: int) -> tuple[Any, float]:
    import torch

    from asqp.model.load import silence

    silence()
    torch.set_num_threads(threads)
    return work(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3


def apart(work: Callable[[], Any], threads: int, copies: int = 1) -> list[tuple[Any, float]]:
    """What `work` gives and its peak megabytes, in each of some new processes at once."""
    with ProcessPoolExecutor(copies, multiprocessing.get_context("spawn")) as pool:
        return list(pool.map(_child, [work] * copies, [threads] * copies))


def compare(title: str, works: dict[str, Callable[[int], Callable[[], Any]]], threads: int, rounds: int) -> None:
    found: dict[str, list[Measured]] = {who: [] for who in works}
    for round_ in range(rounds):
        for who, work in works.items():
            [((rate, f1), megabytes)] = apart(work(round_), threads)
            found[who].append(Measured(rate, megabytes, f1))
            print(f"Round {round_ + 1}, {who}: {rate:.2f}, {megabytes:.0f} MB", file=sys.stderr)
    rates = {who: sorted(each.per_second for each in its) for who, its in found.items()}
    print(title)
    for who, its in found.items():
        ratios = "".join(f", {median(rates[who]) / median(rates[of]):.2f} x {of}" for of in "AB" if of in works)
        f1 = "" if its[-1].f1 is None else f", F1 {its[-1].f1:.1f}"
        print(
            f"  {who}: {median(rates[who]):.2f} ({rates[who][0]:.2f} to {rates[who][-1]:.2f}){ratios}, "
            f"{max(each.megabytes for each in its):.0f} MB{f1}",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", default=["train", "decode", "score", "profile", "cores"])
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--keep", type=Path, help="A folder for the trained models, so that `decode` can run alone.")
    parser.add_argument("--mkl", action="store_true", help="Also time asqp held to the baselines' matrix library.")
    options = parser.parse_args()
    threads, [(orders, _)] = options.threads, apart(top_orders, options.threads)
    print(f"Orders: {', '.join(orders[0])}")

    def table(title: str, work: Callable[[str, int], Callable[[], Any]], *contenders: str) -> None:
        works: dict[str, Callable[[int], Callable[[], Any]]] = {who: partial(work, who) for who in contenders}
        for who in (who for who in ("paper", "fast", "asqp") if options.mkl and who in contenders):
            works[f"{who}, MKL"] = partial(lambda who, n: partial(_with_mkl, work(who, n)), who)
        compare(title, works, threads, options.rounds)

    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        if "train" in options.parts:
            table(
                "Pairs trained a second", lambda who, n: partial(train, who, orders, folder, n), *"AB", "paper", "fast"
            )
        if "decode" in options.parts:
            greedy = partial(decode, orders=orders, folder=folder, split="test", beams=1)
            ours = "paper", "fast", "fast, constrained"
            table("Test sentences a second, greedy", lambda who, _: partial(greedy, who), "B", *ours, "fast, votes")
            five = partial(greedy, split="dev", beams=5)
            table("Dev sentences a second, 5 beams", lambda who, _: partial(five, who), "B", *ours)
        if "outputs" in options.parts:
            for recipe in ("paper", "fast"):
                print(apart(partial(outputs, recipe, folder), threads)[0][0], flush=True)
    if "score" in options.parts:
        table("Sentences whose 24 orders are scored a second", lambda who, _: partial(score, who), "A", "asqp")
    if "profile" in options.parts:
        for recipe in ("paper", "fast"):
            print(apart(partial(profile, recipe, orders), threads)[0][0], flush=True)
    if "cores" in options.parts:
        for each, copies in ((threads, 1), (1, threads)):
            rate = sum(found for (found, _), _ in apart(partial(train, "fast", orders, None, 0), each, copies))
            print(f"fast, {copies} at once on {each} threads each: {rate:.1f} pairs a second in all", flush=True)


if __name__ == "__main__":
    main()
