"""Terms as spans of tokens and as tags, for the methods that tag a sentence and write no text."""

import re
from collections.abc import Iterable, Sequence
from itertools import product
from typing import NamedTuple

from asqp.data.quads import Quad

#: From a first token or character to the one after the last.
Span = tuple[int, int]
#: An aspect and an opinion. `None` is implicit.
Pair = tuple[Span | None, Span | None]

#: Outside, then the beginning and the inside of an aspect and of an opinion.
BIO = ("O", "B-aspect", "I-aspect", "B-opinion", "I-opinion")
#: With the end of a longer term, and a term of a single token.
BIEOS = (*BIO, "E-aspect", "S-aspect", "E-opinion", "S-opinion")
_KINDS = ("aspect", "opinion")
_MOST_OCCURRENCES = 100


class Sentence(NamedTuple):
    text: str
    #: Its tokens, without special ones, and the characters of each.
    ids: list[int]
    offsets: list[Span]
    #: Whether its last tokens were left out for length.
    cut_off: bool = False

    def pair(self, quad: Quad) -> Pair | None:
        """Of repeated terms, the two nearest each other. `None` if a term is not among the tokens."""
        pairs = product(self._spans(quad.aspect), self._spans(quad.opinion))
        return min(pairs, key=lambda pair: distance(*pair), default=None)

    def quad(self, pair: Pair, category: str, polarity: str) -> Quad:
        aspect, opinion = (span and self.text[self.offsets[span[0]][0] : self.offsets[span[1] - 1][1]] for span in pair)
        return Quad(aspect or None, category, opinion or None, polarity).tidied()

    def _spans(self, term: str | None) -> list[Span | None]:
        """A term that begins or ends inside a token takes all of that token."""
        if term is None:
            return [None]
        spans: list[Span | None] = []
        for start, end in occurrences(self.text, term):
            tokens = [n for n, (first, stop) in enumerate(self.offsets) if first < end and start < stop]
            if tokens and not (self.cut_off and end > self.offsets[-1][1]):
                spans.append((tokens[0], tokens[-1] + 1))
        return spans


def occurrences(text: str, term: str) -> list[Span]:
    """Where the term stands as whole words, or else within words, or else with other spaces or letter case."""
    exact, loose = re.escape(term), r"\s*".join(map(re.escape, "".join(term.split())))
    for pattern in rf"(?<!\w){exact}(?!\w)", exact, f"(?i:{loose})":
        if found := [match.span() for match in re.finditer(pattern, text)]:
            return found[:_MOST_OCCURRENCES]
    return []


def distance(one: Span | None, other: Span | None) -> int:
    """How much lies between two spans."""
    return max(one[0] - other[1], other[0] - one[1]) if one and other else 0


def tags_of(pairs: Iterable[Pair], length: int, scheme: Sequence[str] = BIO) -> list[int]:
    """A tag of the scheme for each token. Of two terms that overlap, the first is kept."""
    tags = [0] * length
    for pair in pairs:
        for kind, span in zip(_KINDS, pair, strict=True):
            if span and not any(tags[span[0] : span[1]]):
                places = "B" + "I" * (span[1] - span[0] - 1)
                if f"S-{kind}" in scheme:
                    places = "S" if places == "B" else places[:-1] + "E"
                tags[span[0] : span[1]] = [scheme.index(f"{place}-{kind}") for place in places]
    return tags


def spans_of(tags: Sequence[int], scheme: Sequence[str] = BIO) -> tuple[list[Span], list[Span]]:
    """The aspects and the opinions. An inside tag that follows no beginning begins a term."""
    spans: dict[str, list[Span]] = {kind: [] for kind in _KINDS}
    open_kind = None
    for n, tag in enumerate(tags):
        place, _, kind = scheme[tag].partition("-")
        if kind and kind == open_kind and place in "IE":
            spans[kind][-1] = spans[kind][-1][0], n + 1
        elif kind:
            spans[kind].append((n, n + 1))
        open_kind = kind if place in "BI" else None
    return spans["aspect"], spans["opinion"]


def nearest_pairs(aspects: Sequence[Span], opinions: Sequence[Span]) -> list[Pair]:
    """Each opinion with its nearest aspect, and each aspect that is left with its nearest opinion."""

    def nearest(span: Span, others: Sequence[Span]) -> Span | None:
        return min(others, key=lambda other: distance(span, other), default=None)

    pairs: list[Pair] = [(nearest(opinion, aspects), opinion) for opinion in opinions]
    taken = {aspect for aspect, _ in pairs}
    pairs += [(aspect, nearest(aspect, opinions)) for aspect in aspects if aspect not in taken]
    return pairs or [(None, None)]
