"""The F1 of a model that emits the gold tokens: what the tokenizer, the parser and the limits let through.

python benchmarks/ceilings.py [BACKBONE]
"""

import sys

from transformers import AutoTokenizer

from asqp.data.benchmarks import BENCHMARKS
from asqp.data.datasets import load_dataset
from asqp.metrics.f1 import count, total
from asqp.model.codec import Codec
from asqp.targets.templates import template_for

TARGETS = {name: (name, "at-ot-ac-sp") for name in ("markers", "words", "capitalised", "commas")} | {
    order: ("markers", order) for order in ("paraphrase", "gas")
}


def ceiling(backbone: str, dataset_name: str, target: str, fast: bool) -> float:
    dataset, (template, order) = load_dataset(dataset_name), TARGETS[target]
    codec = Codec(AutoTokenizer.from_pretrained(backbone), template_for(template, order), dataset.categories, fast)
    counts = []
    for example in dataset.test:
        allowed = codec.vocabulary(example.text)
        ids = [token for token in codec.target(example.quads, order) if allowed is None or token in allowed]
        ids = ids[: codec.length_limit(codec.source(example.text))]
        counts.append(count(example.quads, codec.quads(example.text, ids)))
    return total(counts).f1


def main(backbone: str = "google-t5/t5-small") -> None:
    print(f"| Template (`paper` / `fast`) | {' | '.join(BENCHMARKS)} |\n|{' --- |' * (len(BENCHMARKS) + 1)}")
    for target in TARGETS:
        pairs = [[ceiling(backbone, name, target, fast) for fast in (False, True)] for name in BENCHMARKS]
        print(f"| `{target}` | {' | '.join(f'{paper:.2f} / {fast:.2f}' for paper, fast in pairs)} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
