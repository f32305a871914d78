"""The shapes of clause that the rules rearrange, each taken apart into the slots of a wording."""

from collections.abc import Iterator

from asqp.rewrite.rules import clauses
from asqp.rewrite.rules import lexicon as lex
from asqp.rewrite.rules.clauses import Clause
from asqp.rewrite.rules.sentence import Sentence

Slots = dict[str, str]

_BEFORE_LIKING = lex.ADVERBS | lex.AUXILIARIES | {"not", "been"}
_HEDGES = frozenset(("not", "a", "bit", "little", "tad", "way", "just", "always", "both", "well"))


def aspect_subjects(s: Sentence) -> Iterator[tuple[Clause, Slots]]:
    """Clauses such as "the soup was cold", whose subject is an aspect."""
    for clause in clauses.clauses(s):
        if clauses.is_definite_aspect(s, clause.start, clause.predicate):
            plural = clauses.has_plural_subject(s, clause)
            verb = s.word(clause.verb)
            past = verb.startswith(("was", "were", "had", "did")) or verb in lex.PAST_VERBS
            slots = {
                "aspect": clauses.with_article(s, clause.start, clause.predicate),
                "predicate": s.cut(clause.predicate, clause.end),
                "is": "was" if past else "is",
                "be": (("is", "are"), ("was", "were"))[past][plural],
                "pronoun": "they" if plural else "it",
            }
            yield clause, slots


def aspect_objects(s: Sentence) -> Iterator[tuple[Clause, Slots]]:
    """Clauses such as "I love the screen" or "we were happy with the soup", which end in an aspect."""
    for clause in clauses.clauses(s):
        verb = clauses.skip(s, clause.start + 1, _BEFORE_LIKING)
        if s.word(clause.start).partition("'")[0] not in ("i", "we"):
            continue
        if s.word(verb) in lex.LIKING_VERBS:
            start = verb + 1
        elif s.word(verb) in lex.FEELINGS and s.word(verb + 1) in ("with", "by", "in", "about"):
            start = verb + 2
        else:
            continue
        is_whole = clauses.noun_phrase_end(s, start) == clause.end
        # In "I like the soup with bread", the tail could belong to the verb, so it must not move.
        ends_in_aspect = all(
            index in s.aspects for index in range(clauses.head(s, start, clause.end), clause.end)
        )
        if is_whole and ends_in_aspect and clauses.is_definite_aspect(s, start, clause.end):
            plural = clauses.is_plural(s, start, clause.end)
            slots = {
                "aspect": s.cut(start, clause.end),
                "verdict": s.moved(clause.start, start),
                "be": "are" if plural else "is",
                "pronoun": "them" if plural or clauses.is_person(s, start, clause.end) else "it",
            }
            yield clause, slots


def description(s: Sentence, clause: Clause) -> str | None:
    """What follows the copula, if that is an opinion made of adjectives and nothing else."""
    start = clause.verb + 1
    if s.word(clause.verb) not in ("is", "are", "was", "were") or clause.predicate != clause.verb:
        return None
    has_opinion = any(index in s.opinions for index in range(start, clause.end))
    is_whole = adjectives_end(s, start, _HEDGES) == clause.end
    return s.cut(start, clause.end) if has_opinion and is_whole else None


def adjectives_end(s: Sentence, start: int, hedges: frozenset[str] = frozenset()) -> int:
    """The end of a list such as "very quick , cheap and tasty", which is `start` if there is none."""
    end = index = start
    while True:
        index = clauses.skip(s, index, lex.DEGREE_ADVERBS | hedges)
        if not lex.is_adjective(s.word(index)) or index in s.aspects:
            return end
        end = index + 1
        index = clauses.skip(s, end, frozenset((",", "and", "but", "yet")))


def is_movable(s: Sentence, clause: Clause) -> bool:
    """Whether the predicate is short and plain enough to stand before its subject."""
    blockers = (
        lex.SUBORDINATORS | lex.SUBJECT_PRONOUNS | {"but", "so", "its", "their", "too", "also", "either"}
    )
    indices = range(clause.predicate, clause.end)
    return (
        clause.end - clause.verb > (s.word(clause.verb) in lex.AUXILIARIES)
        and len(indices) <= 8
        and all(s.is_word(index) and s.word(index) not in blockers for index in indices)
        and not clauses.has_verb(s, clause.verb + 2, clause.end)
        and not any(index in s.aspects for index in indices)
    )
