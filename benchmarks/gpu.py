"""The engines on one GPU, beside a well-set Seq2SeqTrainer and generate.

    python benchmarks/gpu.py [check] [update] [decode] [chat] [sweep] [profile] [--toy]

It checks each engine against `plain` and then times it. Models have real shapes and random weights, and the sentences
have Rest15's lengths, so nothing is downloaded. `chat` needs 40 GB of GPU memory. `profile` runs only when it is named.
Each part has a process of its own, so that one that fails leaves the others their turn. The parts `memory`,
`sharing` and `mixed` are those of gpu_sharing.py.
"""

import argparse
import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import baselines
import gpu_sharing
import synthetic
import torch
from gpu_checks import check
from gpu_setup import TEMPLATE, TOP_ORDERS, Bench, top_three, with_gold_lengths
from transformers import TrainerCallback

from asqp.config.settings import DECODER_DEFAULTS, Settings
from asqp.data.quads import Example
from asqp.model.backbone import has_bf16
from asqp.model.decode import generate, generate_guided
from asqp.model.load import silence
from asqp.model.memory import release
from asqp.model.train import make_items

ENGINES = ("plain", "static", "graphs")
#: Sentences times beams in a call of `generate`.
_GENERATED_ROWS = 640
_SWEEP = """
name: gpu
base: {{dataset: ./data, backbone: ./t5, order: dlo-random, top_k: 3, epochs: {epochs}, attack: none}}
axes: {{lr: [1e-4, 3e-4]}}
seeds: {seeds}
prune: {{rungs: [0.5], keep: 1}}
"""


def show(title: str, seconds: dict[str, float], unit: str = "ms") -> None:
    """The first contender is the baseline."""
    print(title)
    references = dict.fromkeys([next(iter(seconds)), "plain"])
    for who, its in seconds.items():
        ratios = ", ".join(f"{seconds[of] / its:.1f} x {of}" for of in references if of != who)
        print(f"  {who:16}{its * (1000 if unit == 'ms' else 1):10.1f} {unit}   {ratios}", flush=True)


def _name(engine: str, run: Any) -> str:
    return engine if run.backbone.engine == engine else f"{engine} (as {run.backbone.engine})"


class _Clock(TrainerCallback):
    def __init__(self, bench: Bench, *steps: int) -> None:
        self._bench, self._steps, self.times = bench, steps, list[float]()

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if state.global_step in self._steps:
            self.times.append(self._bench.now())


def _their_update(bench: Bench, run: Any, examples: list[Example], warm: int) -> float:
    """Of `Seq2SeqTrainer`, with the model and the tokens of a run that has not trained."""
    settings, model = run.trainer.settings, run.backbone.model
    items = make_items(run.codec, examples, [TOP_ORDERS[: settings.views]] * len(examples))
    rows = [{"input_ids": source, "labels": target} for source, (target,), _ in items]
    if not model.config.is_encoder_decoder:
        rows = [{"input_ids": s + t, "labels": [-100] * len(s) + t} for s, (t,), _ in items]
    clock = _Clock(bench, warm, settings.steps)
    baselines.train_rows(model, run.backbone.tokenizer, rows, settings, 5, [clock])
    return (clock.times[1] - clock.times[0]) / (settings.steps - warm)


def _our_update(bench: Bench, run: Any, warm: int) -> float:
    run.trainer.train(warm)
    return bench.seconds(run.trainer.train) / (run.trainer.steps - warm)


def update(bench: Bench) -> None:
    """One epoch is timed. Graphs first have four more, in which even the rare shapes are captured and checked."""
    epoch = bench.amount(39, 1)
    for name in ("T5-small", "T5-base"):
        run = bench.run(bench.model(name), "plain", top_three(steps=2 * epoch))
        seconds = {"Seq2SeqTrainer": _their_update(bench, run, bench.examples(), epoch)}
        for engine in ENGINES:
            warm = epoch * (4 if engine == "graphs" else 1)
            run = bench.run(bench.model(name), engine, top_three(steps=warm + epoch))
            taken = _our_update(bench, run, warm)
            seconds[_name(engine, run)] = taken
        show(f"An update of {name}, batch 16", seconds)


