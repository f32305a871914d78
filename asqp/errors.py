"""The package's errors, and the wording that their messages share."""

import errno
import re
from collections.abc import Iterable
from difflib import SequenceMatcher
from itertools import product
from math import ceil


class InputError(Exception):
    """Something the user gave cannot be used. The message names the place, the cause and the remedy."""


class CaptureFailed(Exception):
    """A CUDA graph could not be captured. That can leave the process unable to use its GPU."""


class NoRewrites(InputError):
    """A teacher has nothing usable for a run's sentences."""


def is_passing_trouble(error: Exception) -> bool:
    """Whether the machine failed to read a file that may be whole. A damaged archive causes a seek before its start."""
    of_the_file = (None, errno.EINVAL, errno.ENOENT)
    return isinstance(error, MemoryError) or (isinstance(error, OSError) and error.errno not in of_the_file)


def suggestion(word: object, options: Iterable[str]) -> str:
    """` Did you mean ...?` with the option that a word is a typo of or shares a stem with, or else nothing."""
    typed, known = _words(str(word)), {option: _words(option) for option in options}
    near = [option for option, words in known.items() if _is_typo("".join(typed), "".join(words))]
    near = near or [option for option, words in known.items() if _is_related(typed, words)]
    nearest = max(near, key=lambda option: _similarity(typed, known[option]), default=None)
    return "" if nearest is None else f" Did you mean {nearest!r}?"


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", name[:100].casefold())


def _similarity(words: list[str], others: list[str]) -> tuple[float, int]:
    """Where as many letters match, two swapped letters are nearer than two wrong ones."""
    one, other = "_".join(words), "_".join(others)
    return SequenceMatcher(None, one, other).ratio(), -_edit_distance(one, other)


def _is_typo(typed: str, option: str) -> bool:
    """One edit is allowed, and more in a longer word. People seldom get the first letter wrong."""
    length = max(len(typed), len(option))
    allowed = max(1, length // (3 if typed[:1] == option[:1] else 5))
    return length > allowed and _edit_distance(typed, option) <= allowed


def _is_related(typed: list[str], option: list[str]) -> bool:
    """As `pruning` is to `prune`, and `num_beams` to `beams`."""
    return _similarity(typed, option)[0] >= 0.6 and any(_share_stem(*words) for words in product(typed, option))


def _share_stem(one: str, other: str) -> bool:
    stem = max(3, ceil(min(len(one), len(other)) * 2 / 3))
    return one[:stem] == other[:stem]


def _edit_distance(one: str, other: str) -> int:
    """How many letters must be added, dropped, replaced or swapped with the next."""
    rows = [list(range(len(other) + 1))]
    for i, letter in enumerate(one):
        rows.append(row := [i + 1])
        for j, theirs in enumerate(other):
            row.append(min(row[j] + 1, rows[i][j + 1] + 1, rows[i][j] + (letter != theirs)))
            if i and j and (letter, one[i - 1]) == (other[j - 1], theirs):
                row[-1] = min(row[-1], rows[i - 1][j - 1] + 1)
    return rows[-1][-1]


class WrongResult(ValueError):
    """A plugin gave a value of the wrong shape. It would again, so its run is not retried."""


def quoted(value: object) -> str:
    """A user's value for a message: on one line, and cut when it is long."""
    text = repr(value)
    return text if len(text) <= 80 else text[:77] + "..."


def printable(text: str) -> str:
    """A user's text with control characters spelt out, so that a terminal shows them and does not obey them."""
    if text.isprintable():
        return text
    return "".join(character if character.isprintable() else repr(character)[1:-1] for character in text)
