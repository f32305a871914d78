"""The verification gate: a rewrite is used only if its source's labels still hold for it."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from unicodedata import category

from asqp.data.quads import Example, tidy
from asqp.rewrite.checks.adjectives import new_adjectives
from asqp.rewrite.checks.chatter import has_chatter
from asqp.rewrite.checks.fluency import length_fault, repeats
from asqp.rewrite.checks.negation import negation_fault
from asqp.rewrite.checks.tokens import words

#: Part of the keys of all that is made from rewrites. Raise it when a decision of the full gate changes.
VERSION = 2
#: By the setting `gate`.
VERSIONS = {"full": VERSION, "terms": 1}
#: How many times its source's perplexity a rewrite may have.
PERPLEXITY_RATIO = 4


class Rejected(Exception):
    """`reason` is a few words that rejections are counted by. `detail` names the word at fault, if there is one."""

    def __init__(self, reason: str, detail: str | None = None) -> None:
        super().__init__(reason)
        self.detail = detail


@dataclass(frozen=True)
class Gate:
    #: `full`, or `terms` for the checks of `verify` alone.
    checks: str = "full"
    #: A text's perplexity under a language model, if that check is wanted.
    perplexity: Callable[[str], float] | None = None

    def admit(self, source: Example, text: str, kind: str) -> Example:
        """The rewrite with its labels. Raises `Rejected`."""
        rewritten, original = verify(source, text), tidy(source.text)
        if self.checks == "full":
            _check_english(source, rewritten.text, kind)
        if self.perplexity and self.perplexity(rewritten.text) > PERPLEXITY_RATIO * self.perplexity(original):
            raise Rejected("high perplexity")
        return rewritten


@lru_cache(maxsize=100_000)  # a sweep meets each rewrite once per seed and fraction
def _check_english(source: Example, text: str, kind: str) -> None:
    original, is_attack = tidy(source.text), kind not in ("harden", "normalize")
    if not words(text):
        raise Rejected("empty")
    if words(text) == words(original):
        raise Rejected("equals its source")
    if any(category(character) in ("Cc", "Cs") for character in set(text) - set(original)):
        raise Rejected("control characters")
    if fault := length_fault(original, text, kind):
        raise Rejected(fault)
    if has_chatter(original, text):
        raise Rejected("chatter")
    if repeats(original, text):
        raise Rejected("repeats itself")
    if fault := negation_fault(original, text, source.quads):
        raise Rejected(fault)
    for adjective in new_adjectives(original, text, sentiment_only=is_attack):
        raise Rejected("new sentiment adjective" if is_attack else "new adjective", adjective)


def verify(source: Example, text: str) -> Example:
    """The checks that hold in any language. A term that changed only in letter case is labelled as the text has it."""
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
            raise Rejected("lost a term", term)
    return term  # the source lacks it too
