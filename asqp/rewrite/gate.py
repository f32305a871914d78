"""The verification gate: a rewrite is used only if its source's labels still hold for it."""

import re

from asqp.data.quads import Example, tidy

#: Part of the keys of all that is made from rewrites. Raise it when a decision of the gate changes.
VERSION = 1


class Rejected(Exception):
    """The argument is the reason, in a few words that rejections are counted by."""


def verify(source: Example, text: str) -> Example:
    """The rewrite with its labels. A term that changed only in letter case is labelled as the rewrite has it."""
    if not text.strip():
        raise Rejected("empty")
    if len(text.strip().splitlines()) > 1:
        raise Rejected("several lines")
    text, original = tidy(text), tidy(source.text)
    if text.casefold() == original.casefold():
        raise Rejected("equals its source")
    quads = [
        quad._replace(aspect=_kept(quad.aspect, original, text), opinion=_kept(quad.opinion, original, text))
        for quad in source.quads
    ]
    return Example(text, tuple(quads))


def _kept(term: str | None, original: str, text: str) -> str | None:
    if term is None:
        return None
    start = r"(?<!\w)" if re.match(r"\w", term) else ""
    end = r"(?!\w)" if re.search(r"\w$", term) else ""
    # Some gold terms stop mid-word. A rewrite is held to the word boundaries that its source has.
    for before, after in ((start, end), (start, ""), ("", end), ("", "")):
        pattern = before + re.escape(term) + after
        if re.search(pattern, original, re.IGNORECASE):
            if match := re.search(pattern, text) or re.search(pattern, text, re.IGNORECASE):
                return match.group()
            raise Rejected("lost a term")
    return term  # the source lacks it too
