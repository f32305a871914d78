"""From a review to what the model reads, and from the model's terms back to the review's characters."""

import re
from collections.abc import Iterator
from itertools import pairwise, product
from typing import NamedTuple
from unicodedata import normalize

from asqp.data.style import Style, is_tokenised, sentence_ends
from asqp.data.words import MARKS

Span = tuple[int, int]

_WORD = rf"[\w{MARKS}]"
_LETTER = re.compile(rf".[{MARKS}]*")
_CLITIC = rf"(?i:n['’]t|['’](?:s|re|ve|ll|d|m))(?!{_WORD})"  # noqa: RUF001
_TOKENS = {
    "none": re.compile(r"\S+"),
    "words": re.compile(
        rf"(?<={_WORD}){_CLITIC}|(?:[A-Za-z]\.){{2,}}"
        rf"|{_WORD}(?:(?!{_CLITIC})(?:{_WORD}|[-/&'’](?={_WORD})|(?<=\d)[.,:](?=\d)))*|\.{{2,}}|-{{2,}}|\S"  # noqa: RUF001
    ),
    "marks": re.compile(rf"{_WORD}+|\S"),
}
#: Where an over-long sentence is cut, the best first. Each matches up to the start of the next piece.
_CUTS = [re.compile(pattern) for pattern in (r"[.!?]\s+|[。！？\n]", r"[,;:]\s+|[，；]", r"\s+")]  # noqa: RUF001
#: So that a model of very short texts still sees whole sentences.
_LEAST_LIMIT = 200


class Piece(NamedTuple):
    text: str
    #: For each of its characters, the review's characters that it stands for.
    sources: list[Span]

    def spans(self, aspect: str | None, opinion: str | None) -> tuple[Span | None, Span | None] | None:
        """In the review. Of repeated terms, the two nearest each other. `None` if a term is not there."""
        pairs = product(self._places(aspect), self._places(opinion))
        return min(pairs, key=lambda pair: abs(pair[0][0] - pair[1][0]) if pair[0] and pair[1] else 0, default=None)

    def _places(self, term: str | None) -> list[Span | None]:
        if term is None:
            return [None]
        whole_words = list(re.finditer(rf"(?<!\w){re.escape(term)}(?!\w)", self.text))
        found = whole_words or list(re.finditer(re.escape(term), self.text))
        return [(self.sources[match.start()][0], self.sources[match.end() - 1][1]) for match in found[:100]]


def pieces(review: str, style: Style) -> list[Piece]:
    """Written in the style of the training data. They hold all of the review but its whitespace."""
    if style.spacing != "none" and is_tokenised(review):
        style = style.model_copy(update={"spacing": "none", "sentences": False})
    ends = sentence_ends(review) if style.sentences else []
    limit = max(style.longest, _LEAST_LIMIT)
    spans = (
        span for sentence in pairwise(sorted({0, *ends, len(review)})) for span in _within(review, sentence, limit)
    )
    return [piece for span in spans if (piece := _piece(review, span, style)).text]


def _within(review: str, span: Span, limit: int) -> Iterator[Span]:
    start, end = span
    while end - start > limit:
        cuts = ([match.end() for match in cut.finditer(review, start + limit // 4, start + limit)] for cut in _CUTS)
        stop = next(filter(None, cuts), [start + limit])[-1]
        yield start, stop
        start = stop
    yield start, end


def _piece(review: str, span: Span, style: Style) -> Piece:
    def written(word: str) -> str:
        word = normalize("NFC", word.lower() if style.lower_case else word).encode(errors="replace").decode()
        return word if style.spacing == "none" else word.replace("’", "'")  # noqa: RUF001

    words, sources = [], list[Span]()
    for token in _TOKENS[style.spacing].finditer(review, *span):
        words.append(word := written(token[0]))
        start, end = token.span()
        if len(word) == end - start:
            sources += pairwise(range(start, end + 1))
        else:  # an accent joined its letter
            letters = _LETTER.finditer(review, start, end)
            spans = [letter.span() for letter in letters for _ in written(letter[0])]
            sources += spans if len(spans) == len(word) else [(start, end)] * len(word)
        sources.append((end, end))
    return Piece(" ".join(words), sources)
