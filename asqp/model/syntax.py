"""A sentence's syntax as a vector: how often it has each of the commonest subtrees of its constituency parse."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

_SUBTREES = 128
#: The parser's time grows quickly with a sentence's length.
_MOST_CHARACTERS = 1000


class SyntaxSpace(NamedTuple):
    subtrees: list[str]
    #: For each, the logarithm of the number of training sentences over the number that have it.
    weights: list[float]

    @staticmethod
    def of(sentences: Sequence[Sequence[str]]) -> "SyntaxSpace":
        """From the subtrees of each training sentence."""
        common = Counter(subtree for own in sentences for subtree in dict.fromkeys(own)).most_common(_SUBTREES)
        return SyntaxSpace([subtree for subtree, _ in common], [float(np.log(len(sentences) / n)) for _, n in common])

    def vectors(self, sentences: Sequence[Sequence[str]]) -> NDArray[np.float64]:
        counts = [[own[subtree] for subtree in self.subtrees] for own in map(Counter, sentences)]
        return np.array(counts, float).reshape(len(sentences), len(self.subtrees)) * self.weights


def parsed(texts: Sequence[str], device: str) -> list[list[str]]:
    """The subtrees of each text, without their words."""
    documents = _parser(device).bulk_process([text[:_MOST_CHARACTERS] for text in texts]) if texts else []
    return [[each for own in document.sentences for each in subtrees(own.constituency)] for document in documents]


def subtrees(tree: Any) -> Iterator[str]:
    """Such as `(NP (DT) (NN))`. A node has a `label` and `children`, and a word has none of those."""
    if tree.children:
        yield _written(tree)
        for child in tree.children:
            yield from subtrees(child)


def _written(tree: Any) -> str:
    return "(" + " ".join([tree.label, *(_written(child) for child in tree.children if child.children)]) + ")"


@cache
def _parser(device: str) -> Any:
    """It downloads its English models at its first use."""
    import stanza

    options = {"tokenize_no_ssplit": True, "download_method": "reuse_resources", "verbose": False}
    return stanza.Pipeline("en", processors="tokenize,pos,constituency", device=device, **options)
