"""A text as lower-case tokens, the same whether or not its punctuation and clitics are spaced."""

import re
from collections.abc import Iterable, Sequence

# "wasn't", "was n't", "was n ' t", "wasn ' t" and "wasnt" all become "was not".
_CONTRACTED = re.compile(
    r" ?n ?' ?t\b|'nt\b|(?<=\bcan)not\b"
    r"|(?:(?<=\b(?:do|is|ca|wo))|(?<=\b(?:did|was|are|has|had))|(?<=\b(?:does|were|have))|(?<=ould))nt\b"
)
_TOKEN = re.compile(r"[^\W_]+(?:-[^\W_]+)*|\S")


def tokens(text: str) -> list[str]:
    return _TOKEN.findall(_CONTRACTED.sub(" not", text.casefold().replace("\u2019", "'")))


def is_word(token: str) -> bool:
    return token[:1].isalnum()


def words(text: str) -> list[str]:
    return list(filter(is_word, tokens(text)))


def places(sentence: Sequence[str], terms: Iterable[str | None]) -> list[range]:
    """Where the terms stand among a sentence's tokens."""
    found = []
    for term in filter(None, map(tokens, filter(None, terms))):
        starts = [start for start, token in enumerate(sentence) if token == term[0]]
        found += [range(start, start + len(term)) for start in starts if sentence[start : start + len(term)] == term]
    return found
