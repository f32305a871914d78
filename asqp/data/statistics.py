"""What a list of sentences holds, as counts."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from asqp.data.quads import Example


def statistics(examples: Sequence[Example]) -> dict[str, Any]:
    quads = [quad for example in examples for quad in example.quads]
    return {
        "sentences": len(examples),
        "quads": len(quads),
        "words": sum(len(example.text.split()) for example in examples),
        "polarities": dict(Counter(quad.polarity for quad in quads)),
        "implicit_aspects": sum(quad.aspect is None for quad in quads),
        "implicit_opinions": sum(quad.opinion is None for quad in quads),
    }
