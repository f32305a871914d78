"""How many training sentences the rule-based rewriter covers, or a sample of its rewrites to read.

python benchmarks/rules.py [--read SEED] [--version N]
"""

import argparse
import random
from collections.abc import Sequence

from asqp.data.datasets import load_dataset
from asqp.data.quads import Example, tidy
from asqp.rewrite.rules import VERSION, rewrite
from asqp.rewrite.rules.lexicon import CONNECTIVES
from asqp.rewrite.rules.sentence import Sentence

DATASETS = ("rest15", "acos-laptop")
PROBES = ("contrastive", "inversion", "embedding")
KINDS = ("harden", "normalize", *PROBES)
TAU = 15
READ_PER_KIND = 20


def offered(examples: Sequence[Example], kind: str) -> list[Example]:
    """The sentences that a sweep asks this kind of rewrite for."""
    return [example for example in examples if kind != "harden" or len(example.text.split()) < TAU]


def rewrites(examples: Sequence[Example], kind: str, version: int) -> list[tuple[Example, str]]:
    return [(example, text) for example in examples if (text := rewrite(example, kind, version))]


def is_frame(source: str, text: str) -> bool:
    """Whether the rewrite only adds words before the sentence, or after a connective that opens it."""
    old, new = (Sentence.parse(tidy(side), (), ()) for side in (source, text))
    gaps = range(old.start, old.start + (3 if old.word(old.start) in CONNECTIVES else 1))
    added = len(new.words) - len(old.words)
    # Completing a fragment adds at most two words, and an aside opens with a comma.
    return added > 2 and any(new.word(i) != "," and new.words[:i] + new.words[i + added :] == old.words for i in gaps)


def share(part: int, whole: int) -> str:
    return f"{part} of {whole} ({part / whole:.1%})"


def coverage(version: int) -> None:
    print(f"| Dataset | Kind | Rewritten | Of these, only a frame |\n|{' --- |' * 4}")
    for name in DATASETS:
        train = load_dataset(name).train
        for kind in KINDS:
            sources = offered(train, kind)
            pairs = rewrites(sources, kind, version)
            frames = sum(is_frame(example.text, text) for example, text in pairs)
            print(f"| {name} | {kind} | {share(len(pairs), len(sources))} | {share(frames, len(pairs))} |")
        probes = [[text for kind in PROBES if (text := rewrite(example, kind, version))] for example in train]
        covered = [(example, texts) for example, texts in zip(train, probes, strict=True) if texts]
        frames = sum(all(is_frame(example.text, text) for text in texts) for example, texts in covered)
        print(f"| {name} | any probe | {share(len(covered), len(train))} | {share(frames, len(covered))} |")


def read(seed: int, version: int) -> None:
    for name in DATASETS:
        train = load_dataset(name).train
        for kind in KINDS:
            print(f"\n## {name}, {kind}")
            pairs = rewrites(offered(train, kind), kind, version)
            for number, (example, text) in enumerate(random.Random(f"{seed} {kind}").sample(pairs, READ_PER_KIND), 1):
                terms = "; ".join(f"{quad.aspect or '-'} / {quad.opinion or '-'}" for quad in example.quads)
                print(f"{number:2} {example.text}  [{terms}]\n   {text}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--read", type=int, metavar="SEED", help="print 100 rewrites of each dataset")
    parser.add_argument("--version", type=int, choices=range(1, VERSION + 1), default=VERSION, help="of the rules")
    options = parser.parse_args()
    if options.read is None:
        coverage(options.version)
    else:
        read(options.read, options.version)


if __name__ == "__main__":
    main()
