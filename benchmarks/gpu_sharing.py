"""The CUDA path on one real GPU: runs that share it, a 7B model beside small ones, and memory running out.

    python benchmarks/gpu_sharing.py [--t5 FOLDER] [sharing] [mixed] [memory]

It needs Rest15, about 40 GB of GPU memory and 40 GB of disk. T5-base and the 7B model are shapes with random weights.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil
import torch
import transformers

from asqp.config.settings import Settings
from asqp.data.datasets import load_dataset
from asqp.model.load import load
from asqp.model.train import Trainer
from asqp.targets.templates import template_for

SHARING = """
name: sharing
base: {dataset: rest15, fraction: 0.25, backbone: %s, order: dlo, top_k: 3, epochs: 10, lr: 3e-4, attack: none}
seeds: [1, 2, 3, 4]
resources: {gpu: 0.25}
"""
MIXED = """
name: mixed
base: {dataset: rest15, fraction: 0.25, order: paraphrase, epochs: 4, eval_limit: 16, attack: none}
axes: {backbone: [./t5-base, ./7b]}
seeds: [1, 2]
checkpoint_minutes: 0
resources: {gpu: 0.5, overrides: [{when: {backbone: ./7b}, set: {gpu: 1}}]}
"""
T5_BASE = {"d_model": 768, "d_ff": 3072, "num_layers": 12, "num_heads": 12, "decoder_start_token_id": 0}
LLAMA_7B = {"vocab_size": 32128, "eos_token_id": 1, "pad_token_id": 0}


def sweep(folder: Path, workdir: str, *arguments: str, kill_at: str | None = None) -> None:
    """Prints what each run measured. The workers are killed once a file like `kill_at` is in the store."""
    command = [sys.executable, "-m", "asqp", "sweep", "sweep.yaml", "--workdir", workdir, *arguments]
    started, store, used = time.monotonic(), folder / workdir / "store", 0
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as launcher:
        while launcher.poll() is None:
            query = ["nvidia-smi", "--query-gpu=memory.used", "--format=csv,noheader,nounits", "--id=0"]
            used = max(used, int(subprocess.check_output(query)))
            if kill_at and any(store.glob(kill_at)):
                kill_at = None
                for child in psutil.Process(launcher.pid).children(recursive=True):
                    with suppress(psutil.Error):
                        if " ".join(child.cmdline()).startswith("ray::ImplicitFunc"):
                            child.kill()
            time.sleep(0.3)
    print(f"{workdir}: status {launcher.returncode}, {time.monotonic() - started:.0f} s, {used / 1024:.1f} GiB at most")
    for path in store.glob("runs/*/at-1.0.json"):
        run = json.loads(path.read_text())
        print(
            f"  {run['device']}: {run['updates']} updates in {run['train_seconds']:.1f} s, scoring in "
            f"{run['eval_seconds']:.1f} s, last loss {run['loss'][-1][1]:.3f}, test F1 {run['scores']['test_f1']:.1f}"
        )
    print(" ", *(path.read_text() for path in store.glob("throughput/*.json")), flush=True)


def sharing(folder: Path, t5: str) -> None:
    (folder / "sweep.yaml").write_text(SHARING % t5)
    sweep(folder, "four-at-once")
    sweep(folder, "alone", "--seeds=1", "--set=resources.gpu=1")


def mixed(folder: Path, t5: str) -> None:
    shapes: dict[str, Any] = {
        "t5-base": (transformers.AutoModelForSeq2SeqLM, transformers.T5Config.from_dict(T5_BASE), torch.float32),
        "7b": (transformers.AutoModelForCausalLM, transformers.LlamaConfig.from_dict(LLAMA_7B), torch.bfloat16),
    }
    for name, (kind, config, dtype) in shapes.items():
        with torch.device("cuda"):
            kind.from_config(config, dtype=dtype).save_pretrained(folder / name)
        transformers.AutoTokenizer.from_pretrained(t5).save_pretrained(folder / name)
    torch.cuda.empty_cache()
    (folder / "sweep.yaml").write_text(MIXED)
    sweep(folder, "mixed", kill_at="trainings/*/step-*.pt")


def memory(folder: Path, t5: str) -> None:
    """The same updates with all of the GPU's memory, and with too little for the batch."""
    data, total = load_dataset("rest15"), torch.cuda.get_device_properties(0).total_memory
    settings = Settings(steps=6, batch_size=64, lr=3e-4)
    for limit in (total, 1.6e9):
        torch.cuda.empty_cache()
        torch.cuda.set_per_process_memory_fraction(limit / total)
        backbone = load(t5, dropout=0)
        codec = backbone.codec(template_for("markers", settings.order), data.categories, False)
        trainer = Trainer(backbone, codec, settings, 1, data.train, [[settings.order]] * len(data.train))
        trainer.train()
        losses = " ".join(f"{loss:.3f}" for loss in trainer.progress.losses)
        print(f"{limit / 1e9:.1f} GB: micro-batch {trainer.progress.micro_batch or 'whole'}, losses {losses}")
        del backbone, trainer
    torch.cuda.set_per_process_memory_fraction(1.0)


def main() -> None:
    parts = {part.__name__: part for part in (memory, sharing, mixed)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--t5", default="google-t5/t5-small", help="T5-small's hub name, or the full path of a copy.")
    options = parser.parse_args()
    for name in options.parts:
        with tempfile.TemporaryDirectory() as folder:
            parts[name](Path(folder), options.t5)


if __name__ == "__main__":
    main()
