"""From labels as files spell them to quads."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from functools import lru_cache
from unicodedata import normalize

from asqp.data.quads import POLARITIES, Quad, tidy
from asqp.errors import InputError, quoted, suggestion

SKIP = "skip"
#: What an unknown polarity can be mapped to.
MEANINGS = (*POLARITIES, SKIP)
_SPELLINGS = {spelling: polarity for polarity in POLARITIES for spelling in (polarity, polarity[:3])}
#: What files put where they have no category.
_NO_CATEGORY = {"null", "none", "n/a", "na", "nan", "-"}
BOM = "\ufeff"


@lru_cache(maxsize=1000)
def _folded(word: str) -> str:
    return normalize("NFKC", without_bom(word)).strip().casefold()


def is_polarity(word: str, mapped: Collection[str]) -> bool:
    """Whether the word is a known polarity, or one of those that the user has `mapped`."""
    return _folded(word) in _SPELLINGS or _folded(word) in map(_folded, mapped)


def is_null(category: str) -> bool:
    return _folded(category) in _NO_CATEGORY


def without_bom(text: str) -> str:
    """A byte-order mark gets into a text that was read from the start of another file."""
    return text.replace(BOM, "").strip() if BOM in text else text


class Labels:
    """In `predictions`, an unknown polarity and an empty category are wrong answers and not bad input."""

    def __init__(
        self, polarities: Mapping[str, str], predictions: bool, cleaned: Callable[[str], str] = without_bom
    ) -> None:
        # Most categories and terms come many times.
        self._tidied = lru_cache(maxsize=10_000)(lambda label: tidy(cleaned(label or "")))
        self._meanings = _SPELLINGS | {_folded(word): meaning for word, meaning in polarities.items()}
        self._predictions = predictions
        self._skipped: Counter[str] = Counter()

    def quads(self, written: list[Quad | None], text: str, place: str) -> list[Quad | None]:
        quads: list[Quad | None] = []
        for quad in written:
            if quad is None:
                quads.append(None)
            elif (polarity := self._meanings.get(_folded(quad.polarity))) == SKIP:
                self._skipped[_folded(quad.polarity)] += 1
            else:
                terms = _term(self._tidied(quad.aspect), text), _term(self._tidied(quad.opinion), text)
                category = self._tidied(quad.category)
                quads.append(found := Quad(terms[0], category, terms[1], polarity or tidy(quad.polarity)))
                if not (self._predictions or (polarity and found.category)):
                    raise InputError(f"{place}: {_fault(found, polarity)}")
        return quads

    def notes(self, name: object) -> list[str]:
        return [f"{name}: quads skipped for the polarity {quoted(word)}: {n:,}." for word, n in self._skipped.items()]


def _term(term: str, text: str) -> str | None:
    """`NULL` in any case is a word, if the sentence has it."""
    return None if term.upper() == "NULL" and not re.search(rf"\b{term}\b", text) else term or None


def _fault(quad: Quad, polarity: str | None) -> str:
    if polarity:
        return "a quad has an empty category. Fill it in."
    if not quad.polarity:
        return "a quad has no polarity. Give it positive, neutral or negative."
    word = quad.polarity if re.fullmatch(r"[\w+-]{1,30}", quad.polarity) else "WORD"
    return (
        f"{quoted(quad.polarity)} is not a polarity.{suggestion(quad.polarity, POLARITIES)} Use positive, neutral or "
        f"negative, or map it to one of these or to skip: `polarities: {{{word}: skip}}` in a sweep file, "
        f"`--polarity {word}=skip` in a command, and `polarities={{{word!r}: 'skip'}}` in Python."
    )