def decode(bench: Bench) -> None:
    """Each output has the length of its gold target. The second of two rounds counts, as in a worker's later runs."""
    examples = synthetic.examples(bench.amount(537, 3), seed=1)
    texts, views = [example.text for example in examples], [[order] for order in TOP_ORDERS]
    for name in ("T5-small", "T5-base"):
        runs = {engine: bench.run(bench.model(name), engine, top_three()) for engine in ENGINES}
        limits = [with_gold_lengths(run.codec, examples) for run in runs.values()][-1]
        theirs = bench.model(name, torch.bfloat16 if has_bf16(bench.device) else torch.float32)
        ways: dict[str, tuple[int, Callable[[Any, Any], object]]] = {
            "greedy": (1, lambda backbone, codec: generate(backbone, codec, texts)),
            "5 beams": (5, lambda backbone, codec: generate(backbone, codec, texts, 5)),
            "votes of 3 orders": (0, lambda backbone, codec: generate_guided(backbone, codec, texts, views)),
        }
        for way, (beams, work) in list(ways.items())[: 1 if name == "T5-small" else None]:
            seconds = {}
            if beams:
                free = partial(
                    baselines.generate_b, theirs, synthetic.tokenizer(), texts, beams, _GENERATED_ROWS, limits
                )
                seconds["generate"] = [bench.seconds(free) for _ in range(2)][1]
            for engine, run in runs.items():
                taken = [bench.seconds(partial(work, run.backbone, run.codec)) for _ in range(2)][1]
                seconds[_name(engine, run)] = taken
            show(f"Decoding {len(texts)} sentences with {name}, {way}", seconds, "s")


def chat(bench: Bench) -> None:
    settings = Settings.model_validate(DECODER_DEFAULTS | {"steps": bench.amount(4, 2)})
    dtype, categories = torch.bfloat16 if has_bf16(bench.device) else torch.float32, synthetic.MANY_CATEGORIES
    seconds: dict[str, float] = {}
    for who in ("Seq2SeqTrainer", "plain", "static"):
        run = bench.run(bench.model("Llama-7B", dtype), who if who in ENGINES else "plain", settings, categories)
        if who in ENGINES:
            seconds[who] = _our_update(bench, run, warm=1)
            print(f"Losses on {who}:", *(f"{loss:.3f}" for loss in run.trainer.progress.losses))
        else:
            seconds[who] = _their_update(bench, run, bench.examples(categories), warm=1)
        instruction = len(run.codec.source(""))
        del run
        release()
    show(f"A LoRA update of Llama-7B, batch 32, with an instruction of {instruction} tokens", seconds)


def sweep(bench: Bench) -> None:
    """The baseline trains and decodes the same runs in a loop. It starts nothing, and has no rung and no checkpoint."""
    epochs, seeds, scored = bench.amount(4, 2), [5, 10][: bench.amount(2, 1)], bench.amount(64, 2)
    splits = {"train": bench.examples(), "dev": synthetic.examples(scored, 1), "test": synthetic.examples(scored, 2)}
    tokenizer, model = synthetic.tokenizer(), partial(bench.model, "T5-small")

    def loop() -> None:
        pairs = baselines.pairs_of(splits["train"], [TOP_ORDERS] * len(splits["train"]), TEMPLATE)
        for lr, seed in ((lr, seed) for lr in (1e-4, 3e-4) for seed in seeds):
            baselines.train_b(trained := model(), tokenizer, pairs, Settings(epochs=epochs, lr=lr), seed)
            for split in ("dev", "test"):
                baselines.generate_b(trained, tokenizer, [example.text for example in splits[split]], 1)

    seconds = {"a plain loop": bench.seconds(loop)}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "data").mkdir()
        model().save_pretrained(folder / "t5")
        tokenizer.save_pretrained(folder / "t5")
        release()
        for split, examples in splits.items():
            (folder / f"data/{split}.jsonl").write_text("".join(json.dumps(e.to_json()) + "\n" for e in examples))
        (folder / "sweep.yaml").write_text(_SWEEP.format(epochs=epochs, seeds=seeds))
        for engine in ("plain", "graphs"):
            seconds[engine] = bench.seconds(partial(_launch, folder, engine))
    show(f"A sweep of {2 * len(seeds)} runs of T5-small, from start to report", seconds, "s")


