"""Finds the clauses whose subject and verb can be told with confidence, and passes over the rest."""

from collections.abc import Iterator
from dataclasses import dataclass

from asqp.rewrite.rules import lexicon as lex
from asqp.rewrite.rules.sentence import Sentence

_LINKS = frozenset((",", ";", ":", "-", "\u2013", ".", "!", "and", "but", "so", "yet"))
_CONCESSIONS = frozenset(("because", "although", "though", "whereas"))
_INNER_LINKS = frozenset(("of", "and", "in", "on", "at", "for", "with", "from"))
_LONGEST_PHRASE = 9


@dataclass(frozen=True)
class Clause:
    """Token indices. The subject is `start:predicate`, and adverbs may fill `predicate:verb`."""

    start: int
    predicate: int
    verb: int
    end: int


def clauses(s: Sentence) -> Iterator[Clause]:
    """The main clauses, from left to right. A question has none, for its word order differs."""
    if "?" in s.words:
        return
    reached = 0
    for start in range(s.start, s.end):
        if start >= reached and _may_open(s, start) and (found := subject_and_verb(s, start)):
            reached = _clause_end(s, found[1])
            yield Clause(start, *found, reached)


def subject_and_verb(s: Sentence, start: int) -> tuple[int, int] | None:
    """Where the predicate and its verb begin, if a subject begins at `start`."""
    word = s.word(start)
    if is_contracted_subject(word):
        return start, start
    if word in lex.SUBJECT_PRONOUNS or word in lex.STANDALONE_SUBJECTS:
        verb = skip(s, start + 1, lex.ADVERBS)
        is_past = word in lex.SUBJECT_PRONOUNS and s.word(verb).endswith("ed")
        if s.word(verb) in lex.AUXILIARIES or is_past or (s.word(verb) in lex.VERBS and verb not in s.aspects):
            return start + 1, verb
    predicate = noun_phrase_end(s, start)
    verb = skip(s, predicate, lex.ADVERBS)
    if predicate == start or s.word(verb + 1) in lex.COPULAS:
        return None
    if s.word(verb) not in lex.AUXILIARIES and _opens_modifier(s, start, verb):
        return None
    after_noun = predicate - 1 in s.aspects or lex.is_noun(s.word(predicate - 1))
    if s.word(verb) in lex.AUXILIARIES or (after_noun and _is_verb(s, verb, predicate - 1)):
        return predicate, verb
    return None


def is_contracted_subject(word: str) -> bool:
    """Whether the word holds both subject and verb, as "it's" does."""
    host, apostrophe, _ = word.partition("'")
    return bool(apostrophe) and (host in lex.SUBJECT_PRONOUNS or host in lex.STANDALONE_SUBJECTS)


def noun_phrase_end(s: Sentence, start: int) -> int:
    """The end of the noun phrase that begins at `start`, which is `start` if none does."""
    first = s.word(start)
    if not (first in lex.DETERMINERS or start in s.aspects or lex.is_noun(first)):
        return start
    end = start
    for index in range(start, start + _LONGEST_PHRASE):
        word, at_onset = s.word(index), index == start or s.word(index - 1) in _INNER_LINKS
        if (word in lex.DETERMINERS and at_onset) or (word in _INNER_LINKS and index == end > start):
            continue
        is_content = s.is_word(index) and word not in lex.FUNCTION_WORDS and not is_contracted_subject(word)
        if index in s.aspects and word not in lex.AUXILIARIES and word not in lex.SUBJECT_PRONOUNS:
            end = index + 1
        elif word in ("here", "itself") and index == end > start:
            return index + 1
        elif is_content and not _is_verb(s, index, index - 1):
            if index - 1 in s.aspects and not lex.is_noun(word):
                break
            end = index + 1
        else:
            break
    return end


def head(s: Sentence, start: int, end: int) -> int:
    """The index of the noun that a noun phrase is about."""
    stops = (lex.PREPOSITIONS | {"here", "itself"}) - {"up"}
    return next((index - 1 for index in range(start + 1, end) if s.word(index) in stops), end - 1)


def is_definite_aspect(s: Sentence, start: int, end: int) -> bool:
    """Whether the noun phrase names a given aspect, so that it can be put in focus."""
    if start == end or head(s, start, end) not in s.aspects or s.word(start) in ("a", "an"):
        return False
    has_opinion = any(index in s.opinions and index not in s.aspects for index in range(start, end))
    return not has_opinion and s.word(head(s, start, end)) not in lex.FUNCTION_WORDS - {"up"}


