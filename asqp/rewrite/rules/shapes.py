"""The shapes of clause that the rules rearrange, each taken apart into the slots of a wording."""

from collections.abc import Collection, Iterator

from asqp.rewrite.rules import clauses, wordings
from asqp.rewrite.rules import lexicon as lex
from asqp.rewrite.rules.clauses import Clause
from asqp.rewrite.rules.sentence import Sentence

Slots = dict[str, str]

_BEFORE_LIKING = lex.ADVERBS | lex.AUXILIARIES | {"not", "been"}
_HEDGES = frozenset(("not", "a", "bit", "little", "tad", "way", "just", "always", "both", "well"))
_BE = frozenset(("is", "are", "was", "were", "s", "re"))
_AS_OBJECTS = {"it": "it", "this": "this", "they": "them", "these": "these", "everything": "everything"}
_SUPERLATIVE_OPENINGS = (("the", "best"), ("the", "worst"), ("one", "of"), ("my", "favorite"))
# Words that lean on what comes before them or open a clause, so that a phrase holding one cannot move.
_ANCHORED = (
    lex.SUBORDINATORS
    | lex.SUBJECT_PRONOUNS
    | {"but", "so", "its", "their", "too", "also", "either", "however", "overall"}
)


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


def aspect_objects(s: Sentence, pronouns: Collection[str] = ()) -> Iterator[tuple[Clause, Slots]]:
    """Clauses such as "I love the screen" or "try the soup", which end in an aspect or one of `pronouns`."""
    for clause, start, verdict in (*_likings(s), *_advice(s)):
        noun = clauses.head(s, start, clause.end)
        # In "I like the soup with bread", the tail could belong to the verb, so it must not move.
        is_aspect = (
            clauses.noun_phrase_end(s, start) == clause.end
            and all(index in s.aspects for index in range(noun, clause.end))
            and clauses.is_definite_aspect(s, start, clause.end)
        )
        if is_aspect or (start + 1 == clause.end and s.word(start) in pronouns):
            plural = is_aspect and clauses.is_plural(s, start, clause.end)
            slots = {
                "aspect": s.cut(start, clause.end),
                "verdict": verdict,
                "be": "are" if plural else "is",
                "pronoun": "them" if plural else "it",
            }
            if not clauses.is_person(s, start, clause.end):
                yield clause, slots


def _likings(s: Sentence) -> Iterator[tuple[Clause, int, str]]:
    for clause in clauses.clauses(s):
        verb = clauses.skip(s, clause.start + 1, _BEFORE_LIKING)
        if s.word(clause.start).partition("'")[0] not in ("i", "we"):
            continue
        if s.word(verb) in lex.LIKING_VERBS:
            yield clause, verb + 1, s.moved(clause.start, verb + 1)
        elif s.word(verb) in lex.FEELINGS and s.word(verb + 1) in ("with", "by", "in", "about"):
            yield clause, verb + 2, s.moved(clause.start, verb + 2)


def _advice(s: Sentence) -> Iterator[tuple[Clause, int, str]]:
    verb = s.start
    if s.word(verb) in ("try", "avoid", "skip", "get", "order", "buy") and "?" not in s.words:
        verdict = s.fill(wordings.ADVICE, verb=s.moved(verb, verb + 1))
        yield Clause(verb, verb, verb, s.end), verb + 1, verdict


def descriptions(s: Sentence) -> Iterator[tuple[Clause, Slots]]:
    """Clauses such as "the soup is cold" or "it is a bargain", whose opinion follows a copula."""
    for clause in clauses.clauses(s):
        subject, _, clitic = s.word(clause.start).partition("'")
        is_contracted = clause.verb == clause.start
        if clause.predicate != clause.verb or (clitic if is_contracted else s.word(clause.verb)) not in _BE:
            continue
        # After "so", a fronted adjective would read as "so great".
        if s.word(clause.start - 1) == "so":
            continue
        if subject in _AS_OBJECTS and clause.verb <= clause.start + 1:
            aspect = _AS_OBJECTS[subject]
        elif clauses.is_definite_aspect(s, clause.start, clause.predicate):
            aspect = clauses.with_article(s, clause.start, clause.predicate)
        else:
            continue
        start = clause.verb + 1
        is_whole = adjectives_end(s, start, _HEDGES) == clause.end or _is_label(s, start, clause.end)
        if is_whole and any(index in s.opinions for index in range(start, clause.end)):
            yield clause, {"aspect": aspect, "quality": s.cut(start, clause.end)}


def _is_label(s: Sentence, start: int, end: int) -> bool:
    """Whether the run is a short noun phrase such as "a fine place for lunch" or "the best in town"."""
    opens = s.word(start) in ("a", "an") or s.words[start : start + 2] in _SUPERLATIVE_OPENINGS
    return opens and "to" not in s.words[start:end] and _is_plain(s, start, end) and not clauses.has_verb(s, start, end)


def _is_plain(s: Sentence, start: int, end: int) -> bool:
    return end - start <= 8 and all(s.is_word(index) and s.word(index) not in _ANCHORED for index in range(start, end))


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
    return (
        clause.end - clause.verb > (s.word(clause.verb) in lex.AUXILIARIES)
        and _is_plain(s, clause.predicate, clause.end)
        and not clauses.has_verb(s, clause.verb + 2, clause.end)
        and not any(index in s.aspects for index in range(clause.predicate, clause.end))
    )
