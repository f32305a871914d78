"""Dividing one file's sentences into train, dev and test."""

from collections.abc import Sequence

from asqp.data.quads import Example, likeness
from asqp.digests import digest

#: Of the distinct sentences, for dev and for test each.
HELD_OUT = 0.1


def split(examples: Sequence[Example]) -> tuple[list[Example], list[Example], list[Example]]:
    """By a hash of each sentence, so that neither the order of the rows nor their labels count.

    Each part keeps the file's order, and has a sentence if there are three distinct ones.
    """
    keys = [likeness(example.text) for example in examples]
    ranked = sorted(set(keys), key=digest)
    size = max(1, round(HELD_OUT * len(ranked)))
    # From the two ends, so that no sentence moves between dev and test as the file grows.
    part_of = dict.fromkeys(ranked[:size], 1) | dict.fromkeys(ranked[-size:], 2)
    parts: tuple[list[Example], list[Example], list[Example]] = [], [], []
    for key, example in zip(keys, examples, strict=True):
        parts[part_of.get(key, 0)].append(example)
    return parts
