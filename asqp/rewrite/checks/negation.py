"""Whether a rewrite negates what its source asserts, or asserts what it negates."""

import re
from collections.abc import Sequence
from functools import cached_property

from asqp.data.quads import Quad
from asqp.rewrite.checks.tokens import is_word, places, tokens

_NEGATORS = re.compile(
    r"(not|no|never|neither|nor|none|nothing|nobody|nowhere|hardly|scarcely|barely|far from|anything but|less than"
    r"|(fail|fails|failed) to)( |$)"
)
_IDIOMS = re.compile(
    r"(not (only|just|merely|to mention|least|help but|deny|lie|(long|far) (after|before|from))"
    r"|no (matter|doubt|less|question|denying|other|mistake)"
    r"|nothing (but|short of|less than|else|other than)|none other|less than (a|an|\d+))( |$)"
)
_IDIOM_ENDS = {("nothing", "less"), ("no", "less"), ("or", "not")}
_CONTRASTS = re.compile(r"(not|rather than|instead of|as opposed to|unlike)( |$)")
_ARTICLES = frozenset("the a an my our your his her its their".split())  # noqa: SIM905
_OPENS_ASIDE = re.compile(
    r"(\w+ ){0,2}(which|who|whom|whose|where)\b|(as|although|though|since|because|while|when|if|after|before|a|an)\b"
)
_BREAKS = frozenset(",;:.!?()-\u2013\u2014") | {"but"}
_LINKS = frozenset(("and", "so", "because", "since", "although", "though", "while", "whereas", "yet"))
# These hand their negation on: "I do not think that the soup was good".
_REPORTING = frozenset(("think", "say", "find", "call", "consider", "feel", "describe"))
# An opinion is negated directly by a negator at most this many tokens before it: "not at all tasty".
_REACH = 3


class _Reading:
    """A sentence's negators, without those that belong to a distractor, an aside or an idiom."""

    def __init__(self, text: str, quads: Sequence[Quad]) -> None:
        self._tokens = tokens(text)
        terms = places(self._tokens, [term for quad in quads for term in (quad.aspect, quad.opinion)])
        self._in_terms = {index for place in terms for index in place}
        self._in_opinions = {i for place in places(self._tokens, [quad.opinion for quad in quads]) for i in place}

    @cached_property
    def negators(self) -> list[int]:
        return [
            index
            for index in range(len(self._tokens))
            if index not in self._in_terms and self._opens(_NEGATORS, index) and not self._is_harmless(index)
        ]

    @cached_property
    def negative_words(self) -> int:
        """All of them, since a rewrite may turn "without a menu" or "not the worst" into a clause with "not"."""
        return sum(
            token == "without" or bool(self._opens(_NEGATORS, index))
            for index, token in enumerate(self._tokens)
            if index not in self._in_opinions
        )

    def negates(self, opinion: str | None, reach: int | None = None) -> bool:
        """Whether a negator stands before the opinion, wherever that occurs: within `reach` tokens, or at all."""
        found = places(self._tokens, [opinion])
        return bool(found) and all(any(self._governs(i, place, reach) for i in self.negators) for place in found)

    def negators_of(self, opinions: Sequence[str | None]) -> set[int]:
        """Those that may bear on these opinions: also after them, or left open, as in "was not, I think, good"."""
        found = places(self._tokens, opinions)
        return {
            index
            for index in self.negators
            if any(self._are_joined(index, place.start) for place in found) or (found and self._token(index + 1) == ",")
        }

    def negation_stays(self, opinion: str | None, other: "_Reading") -> bool:
        """Whether the other sentence has a negator of this opinion, with the word after it, wherever that may be."""
        phrases = [" ".join(self._tokens[index : index + 2]) for index in self.negators_of([opinion])]
        return bool(places(other._tokens, phrases))

    def _governs(self, index: int, place: range, reach: int | None) -> bool:
        if reach is None or self._token(index + 1) in _REPORTING:
            return index < place.start and self._are_joined(index, place.start)
        return 0 < place.start - index <= reach and place.start in self._clause(index)

    def _are_joined(self, negator: int, other: int) -> bool:
        between = self._tokens[other:negator] or self._tokens[negator + 2 : other]  # "not so good" is one clause
        return other in self._clause(negator) and _LINKS.isdisjoint(between)

    def sets_aside(self, aspect: str | None) -> bool:
        """Whether the aspect stands only where a distractor would: "the tea, rather than the soup, was cold"."""
        starts = set()
        for index in range(len(self._tokens)):
            if (match := self._opens(_CONTRASTS, index)) and not self._opens(_IDIOMS, index):
                start = index + len(match[1].split())
                starts |= {start, start + (self._token(start) in _ARTICLES)}
        found = places(self._tokens, [aspect])
        return bool(found) and all(place.start in starts for place in found)

    def _token(self, index: int) -> str:
        return self._tokens[index] if 0 <= index < len(self._tokens) else ""

    def _opens(self, pattern: re.Pattern[str], index: int) -> re.Match[str] | None:
        return pattern.match(" ".join(self._tokens[index : index + 4]))

    def _clause(self, index: int) -> range:
        start = end = index
        while start > 0 and self._tokens[start - 1] not in _BREAKS:
            start -= 1
        end += 2 if self._token(index) == "anything" else 1
        while end < len(self._tokens) and self._tokens[end] not in _BREAKS:
            end += 1
        return range(start, end)

    def _follows_aspect(self, index: int) -> bool:
        return index - 1 in self._in_terms - self._in_opinions and self._token(index + 1) in _ARTICLES

    def _is_harmless(self, index: int) -> bool:
        if self._opens(_IDIOMS, index) or (self._token(index - 1), self._token(index)) in _IDIOM_ENDS:
            return True
        clause = self._clause(index)
        if self._token(index) == "not" and is_word(self._token(index + 1)):
            # ", not the salad ,", "and not the salad that", "not the salad but"
            stops = [i for i in range(index + 2, clause.stop) if self._tokens[i] in ("that", "who", "which")]
            phrase = range(index + 1, min([*stops, clause.stop]))
            is_set_off = index == clause.start or self._token(index - 1) == "and" or self._follows_aspect(index)
            is_answered = re.match(r"([,;] )?but\b|[,;] it (is|was|' s) the", " ".join(self._tokens[clause.stop :]))
            if (is_set_off or is_answered) and self._in_opinions.isdisjoint(phrase):
                return True
        is_aside = clause.start > 0 and self._opens(_OPENS_ASIDE, clause.start)
        return bool(is_aside) and self._in_opinions.isdisjoint(clause)


def negation_fault(source: str, text: str, quads: Sequence[Quad]) -> str | None:
    before, after = _Reading(source, quads), _Reading(text, quads)
    # "Neither good nor cheap" may become two clauses, each with a negator of its own.
    negated = [quad.opinion for quad in quads if before.negates(quad.opinion)]
    if len(set(after.negators) - after.negators_of(negated)) > before.negative_words:
        return "new negation"
    has_fewer = after.negative_words < before.negative_words
    for quad in quads:
        if after.negates(quad.opinion, _REACH) and not before.negates(quad.opinion, len(source)):
            return "new negation"
        if after.sets_aside(quad.aspect) and not before.sets_aside(quad.aspect):
            return "new negation"
        is_gone = not after.negators or (has_fewer and not after.negators_of([quad.opinion]))
        if is_gone and before.negates(quad.opinion, _REACH) and not before.negation_stays(quad.opinion, after):
            return "lost a negation"
        if quad.opinion is None and before.negators and not after.negative_words:  # it may be all of the opinion
            return "lost a negation"
    return None
