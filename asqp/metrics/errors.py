"""What kind of error each wrong or missed quad of a sentence is."""

import re
from collections.abc import Sequence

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
    kinds, wrong = ["unparsed"] * predicted.count(None), []
    for quad in (quad for quad in found if quad not in wanted):
        is_foreign = not any(_likeness(quad.aspect, other.aspect) for other in wanted)
        if is_foreign and _words(quad.aspect) & _words(distractors):
            kinds.append("distractor")
        else:
            wrong.append(quad)

    # The nearest pairs first, so that each gold quad accounts for one wrong prediction at most.
    for nearness, quad, target in sorted(
        ((_nearness(quad, target), quad, target) for quad in wrong for target in missed),
        key=lambda pair: -pair[0],
    ):
        if nearness >= 1 and quad in wrong and target in missed:
            wrong.remove(quad)
            missed.remove(target)
            if (quad.aspect, quad.opinion) != (target.aspect, target.opinion):
                kinds.append("span_loss")
            else:
                kinds.append("polarity_flip" if quad.polarity != target.polarity else "wrong_category")
    return kinds + ["hallucination"] * len(wrong) + ["span_loss"] * len(missed)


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
    terms = _likeness(quad.aspect, target.aspect) + _likeness(quad.opinion, target.opinion)
    return terms + 0.2 * (quad.polarity == target.polarity) + 0.1 * (quad.category == target.category)
