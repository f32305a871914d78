"""The rule-based teacher: rewrites English review sentences with no model, the same way in every process."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial

from asqp.data.quads import Example, tidy
from asqp.rewrite.rules.attack import contrastive, embedding, inversion
from asqp.rewrite.rules.edits import Edit, Editor
from asqp.rewrite.rules.harden import harden
from asqp.rewrite.rules.mends import mend
from asqp.rewrite.rules.normalize import normalize
from asqp.rewrite.rules.sentence import Sentence, term_pattern

__all__ = ["VERSION", "rewrite"]

# Raise this when a rule or a wording changes. Earlier versions keep their output, for stored results rest on it.
VERSION = 2

_Rule = Callable[[Sentence, Editor], Iterator[str]]


def _edited(propose: Callable[[Sentence, Editor], Iterator[Edit]]) -> _Rule:
    return lambda s, editor: filter(None, map(editor, propose(s, editor)))


_RULES: dict[str, _Rule] = {
    "harden": _edited(harden),
    "normalize": normalize,
    "contrastive": _edited(contrastive),
    "inversion": _edited(inversion),
    "embedding": _edited(embedding),
}
# Finding clauses takes quadratic time, and a text this long is no single sentence anyway.
_MOST_CHARACTERS = 2000


def rewrite(example: Example, kind: str, version: int = VERSION) -> str | None:
    """The example's text rewritten with all its terms kept, or `None` when no rule applies.

    A term that the text does not hold on word boundaries cannot be kept, so its example gets `None`.
    Version 1 takes every edit as the rules propose it, and version 2 puts it through `mends`.
    """
    if kind not in _RULES:
        raise ValueError(f"unknown kind of rewrite {kind!r}: choose one of {', '.join(_RULES)}")
    if version not in range(1, VERSION + 1):
        raise ValueError(f"unknown version of the rules {version!r}: choose one from 1 to {VERSION}")
    text = tidy(example.text)
    if len(text) > _MOST_CHARACTERS or not _is_latin(text):
        return None
    aspects = _explicit(quad.aspect for quad in example.quads)
    opinions = _explicit(quad.opinion for quad in example.quads)
    patterns = [term_pattern(term) for term in aspects + opinions]
    counts = [len(pattern.findall(text)) for pattern in patterns]
    if not all(counts):
        return None
    editor: Editor = (lambda edit: edit.text) if version == 1 else partial(mend, example.quads)
    for candidate in _RULES[kind](Sentence.parse(text, aspects, opinions), editor):
        # Equal counts also turn away a wording that happens to hold a term, which would blur the label.
        keeps_terms = [len(pattern.findall(candidate)) for pattern in patterns] == counts
        if keeps_terms and candidate.lower() != text.lower():
            return candidate
    return None


def _explicit(terms: Iterable[str | None]) -> tuple[str, ...]:
    return tuple(tidy(term) for term in terms if term and tidy(term))


def _is_latin(text: str) -> bool:
    letters = [character for character in text if character.isalpha()]
    return sum(letter.isascii() for letter in letters) > 0.8 * len(letters)
