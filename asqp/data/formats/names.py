"""The names that files give to a sentence's parts, alike for columns, JSON keys and XML attributes."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any
from unicodedata import normalize

from asqp.errors import InputError, quoted

SYNONYMS = {
    "text": ("sentence", "review", "reviewtext", "sentencetext", "comment", "rawwords", "content"),
    "aspect": ("aspectterm", "target", "aspecttarget", "opiniontarget", "at"),
    "category": ("aspectcategory", "ac"),
    "opinion": ("opinionterm", "opinionword", "opinionexpression", "opinionphrase", "ot"),
    "polarity": ("sentiment", "sentimentpolarity", "sentimentlabel", "sp"),
}
_FIELDS = {word: field for field, words in SYNONYMS.items() for word in (field, *words)}
_FIELDS |= {f"{word}s": field for word, field in _FIELDS.items() if len(word) > 2}
_QUADS = ("quad", "quadruple", "quadruplet", "label", "tuple", "opinion", "annotation")
_SPELLINGS = {field: {word for word in _FIELDS if _FIELDS[word] == field} for field in SYNONYMS}
_SPELLINGS["quads"] = {word + plural for word in _QUADS for plural in ("", "s")}
#: Where several keys fit, these exact ones go first, in this order.
_PREFERRED = {
    "text": ("text", "raw_words", "sentence"),
    "quads": ("quads", "labels", "quadruples"),
    "polarity": ("polarity", "sentiment"),
}


def plain(name: str) -> str:
    """A name without its letter case, spaces and punctuation."""
    return _plain(name[:100])


@lru_cache(maxsize=1000)
def _plain(name: str) -> str:
    return re.sub(r"[\W_]+", "", normalize("NFKC", name).casefold())


def field_of(name: str) -> str | None:
    """Which of the text and a quad's four elements a name stands for."""
    return _FIELDS.get(plain(name))


def names_for(field: str, names: Iterable[str]) -> list[str]:
    """Those that could be the field. Its own name wins over a synonym."""
    like = [name for name in names if plain(name) in _SPELLINGS[field]]
    return [name for name in like if plain(name) == field] or like


def only_name(field: str, like: list[str], place: str) -> str | None:
    if len(like) > 1:
        both = " and ".join(map(quoted, like[:2]))
        raise InputError(f"{place}: both {both} could be the {field}. Name the right one alone `{field}`.")
    return like[0] if like else None


def key_for(field: str, row: Mapping[str, Any], place: str) -> str | None:
    """The key that holds the text, the list of `quads`, or one of a quad's elements."""
    for key in _PREFERRED.get(field, (field,)):
        if key in row:
            return key
    like = names_for(field, row)
    if kind := {"text": str, "quads": list}.get(field):
        like = [key for key in like if isinstance(row[key], kind)]
    return only_name(field, like, place)


def value_for(field: str, row: Mapping[str, Any], place: str, default: object = None) -> Any:
    return default if (key := key_for(field, row, place)) is None else row[key]