def _launch(folder: Path, engine: str) -> None:
    workdir = folder / engine
    command = [sys.executable, "-m", "asqp", "sweep", str(folder / "sweep.yaml"), f"--workdir={workdir}"]
    offline = os.environ | {"WANDB_MODE": "offline", "HF_HUB_OFFLINE": "1"}
    done = subprocess.run([*command, f"--set=engine={engine}"], env=offline, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"the sweep on {engine} failed:\n{done.stderr[-3000:]}")
    runs = [json.loads(path.read_text()) for path in workdir.glob("store/runs/*/at-1.0.json")]
    training, decoding = (sum(run[name] for run in runs) for name in ("train_seconds", "eval_seconds"))
    taken = " and ".join(sorted({run["engine"] for run in runs}))
    print(f"Asked for {engine}, the runs took {taken}: {training:.1f} s of training and {decoding:.1f} s of decoding.")


def profile(bench: Bench) -> None:
    """Where the time of T5-base goes under `graphs`, in an epoch of updates and in greedy decoding."""
    epoch, examples = bench.amount(39, 1), synthetic.examples(bench.amount(537, 3), seed=1)
    run = bench.run(bench.model("T5-base"), "graphs", top_three(steps=5 * epoch))
    with_gold_lengths(run.codec, examples)
    decoding = partial(generate, run.backbone, run.codec, [example.text for example in examples])
    run.trainer.train(4 * epoch)
    decoding()
    for work in (run.trainer.train, decoding):
        with torch.profiler.profile() as profiler:
            bench.seconds(work)
        column = "self_device_time_total" if bench.device.type == "cuda" else "self_cpu_time_total"
        print(profiler.key_averages().table(sort_by=column, row_limit=25, max_name_column_width=70))


PARTS: dict[str, Callable[[Bench], bool | None]] = {
    part.__name__: part for part in (check, update, decode, chat, sweep, profile)
}


def _do(name: str, bench: Bench) -> None:
    silence()
    print(f"\n== {name}, on {torch.cuda.get_device_name() if torch.cuda.is_available() else 'the CPU'}", flush=True)
    sys.exit(PARTS[name](bench) is False)


def main() -> None:
    if any(word.startswith(("memory", "sharing", "mixed", "--t5")) for word in sys.argv[1:]):
        return gpu_sharing.main()
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", default=[name for name in PARTS if name != "profile"])
    parser.add_argument("--toy", action="store_true", help="Tiny models and amounts, which also run on a CPU.")
    options = parser.parse_args()
    if unknown := [name for name in options.parts if name not in PARTS]:
        parser.error(f"there is no part {unknown[0]}. The parts are {', '.join(PARTS)}.")
    # With more than one GPU in sight, Seq2SeqTrainer would spread over them all.
    os.environ["CUDA_VISIBLE_DEVICES"] = os.environ.get("CUDA_VISIBLE_DEVICES", "0").partition(",")[0]
    if not (options.toy or torch.cuda.is_available()):
        parser.error(f"torch {torch.__version__} finds no GPU. Add --toy to try the benchmark itself on a CPU.")
    started, failed = time.monotonic(), []
    for name in options.parts:
        process = multiprocessing.get_context("spawn").Process(target=_do, args=(name, Bench(options.toy)))
        process.start()
        process.join()
        failed += [name] * bool(process.exitcode)
    print(f"\n{time.monotonic() - started:.0f} s in all, with torch {torch.__version__}.")
    sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
