"""From labels as files spell them to quads."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import lru_cache
from unicodedata import normalize

from asqp.data.faults import passed_over
from asqp.data.options import PLAIN_READING, ReadingOptions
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
        self,
        polarities: Mapping[str, str],
        predictions: bool,
        cleaned: Callable[[str], str] = without_bom,
        options: ReadingOptions = PLAIN_READING,
    ) -> None:
        # Most categories and terms come many times.
        self._tidied = lru_cache(maxsize=10_000)(lambda label: tidy(cleaned(label or "")))
        self._meanings = _SPELLINGS | {_folded(word): meaning for word, meaning in polarities.items()}
        self._predictions, self._options = predictions, options
        self._skipped: Counter[tuple[str, str]] = Counter()

    def quads(self, written: list[Quad | None], text: str, place: str) -> list[Quad | None]:
        quads: list[Quad | None] = []
        for quad in written:
            if quad is None:
                quads.append(None)
            elif (polarity := self._meanings.get(_folded(quad.polarity))) == SKIP:
                self._skipped["polarity", _folded(quad.polarity)] += 1
            elif (category := _category(self._tidied(quad.category), self._options)) is None:
                self._skipped["category", self._tidied(quad.category)] += 1
            else:
                terms = _term(self._tidied(quad.aspect), text), _term(self._tidied(quad.opinion), text)
                found = Quad(terms[0], category, terms[1], polarity or tidy(quad.polarity))
                if self._predictions or (polarity and category):
                    quads.append(found)
                else:
                    for fault in _faults(found, polarity):
                        passed_over(InputError(f"{place}: {fault}"))
        return quads

    def notes(self, name: object) -> list[str]:
        skipped = self._skipped.items()
        return [f"{name}: quads skipped for the {element} {quoted(word)}: {n:,}." for (element, word), n in skipped]


def renamed(quads: Iterable[Quad | None], options: ReadingOptions) -> list[Quad | None]:
    """Quads that are tidy already, under the user's names of their categories."""
    named = ((quad, quad and _category(quad.category, options)) for quad in quads)
    return [quad and quad._replace(category=name or "") for quad, name in named if not quad or name is not None]


def _category(written: str, options: ReadingOptions) -> str | None:
    """The user's name for it, or `None` if its quads are skipped."""
    if (name := options.entry_for(written)) is None:
        return written
    options.met.add(name)
    return None if (own := options.categories[name]) == SKIP else tidy(own)


def _term(term: str, text: str) -> str | None:
    """`NULL` in any case is a word, if the sentence has it."""
    return None if term.upper() == "NULL" and not re.search(rf"\b{term}\b", text) else term or None


def _faults(quad: Quad, polarity: str | None) -> list[str]:
    return [_polarity_fault(quad)] * (not polarity) + ["a quad has an empty category. Fill it in."] * (
        not quad.category
    )


def _polarity_fault(quad: Quad) -> str:
    if not quad.polarity:
        return "a quad has no polarity. Give it positive, neutral or negative."
    word = quad.polarity if re.fullmatch(r"[\w+-]{1,30}", quad.polarity) else "WORD"
    return (
        f"{quoted(quad.polarity)} is not a polarity.{suggestion(quad.polarity, POLARITIES)} Use positive, neutral or "
        f"negative, or map it to one of these or to skip: `polarities: {{{word}: skip}}` in a sweep file, "
        f"`--polarity {word}=skip` in a command, and `polarities={{{word!r}: 'skip'}}` in Python."
    )
