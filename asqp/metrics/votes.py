"""Voting on quads, among a model's orders, an ensemble's members or a language model's replies."""

from collections import Counter
from collections.abc import Sequence

from asqp.data.quads import Answer, Quad


def vote(views: Sequence[Sequence[Quad]], above: float) -> dict[Quad, float]:
    """The quads that more than the share `above` of the views have, each with its share."""
    counts = Counter(quad for view in views for quad in dict.fromkeys(view))
    return {quad: count / len(views) for quad, count in counts.items() if count / len(views) > above}


def ensemble_answer(answers: Sequence[Answer], above: float) -> Answer:
    """From each member's answer for one sentence. What a member could not parse has no vote."""
    shares = vote([[quad.tidied() for quad in answer.quads if quad] for answer in answers], above)
    return Answer(list(shares), any(answer.cut_off for answer in answers), confidence=list(shares.values()))
