"""Mapping generated terms back onto their sentence.

A tokenizer does not give back every string: T5's turns `í` and braces into `<unk>`, for one. A term is
therefore looked for in what the tokenizer makes of the sentence, and answered with the sentence's own words.
"""

import re
from collections.abc import Callable, Mapping
from functools import cache, cached_property
from itertools import accumulate

from asqp.data.quads import Quad, tidy
from asqp.data.words import MARKS

#: Where a term may begin and end other than at a space, the likelier first: at punctuation, or at any letter.
_UNITS = (re.compile(rf"[\w{MARKS}]+|\S"), re.compile(rf"\S[{MARKS}]*"))


def squeezed(text: str) -> str:
    return "".join(text.split())


class Aligner:
    def __init__(self, sentence: str, round_trip: Callable[[str], str], categories: Mapping[str, str]) -> None:
        """`categories` gives each known category by its squeezed round trip."""
        self._sentence = tidy(sentence)
        self._as_seen = cache(lambda text: squeezed(round_trip(text)))
        self._categories = categories

    @cached_property
    def _seen(self) -> list[str]:
        return list(map(self._as_seen, self._sentence.split()))

    def find(self, term: str) -> str | None:
        """The part of the sentence that a generated term stands for."""
        if term in self._sentence:
            return term
        words, seen, wanted = self._sentence.split(), "".join(self._seen), squeezed(term)
        word_at = {offset: index for index, offset in enumerate(accumulate(map(len, self._seen), initial=0))}
        for start, first in word_at.items():
            if seen.startswith(wanted, start) and start + len(wanted) in word_at:
                return " ".join(words[first : word_at[start + len(wanted)]])
        if seen == squeezed(self._sentence):  # the tokenizer lost nothing, so the model wrote something else
            return None
        return next(filter(None, (self._among(units, wanted) for units in self._units)), None)

    @cached_property
    def _units(self) -> list[list[tuple[int, int]]]:
        return [[match.span() for match in unit.finditer(self._sentence)] for unit in _UNITS]

    def _among(self, units: list[tuple[int, int]], wanted: str) -> str | None:
        """The shortest run of units that the tokenizer turns into `wanted`.

        A run is tokenised as a whole, since neighbouring unknown characters become a single `<unk>`.
        """
        found = []
        for first, (start, _) in enumerate(units):
            for _, end in units[first : first + len(wanted)]:
                if (seen := self._as_seen(self._sentence[start:end])) == wanted:
                    found.append(self._sentence[start:end])
                if seen == wanted or not wanted.startswith(seen):
                    break
        return min(found, key=len, default=None)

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
