"""Mapping generated terms back onto their sentence.

A tokenizer does not give back every string: T5's turns `í` and braces into `<unk>`, for one. A term is
therefore looked for in what the tokenizer makes of the sentence, and answered with the sentence's own words.
"""

from collections.abc import Callable, Mapping
from functools import cached_property
from itertools import accumulate

from asqp.data.quads import Quad, tidy


def squeezed(text: str) -> str:
    return "".join(text.split())


class Aligner:
    def __init__(self, sentence: str, round_trip: Callable[[str], str], categories: Mapping[str, str]) -> None:
        """`categories` gives each known category by its squeezed round trip."""
        self._sentence = tidy(sentence)
        self._round_trip = round_trip
        self._categories = categories

    @cached_property
    def _seen(self) -> list[str]:
        return [squeezed(self._round_trip(word)) for word in self._sentence.split()]

    def find(self, term: str) -> str | None:
        """The part of the sentence that a generated term stands for."""
        if term in self._sentence:
            return term
        words, seen, wanted = self._sentence.split(), "".join(self._seen), squeezed(term)
        word_at = {offset: index for index, offset in enumerate(accumulate(map(len, self._seen), initial=0))}
        for start, first in word_at.items():
            if seen.startswith(wanted, start) and start + len(wanted) in word_at:
                return " ".join(words[first : word_at[start + len(wanted)]])
        return None

    def restore(self, quad: Quad) -> Quad:
        return Quad(
            quad.aspect and (self.find(quad.aspect) or quad.aspect),
            self._categories.get(squeezed(quad.category), quad.category),
            quad.opinion and (self.find(quad.opinion) or quad.opinion),
            quad.polarity,
        )

    def plausibility(self, quad: Quad) -> int:
        """How many of a reading's terms are in the sentence, and whether its category is known."""
        terms = sum(term is None or self.find(term) is not None for term in (quad.aspect, quad.opinion))
        return terms + (squeezed(quad.category) in self._categories)
