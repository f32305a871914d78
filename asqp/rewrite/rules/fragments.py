"""Turns fragments into clauses with a subject and a verb."""

from itertools import pairwise

from asqp.rewrite.rules import clauses, wordings
from asqp.rewrite.rules import lexicon as lex
from asqp.rewrite.rules.edits import Edit, Editor
from asqp.rewrite.rules.sentence import Sentence
from asqp.rewrite.rules.shapes import adjectives_end

_SEPARATORS = frozenset((",", "and", "but"))


def completed(s: Sentence, editor: Editor) -> Sentence:
    """The sentence as a plain clause, or as it is if no rule knows its shape."""
    if "?" in s.words:
        return s
    start = s.start
    while s.word(start) in lex.CONNECTIVES - {"so", "well", "first", "second"} or s.word(start) == ",":
        start += 1
    text = _descriptions(s, start) or _classified(s, start) or _subjectless(s, start)
    text = text and editor(Edit("completion", s, start, s.end, s.splice(start, s.end, text)))
    return s.reworded(text) if text else s


def _descriptions(s: Sentence, start: int) -> str | None:
    """Turns "great food , rude staff" into "the food is great and the staff is rude"."""
    pieces: list[str] = []
    while found := _description(s, start):
        text, end = found
        start = clauses.skip(s, end, _SEPARATORS)
        if end == s.end:
            if pieces and pieces[-1] == ",":
                pieces[-1] = "and"
            return s.join((*pieces, text))
        if start == end:
            break
        pieces += [text, s.cut(end, start)]
        if clauses.subject_and_verb(s, start) and s.word(start) in lex.SUBJECT_PRONOUNS | {"the"}:
            pieces[-1] = ", and" if pieces[-1] == "," else pieces[-1]
            return s.join((*pieces, s.cut(start, s.end)))
    return None


def _description(s: Sentence, start: int, determiner: str = "the") -> tuple[str, int] | None:
    first = start + (s.word(start) in ("a", "an", "the"))
    noun = adjectives_end(s, first)
    if noun > first and s.word(start) != "the":
        end = noun_end = _nouns_end(s, noun)
        quality = s.moved(first, noun)
        if noun - 2 > first and s.word(noun - 2) == "," and not s.in_term(noun - 2):
            quality = s.join((s.moved(first, noun - 2), "and", s.cut(noun - 1, noun)))
        if not _can_follow_copula(s, first, noun):
            return None
        # "Good" in "good looking screen" and "hard" in "hard drive" describe no noun.
        if noun - 1 not in s.opinions or (s.word(noun).endswith("ing") and not lex.is_noun(s.word(noun))):
            return None
    else:
        noun, noun_end = first, _nouns_end(s, first)
        end = adjectives_end(s, noun_end)
        quality = s.cut(noun_end, end)
        if end - 1 not in s.opinions or end == noun_end:
            return None
    if noun_end == noun or lex.VERBS_IN_S.intersection(s.words[noun:noun_end]):
        return None
    if s.word(end) == "for" and s.end - end <= 6 and not clauses.has_verb(s, end, s.end):
        quality, end = s.join((quality, s.cut(end, s.end))), s.end
    be = "are" if clauses.is_plural(s, noun, noun_end) else "is"
    slots = {"determiner": determiner, "aspect": s.moved(noun, noun_end), "be": be, "quality": quality}
    return s.fill(wordings.DESCRIPTION, **slots), end


def _can_follow_copula(s: Sentence, start: int, noun: int) -> bool:
    words = s.words[start:noun]
    is_stacked = any(lex.is_adjective(left) and lex.is_adjective(right) for left, right in pairwise(words))
    # In "fast , thin and great battery", only the last adjective belongs to the noun.
    is_mixed_list = "," in words and "and" in words
    return not (is_stacked or is_mixed_list or s.word(noun) == "weight")


def _nouns_end(s: Sentence, start: int) -> int:
    end = start
    while s.is_word(end) and end not in s.opinions and (end in s.aspects or lex.is_noun(s.word(end))):
        end += 1
    if end > start and s.word(end) == "and" and end + 2 == s.end and _nouns_end(s, end + 1) == s.end:
        return s.end
    return start if s.word(start) in lex.FUNCTION_WORDS or s.word(end - 1) in ("time", "buy") else end


def _classified(s: Sentence, start: int) -> str | None:
    """Turns "this is a great laptop" into "this laptop is great"."""
    if s.words[start : start + 2] != ("this", "is") or s.word(start + 2) not in ("a", "an"):
        return None
    found = _description(s, start + 2, "this")
    return found[0] if found and found[1] == s.end and " are " not in found[0] else None


def _subjectless(s: Sentence, start: int) -> str | None:
    """Turns "works well" into "it works well", and "very pleased" into "I am very pleased"."""
    index = clauses.skip(s, start, lex.ADVERBS | {"not"})
    word, following = s.word(index), s.word(index + 1)
    if index in s.aspects or following in lex.COPULAS or following in (":", "-"):
        return None
    if word in lex.FEELINGS and (index + 1 >= s.end or following in lex.FUNCTION_WORDS):
        subject = "feeling"
    elif _is_quality(s, start, index):
        subject = "quality"
    elif "not" in s.words[start:index]:
        return None
    elif _is_done_by_reviewer(s, index):
        subject = "reviewer"
    elif word in ("works", "runs", "looks", "feels", "boots", "seems", "worked", "arrived", "lasts"):
        if following in ("and", "like", ",") or any(word in lex.COPULAS for word in s.words[index:]):
            return None
        subject = "thing"
    else:
        return None
    return s.fill(wordings.SUBJECTS[subject], rest=s.moved(start, s.end))


def _is_quality(s: Sentence, start: int, index: int) -> bool:
    word, end = s.word(index), adjectives_end(s, index)
    if clauses.has_verb(s, start, s.end) and s.words[end : end + 2] != ("to", "use"):
        return False
    if word in ("worth", "recommended"):
        return word == "worth" or index + 1 == s.end or s.word(index + 1) in ("to", "for")
    is_of_people = any(word in ("rude", "friendly", "attentive", "polite", "kind") for word in s.words)
    return end > index and not is_of_people and (end == s.end or s.word(end) in ("for", "to"))


def _is_done_by_reviewer(s: Sentence, index: int) -> bool:
    word, following = s.word(index), s.word(index + 1)
    if word in ("will", "would", "won't", "wouldn't", "can't", "couldn't"):
        verb = s.word(clauses.skip(s, index + 1, lex.ADVERBS | {"not"}))
        return verb in ("recommend", "buy", "return", "wait") or (
            verb in ("go", "be", "come") and "back" in s.words[index : index + 5]
        )
    verbs = (
        "love",
        "loved",
        "liked",
        "enjoyed",
        "hate",
        "recommend",
        "bought",
        "purchased",
        "ordered",
        "tried",
    )
    return word in verbs and (following in lex.DETERMINERS or following == "it" or index + 1 in s.aspects)
