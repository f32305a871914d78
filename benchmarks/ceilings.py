"""The F1 of a model that emits the gold tokens: what the tokenizer, the parser and the limits let through.

For a tagger, that of networks which give the gold tags and labels.

python benchmarks/ceilings.py [BACKBONE [ENCODER]]
"""

import sys
from collections.abc import Sequence

from transformers import AutoTokenizer

from asqp.config.settings import Settings
from asqp.data.benchmarks import BENCHMARKS
from asqp.data.datasets import load_dataset
from asqp.data.quads import Example
from asqp.metrics.f1 import Counts, count, total
from asqp.model.codec import Codec
from asqp.model.tagging.encoder import EncoderSource
from asqp.registry import METHODS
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


def tagger_ceiling(name: str, encoder: str, categories: list[str], examples: Sequence[Example]) -> Counts:
    kind = METHODS[name]
    method = kind.create(settings=Settings(**kind.defaults), options=kind.Options(), categories=categories)
    method.read_with(EncoderSource(encoder))

    def counted(example: Example) -> Counts:
        sentence = method.inputs.sentence(example.text)
        known = [quad for quad in example.quads if quad.category in categories]  # the networks have no others
        gold = {(network, row.frame): row.target for network, row in method.rows(sentence, known)}
        (quads,) = method.quads([sentence], lambda network, rows: [gold.get((network, row.frame), {}) for row in rows])
        return count(example.quads, quads)

    return total(map(counted, examples))


def main(backbone: str = "google-t5/t5-small", encoder: str = "google-bert/bert-base-uncased") -> None:
    print(f"| Template (`paper` / `fast`) | {' | '.join(BENCHMARKS)} |\n|{' --- |' * (len(BENCHMARKS) + 1)}")
    for target in TARGETS:
        pairs = [[ceiling(backbone, name, target, fast) for fast in (False, True)] for name in BENCHMARKS]
        print(f"| `{target}` | {' | '.join(f'{paper:.2f} / {fast:.2f}' for paper, fast in pairs)} |")
    print(f"\n| Method | {' | '.join(BENCHMARKS)} |\n|{' --- |' * (len(BENCHMARKS) + 1)}")
    for name in (name for name, kind in METHODS.items() if kind.tags_tokens):
        found = [tagger_ceiling(name, encoder, data.categories, data.test) for data in map(load_dataset, BENCHMARKS)]
        print(f"| `{name}` | {' | '.join(f'{counts.f1:.2f}' for counts in found)} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
