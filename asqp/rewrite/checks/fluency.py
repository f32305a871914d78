"""The fluency checks that need no model: length and repetition."""

import re
from collections import Counter

from asqp.rewrite.checks.tokens import tokens, words

# For a source of n words, a rewrite has from share * n to 2 * n + extra words.
_LENGTHS = {
    "normalize": (0.2, 10),
    "harden": (0.5, 14),
    "inversion": (0.5, 14),
    "contrastive": (0.6, 20),
    "embedding": (0.6, 35),
}
# "I think that that is so", "what it is is cold"
_DOUBLES = (("that",), ("had",), ("is",), ("was",))
_LONG_PHRASE = 7


def length_fault(source: str, text: str, kind: str) -> str | None:
    share, extra = _LENGTHS[kind]
    before, after = len(words(source)), len(words(text))
    return "too long" if after > 2 * before + extra else "too short" if after < share * before else None


def repeats(source: str, text: str) -> bool:
    """Whether the rewrite stutters, or says a sentence or a long phrase twice, where its source does not."""
    return bool(_repeated(text) - _repeated(source))


def _repeated(text: str) -> set[tuple[str, ...]]:
    row, punctuated = tuple(words(text)), f" {' '.join(tokens(text))} "
    sentences = Counter(filter(None, (tuple(words(part)) for part in re.split(r"[.!?]", text))))
    long = Counter(row[start : start + _LONG_PHRASE] for start in range(len(row) - _LONG_PHRASE + 1))
    found = {phrase for phrase, times in (*long.items(), *sentences.items()) if times > 1}
    for size in range(1, _LONG_PHRASE):
        for start in range(len(row) - 2 * size + 1):
            phrase = row[start : start + size]
            if row[start + size : start + 2 * size] != phrase:
                continue
            # Twice may be sense, across a comma: "as for the soup , the soup was cold". Three times is not.
            stutters = f" {' '.join(phrase * 2)} " in punctuated and phrase not in _DOUBLES
            if stutters or row[start + 2 * size : start + 3 * size] == phrase:
                found.add(phrase)
    return found
