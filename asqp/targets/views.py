"""The text that MvP and DOT read and write: lower case, with the markers of an order after the sentence."""

import math

from asqp.data.quads import Answer, Example, Quad, tidy
from asqp.targets.tags import occurrences
from asqp.targets.templates import Labelled

LETTERS = Labelled("letters")


def markers_of(order: str) -> str:
    """`[A] [O] [C] [S]` for `at-ot-ac-sp`."""
    return " ".join(LETTERS.labels[element] for element in order.split("-"))


def lowered(text: str) -> str:
    """In lower case, with every character in its place."""
    return "".join(small if len(small := letter.lower()) == 1 else letter for letter in tidy(text))


def with_lowered_terms(quad: Quad) -> Quad:
    return quad._replace(aspect=quad.aspect and lowered(quad.aspect), opinion=quad.opinion and lowered(quad.opinion))


def as_viewed(example: Example) -> Example:
    """In lower case, with its quads sorted by the later of their terms. Those with no term in the sentence go last."""
    text = lowered(example.text)

    def position(quad: Quad) -> float:
        starts = [found[0][0] for term in (quad.aspect, quad.opinion) if term and (found := occurrences(text, term))]
        return max(starts, default=math.inf)

    return Example(text, tuple(sorted(map(with_lowered_terms, example.quads), key=position)))


def in_case_of(sentence: str, answer: Answer) -> Answer:
    """An answer for the sentence in lower case, with its terms spelt as the sentence has them."""
    text, small = tidy(sentence), lowered(sentence)

    def spelt(term: str | None) -> str | None:
        found = [text[start:end] for start, end in occurrences(small, term)] if term else []
        return found[0] if found and lowered(found[0]) == term else term

    quads = [quad and quad._replace(aspect=spelt(quad.aspect), opinion=spelt(quad.opinion)) for quad in answer.quads]
    return answer._replace(quads=quads)
