"""What kind of error each wrong or missed quad of a sentence is."""

import re
from collections.abc import Sequence
from itertools import product

from asqp.data.quads import Quad

#: `distractor` is the hallucination of a contrastive probe's distractor, and is not counted again as `hallucination`.
ERRORS = ("distractor", "hallucination", "span_loss", "polarity_flip", "wrong_category", "unparsed")


def error_kinds(gold: Sequence[Quad], predicted: Sequence[Quad | None], distractors: str = "") -> list[str]:
    """One kind for each wrong prediction, and one for each gold quad that no prediction comes near.

    `distractors` holds the words that a contrastive probe added to the sentence.
    """
    wanted = list(dict.fromkeys(quad.tidied() for quad in gold))
    found = list(dict.fromkeys(quad.tidied() for quad in predicted if quad))
    missed = [quad for quad in wanted if quad not in found]
    wrong = [quad for quad in found if quad not in wanted]
    # The nearest pairs first, so that each gold quad accounts for one wrong prediction at most.
    pairs: dict[Quad, Quad] = {}
    for quad, target in sorted(product(wrong, missed), key=lambda pair: -_nearness(*pair)):
        if _nearness(quad, target) >= 1 and quad not in pairs and target not in pairs.values():
            pairs[quad] = target
    kinds = [_kind(quad, pairs.get(quad), wanted, _words(distractors)) for quad in wrong]
    return kinds + ["span_loss"] * (len(missed) - len(pairs)) + ["unparsed"] * predicted.count(None)


def _kind(quad: Quad, target: Quad | None, gold: Sequence[Quad], distractors: set[str]) -> str:
    aspect = _words(quad.aspect)
    # "dessert list" beside "wine list" is the distractor. "wine list , not the dessert" is a span that ran on.
    if aspect & distractors and not any(other.aspect and _words(other.aspect) <= aspect for other in gold):
        return "distractor"
    if target is None or (quad.aspect and not any(_likeness(quad.aspect, other.aspect) for other in gold)):
        return "hallucination"
    if (quad.aspect, quad.opinion) != (target.aspect, target.opinion):
        return "span_loss"
    return "polarity_flip" if quad.polarity != target.polarity else "wrong_category"


def added_words(source: str, rewrite: str) -> str:
    """Without those that build a cleft or a contrast."""
    frame = _words("it is was that the a an not rather than instead of as opposed to and but what")
    return " ".join(_words(rewrite) - _words(source) - frame)


def _words(text: str | None) -> set[str]:
    return set(re.findall(r"\w+", (text or "").casefold()))


def _likeness(term: str | None, other: str | None) -> int:
    """2 for the same term, 1 for terms with a word in common."""
    return 2 if term == other else int(bool(_words(term) & _words(other) - {"the", "a", "an"}))


def _nearness(quad: Quad, target: Quad) -> float:
    """1 or more if the quads have a term in common. Labels only break ties."""
    sides = [(quad.aspect, target.aspect), (quad.opinion, target.opinion)]
    # That two aspects are both implicit says little, unless the opinions are too.
    terms = sum(_likeness(*side) for side in [side for side in sides if any(side)] or sides)
    return terms + 0.2 * (quad.polarity == target.polarity) + 0.1 * (quad.category == target.category)
