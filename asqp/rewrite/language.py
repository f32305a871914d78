"""Seeing that text is not English, which the teacher `rules` takes it to be."""

import re
from collections.abc import Sequence
from functools import cache
from importlib.metadata import distribution
from pathlib import Path
from typing import NamedTuple

from asqp.data.quads import Example, tidy
from asqp.errors import quoted
from asqp.rewrite.checks.tokens import words

#: Common English words that are rare in the other languages of the Latin alphabet. "Was", "in" and "so" are not.
_ONLY_ENGLISH = frozenset(
    """the and with this that these those they their there it its you your my she his very were are been have had
    would could should not from what which when but""".split()  # noqa: SIM905
)
#: The English word list has these, but they are far more common in German, Dutch, French, Spanish or Italian.
_MOSTLY_FOREIGN = frozenset({"das", "den", "die", "er", "gut", "hat", "war", "en", "met", "pour", "era", "lo"})
#: Common words of other languages that are written without accents, and that are no English slang.
_ONLY_FOREIGN = frozenset(
    """das der und ist sind nicht sehr aber ein eine mit zu zum nie auch ich wir es
    le les et est sont une du des pas mais avec tres nous je pour
    el la los las una muy pero que con por del estaba fue de il molto che di ma sono nao muito foi com uma
    het een en niet maar erg heel zeer van och det inte og ikke jest bardzo
    dan yang tidak sangat ve bir ang""".split()  # noqa: SIM905
)
#: Chinese, Japanese, Thai and their neighbours put no spaces between words, so two characters count as one.
#: Letters that touch a digit, as in "4gb", are no word.
_WORD = re.compile(r"[\u0e00-\u109f\u1780-\u17ff\u3040-\u9fff]{1,2}|\b[^\W\d_]{2,}\b")
#: Words are of another language if this share of them, and so many, are unknown in English.
_UNKNOWN_SHARE, _FEWEST_UNKNOWN = 0.6, 3
#: Slang and jargon are unknown too. Without an accent, another script or a word of the list above, it takes so many.
_FEWEST_WITHOUT_SIGN = 25
#: With this share of common English words, the unknown ones are names, jargon or misspellings.
_ENGLISH_SHARE = 0.08
#: A mixed dataset is not English if this share of its sentences are of another language.
_MIXED_SHARE = 0.2


class Language(NamedTuple):
    is_english: bool
    #: The sentences that are of another language, each judged alone. A short one seldom has the words to tell.
    foreign: list[str]

    def fault(self, name: object) -> str:
        """The sentence that says why `rules` cannot rewrite the file or dataset `name`."""
        instance = f" (such as {quoted(self.foreign[0])})." if self.foreign else "."
        return f"`rules` writes English only, and {name} has text in another language{instance}"


def language_of(examples: Sequence[Example]) -> Language:
    sentences = [_telling_words(example) for example in examples]
    foreign = [example.text for example, found in zip(examples, sentences, strict=True) if _is_foreign(found)]
    is_mixed = len(foreign) > max(1, _MIXED_SHARE * len(examples))
    return Language(not (is_mixed or _is_foreign([word for found in sentences for word in found])), foreign)


def _telling_words(example: Example) -> list[str]:
    """Aspects are left out, since English reviews too name dishes and products in other languages."""
    aspects = {word for quad in example.quads for word in words(tidy(quad.aspect or ""))}
    return _WORD.findall(" ".join(word for word in words(tidy(example.text)) if word not in aspects))


def _is_foreign(found: Sequence[str]) -> bool:
    if sum(word in _ONLY_ENGLISH for word in found) >= _ENGLISH_SHARE * len(found):
        return False
    unknown = [word for word in found if word not in _english_words()]
    has_sign = any(word in _ONLY_FOREIGN or not word.isascii() for word in found)
    fewest = _FEWEST_UNKNOWN if has_sign else _FEWEST_WITHOUT_SIGN
    return len(set(unknown)) >= fewest and len(unknown) >= _UNKNOWN_SHARE * len(found)


@cache
def _english_words() -> frozenset[str]:
    """The words of TextBlob's tagger, without names and foreign words. Importing TextBlob would take a second."""
    path = Path(str(distribution("textblob").locate_file("textblob/en/en-lexicon.txt")))
    entries = (line.split() for line in path.read_text(encoding="utf-8").splitlines())
    known = frozenset(entry[0] for entry in entries if entry[0].islower() and entry[1] not in ("FW", "NNP"))
    return known - _MOSTLY_FOREIGN
