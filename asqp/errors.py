"""The package's errors, and the wording that their messages share."""

import difflib
from collections.abc import Iterable


class InputError(Exception):
    """Something the user gave cannot be used. The message names the place, the cause and the remedy."""


class CaptureFailed(Exception):
    """A CUDA graph could not be captured. That can leave the process unable to use its GPU."""


def suggestion(word: object, options: Iterable[str]) -> str:
    """` Did you mean ...?` with the option nearest to a misspelt word, or nothing when none is near."""
    nearest = difflib.get_close_matches(str(word)[:100].lower(), list(options), n=1)
    return f" Did you mean {nearest[0]!r}?" if nearest else ""


def quoted(value: object) -> str:
    """A user's value for a message: on one line, and cut when it is long."""
    text = repr(value)
    return text if len(text) <= 80 else text[:77] + "..."


def printable(text: str) -> str:
    """A user's text with control characters spelt out, so that a terminal shows them and does not obey them."""
    if text.isprintable():
        return text
    return "".join(character if character.isprintable() else repr(character)[1:-1] for character in text)