def is_person(s: Sentence, start: int, end: int) -> bool:
    """Whether the noun phrase names people."""
    return any(word in lex.PEOPLE or word[:-1] in lex.PEOPLE for word in s.words[start:end])


def is_plural(s: Sentence, start: int, end: int) -> bool:
    """Whether the noun phrase takes "are", going by its form."""
    noun = head(s, start, end)
    return "and" in s.words[start:noun] or lex.is_plural(s.word(noun))


def has_plural_subject(s: Sentence, clause: Clause) -> bool:
    """Whether the subject takes "are", going by its verb where that tells."""
    verb = s.word(clause.verb)
    if verb in lex.SINGULAR_VERBS or verb in lex.VERBS_IN_S:
        return False
    return verb in lex.PLURAL_VERBS or is_plural(s, clause.start, clause.predicate)


def with_article(s: Sentence, start: int, end: int) -> str:
    """The noun phrase, with the article that reviewers drop before common nouns."""
    words = s.words[start : head(s, start, end) + 1]
    is_generic = words[-1].endswith("s") and words[-1][:-1] in lex.COUNT_NOUNS
    is_determined = words[0] in lex.FUNCTION_WORDS or any("'" in word or word.isdigit() for word in words)
    is_name = any(s.cut(index)[0].isupper() for index in range(start + 1, start + len(words)))
    is_action = words[0].endswith("ing") and not lex.is_noun(words[0])
    if lex.is_noun(words[-1]) and not (is_generic or is_determined or is_name or is_action):
        return f"the {s.moved(start, end)}"
    return s.moved(start, end)


def skip(s: Sentence, index: int, words: frozenset[str]) -> int:
    """The first index from `index` on whose word is not among `words`."""
    while s.word(index) in words:
        index += 1
    return index


def has_verb(s: Sentence, start: int, end: int) -> bool:
    """Whether a run of tokens holds something that looks like a finite verb."""
    return any(
        word in lex.AUXILIARIES or is_contracted_subject(word) or (word in lex.VERBS and index not in s.aspects)
        for index, word in enumerate(s.words[start:end], start)
    )


def _is_verb(s: Sentence, index: int, before: int) -> bool:
    word = s.word(index)
    if index in s.aspects or s.word(before) in lex.DETERMINERS or lex.is_adjective(s.word(before)):
        return False
    is_present = word in lex.VERBS_IN_S or (word in lex.BASE_VERBS and word != "like" and lex.is_plural(s.word(before)))
    return is_present or word in lex.PAST_VERBS


def _opens_modifier(s: Sentence, start: int, verb: int) -> bool:
    if s.word(verb) in lex.PARTICIPLES and not is_person(s, start, verb):
        return True
    for word in s.words[verb + 1 :]:
        if word in _LINKS or word in lex.SUBORDINATORS or word in lex.SUBJECT_PRONOUNS:
            break
        if word in lex.COPULAS:
            return True
    return False


def _may_open(s: Sentence, start: int) -> bool:
    if all(word in lex.CONNECTIVES or word == "," for word in s.words[s.start : start]):
        return True
    stop = start
    while s.word(stop - 1) in _LINKS or s.word(stop - 1) == "however":
        stop -= 1
    links = set(s.words[stop:start])
    if not links or s.in_term(start - 1) or s.words[:start].count("(") > s.words[:start].count(")"):
        return False
    if links & {"but", ";", "!", "however"}:
        return True
    # A comma or "and" may also join the members of a subject, so what precedes it must stand by itself.
    begin = stop
    while begin > 0 and s.word(begin - 1) not in _LINKS:
        begin -= 1
    before = s.words[begin:stop]
    if links == {","} and s.word(begin) in lex.PREPOSITIONS | lex.SUBORDINATORS | lex.CONNECTIVES:
        return begin == s.start
    is_complement = any(word in lex.REPORTING_VERBS or word in lex.SUBORDINATORS for word in before)
    return has_verb(s, begin, stop) and not is_complement


def _clause_end(s: Sentence, verb: int) -> int:
    for index in range(verb + 1, s.end):
        if s.word(index) in _LINKS | _CONCESSIONS and not s.in_term(index):
            after = skip(s, index, _LINKS | _CONCESSIONS | {"however"})
            if s.word(index) in (";", "!") or subject_and_verb(s, after):
                return index
    return s.end
