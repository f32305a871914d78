"""A sentence as tokens that know their place in the text, and the way to put pieces of it back together."""

import re
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from string import Formatter
from typing import TypeVar

from asqp.rewrite.rules import lexicon

T = TypeVar("T")

# A contraction is one token however it is spaced: "wasn't", "was n't", "was n ' t" or "wasn ' t".
_TOKEN = re.compile(r"\w+ ?n ?['\u2019] ?t\b|\w+ ?['\u2019] ?(?:s|m|re|ve|ll|d)\b|\w+(?:[-/.]\w+)*|\S", re.IGNORECASE)


def term_pattern(term: str) -> re.Pattern[str]:
    """Matches the term on word boundaries, in any letter case."""
    return re.compile(rf"(?<!\w){re.escape(term)}(?!\w)", re.IGNORECASE)


@dataclass(frozen=True)
class Sentence:
    """Tokenised text. `aspects` and `opinions` hold the indices of the tokens that a term touches."""

    text: str
    aspect_terms: tuple[str, ...]
    opinion_terms: tuple[str, ...]
    words: tuple[str, ...]
    spans: tuple[tuple[int, int], ...]
    aspects: frozenset[int]
    opinions: frozenset[int]
    spaced: bool
    lower_case: bool

    @classmethod
    def parse(cls, text: str, aspect_terms: tuple[str, ...], opinion_terms: tuple[str, ...]) -> "Sentence":
        """Tokenise a text without outer or repeated whitespace."""
        tokens = list(_TOKEN.finditer(text))
        spans = tuple(token.span() for token in tokens)
        return cls(
            text=text,
            aspect_terms=aspect_terms,
            opinion_terms=opinion_terms,
            words=tuple(token[0].lower().replace(" ", "").replace("\u2019", "'") for token in tokens),
            spans=spans,
            aspects=_touched(text, spans, aspect_terms),
            opinions=_touched(text, spans, opinion_terms),
            spaced=bool(re.search(r" [.,!?;:](?: |$)", text))
            or not re.search(r"[^\W\d][.,!?;:]+(?: |$)|\w\w['\u2019][sdmrvl]|[^\W\d]n['\u2019]t", text),
            lower_case=text == text.lower(),
        )

    def reworded(self, text: str) -> "Sentence":
        """Another text with this sentence's terms and style."""
        parsed = Sentence.parse(text, self.aspect_terms, self.opinion_terms)
        return replace(parsed, spaced=self.spaced, lower_case=self.lower_case)

    def word(self, index: int) -> str:
        """The word at the index, or an empty string outside the sentence."""
        return self.words[index] if 0 <= index < len(self.words) else ""

    def is_word(self, index: int) -> bool:
        """Whether there is a token at the index and it is not punctuation."""
        return self.word(index)[:1].isalnum()

    def in_term(self, index: int) -> bool:
        """Whether an aspect or opinion term touches the token."""
        return index in self.aspects or index in self.opinions

    @property
    def start(self) -> int:
        """The index after any list marker, such as "-" or "2 )"."""
        index = 2 if self.word(0).isdigit() and self.word(1) == ")" else 0
        while self.word(index) in ("-", "*", "+", "\u2022"):
            index += 1
        return index

    @property
    def end(self) -> int:
        """The index of the closing punctuation."""
        index = len(self.words)
        while self.word(index - 1) in (".", "!", "?", "-", ",", ";", ":"):
            index -= 1
        return index

    def cut(self, start: int, end: int | None = None) -> str:
        """The text of a run of tokens, exactly as written."""
        spans = self.spans[start:end]
        return self.text[spans[0][0] : spans[-1][1]] if spans else ""

    def moved(self, start: int, end: int | None = None) -> str:
        """Like `cut`, for a run that will no longer open the sentence."""
        text, word = self.cut(start, end), self.word(start).partition("'")[0]
        is_name = start in self.aspects and start + 1 in self.aspects and self.cut(start + 1)[:1].isupper()
        is_common = lexicon.is_known(word) or (
            start not in self.aspects and (start in self.opinions or word.endswith(("ly", "ed", "ing")))
        )
        opens = start == self.start or self.word(start - 1) in (".", "!", "?")
        if not opens or word == "i" or is_name or not is_common or text[1:2].isupper():
            return text
        return text[:1].lower() + text[1:]

    def fill(self, wording: str, **slots: str) -> str:
        """The wording in this sentence's style, with the slots filled in as they are."""
        pieces = []
        for literal, slot, _, _ in Formatter().parse(wording):
            pieces += [literal.lower() if self.lower_case else literal, slots[slot] if slot else ""]
        return self.join(piece.strip() for piece in pieces)

    def join(self, pieces: Iterable[str]) -> str:
        """The pieces in a row, with punctuation spaced as in this sentence."""
        text = " ".join(piece for piece in pieces if piece)
        return text if self.spaced else re.sub(r" (?=[.,!?;:]+(?: |$))", "", text)

    def opening(self, text: str) -> str:
        """The text as it would open a sentence."""
        return text if self.lower_case or text[1:2].isupper() else text[:1].upper() + text[1:]

    def splice(self, start: int, end: int, text: str) -> str:
        """The sentence with a run of tokens replaced."""
        if start <= self.start or self.word(start - 1) in (".", "!", "?"):
            text = self.opening(text)
        return self.join((self.cut(0, start), text, self.cut(end)))

    def rotate(self, choices: Sequence[T], salt: str = "") -> list[T]:
        """All the choices, starting at one that depends on the text alone."""
        first = zlib.crc32((salt + self.text).encode(errors="replace")) % len(choices)
        return [*choices[first:], *choices[:first]]


def _touched(text: str, spans: Sequence[tuple[int, int]], terms: Iterable[str]) -> frozenset[int]:
    matches = [match.span() for term in terms for match in term_pattern(term).finditer(text)]
    return frozenset(
        index
        for index, (start, end) in enumerate(spans)
        if any(start < right and left < end for left, right in matches)
    )
