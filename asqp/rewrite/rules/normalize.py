"""Syntactic normalisation: whole clauses, one to a sentence, without fillers or contractions."""

import re
from collections.abc import Callable, Iterator
from itertools import pairwise

from asqp.rewrite.rules import clauses, wordings
from asqp.rewrite.rules import lexicon as lex
from asqp.rewrite.rules.edits import Edit, Editor
from asqp.rewrite.rules.fragments import completed
from asqp.rewrite.rules.sentence import Sentence

_OPENING_FILLERS = re.compile(
    r"(?:(?:and|also|plus|honestly|basically|actually|anyways?|frankly|seriously|overall|personally"
    r"|furthermore|additionally|all in all|to be honest|by the way|btw|quite frankly|needless to say) (?:, )?"
    r"|(?:oh|well|so|now|yes|ok|okay|again|i mean|of course|in fact|in short|that said) , "
    r"|i (?:must|have to) (?:say|admit) (?:that |, ))"
)
_INNER_FILLERS = frozenset(
    (
        "really",
        "actually",
        "basically",
        "literally",
        "honestly",
        "definitely",
        "absolutely",
        "truly",
        "totally",
    )
)
_CLITICS = {"m": "am", "re": "are", "ve": "have", "ll": "will"}
_IRREGULAR = {
    "can't": "cannot",
    "cant": "cannot",
    "won't": "will not",
    "dont": "do not",
    "didnt": "did not",
    "doesnt": "does not",
    "im": "I am",
    "ive": "I have",
}
_MOST_EDITS = 8


def normalize(source: Sentence, editor: Editor) -> Iterator[str]:
    """The sentence after every step that applies, then after fewer, in case a step harmed a term."""

    def first(edits: Iterator[Edit]) -> str | None:
        return next(filter(None, map(editor, edits)), None)

    steps: tuple[Callable[[Sentence], str | None], ...] = (
        lambda s: first(_drop_opening_filler(s)),
        lambda s: first(_expand_contraction(s)),
        lambda s: first(_split_clauses(s)),
        lambda s: completed(s, editor).text,
        lambda s: first(_drop_inner_filler(s)),
        lambda s: first(_restore_article(s)),
    )
    s, texts = source, []
    for step in steps:
        for _ in range(_MOST_EDITS):
            text = step(s)
            if not text or text == s.text:
                break
            s = s.reworded(text)
            texts.append(_plainly_punctuated(s))
    return reversed(texts)


def _plainly_punctuated(s: Sentence) -> str:
    mark = next((mark for mark in "?!" if mark in s.words[s.end :]), ".")
    return s.join((s.cut(s.start, s.end), mark)) if s.end < len(s.words) else s.cut(s.start)


def _drop_opening_filler(s: Sentence) -> Iterator[Edit]:
    match = _OPENING_FILLERS.match(" ".join(s.words[s.start :]))
    if not match:
        return
    end = s.start + len(match[0].split())
    # Without a comma, "overall" may describe a noun, as in "overall quality is low".
    is_bound = s.word(s.start) == "overall" and s.word(end - 1) != "," and not lex.is_known(s.word(end))
    is_bound |= s.word(end - 1) == "overall" and (lex.is_noun(s.word(end)) or end in s.aspects)
    if is_bound or not s.is_word(end) or any(s.in_term(index) for index in range(end)):
        return
    yield Edit("filler", s, s.start, end, s.opening(s.cut(end)))


def _drop_inner_filler(s: Sentence) -> Iterator[Edit]:
    for index, word in enumerate(s.words):
        before, after = s.word(index - 1), s.word(index + 1)
        is_filler = word in _INNER_FILLERS or (word in ("just", "simply") and lex.is_adjective(after))
        if not is_filler or s.in_term(index) or not (s.is_word(index - 1) and s.is_word(index + 1)):
            continue
        # "Not really good" is milder than "not good".
        nearby = s.words[max(index - 3, 0) : index]
        if any(word in lex.NEGATIONS or word.endswith(("n't", "dont", "didnt", "doesnt")) for word in nearby):
            continue
        if before not in ("a", "an"):
            yield Edit("filler", s, index, index + 1, s.splice(index, index + 1, ""))
        elif after[0] not in "hu" and not after.startswith(("eu", "one")) and after.isalpha():
            text = s.splice(index - 1, index + 1, "an" if after[0] in "aeio" else "a")
            yield Edit("filler", s, index, index + 1, text)


def _expand_contraction(s: Sentence) -> Iterator[Edit]:
    for index, word in enumerate(s.words):
        following = s.word(index + 1)
        # "Isn't it good" cannot become "is not it good".
        is_inverted = word.endswith("t") and following in lex.SUBJECT_PRONOUNS
        if not s.in_term(index) and not is_inverted and (expansion := _expansion(s, index)):
            written = s.cut(index, index + 1)
            text = s.fill(expansion)
            text = s.splice(index, index + 1, s.opening(text) if written[0].isupper() else text)
            yield Edit("contraction", s, index, index + 1, text)


def _expansion(s: Sentence, index: int) -> str | None:
    word = s.word(index)
    if word in _IRREGULAR:
        return _IRREGULAR[word]
    if word.endswith("n't"):
        return f"{word[:-3]} not" if word[:-3] in lex.AUXILIARIES else None
    if not clauses.is_contracted_subject(word):
        return None
    host, _, clitic = word.partition("'")
    host = "I" if host == "i" else host
    following = s.word(clauses.skip(s, index + 1, lex.ADVERBS | {"not"}))
    if clitic in _CLITICS:
        return f"{host} {_CLITICS[clitic]}"
    if clitic == "d":
        return f"{host} would" if following in lex.BASE_VERBS | {"be", "have", "buy", "give", "rather"} else None
    if following in ("been", "got", "had"):
        return f"{host} has"
    # Before a participle, "'s" may be "is" or "has". After a preposition, "it's" is a misspelt "its".
    is_participle = following.endswith(("ed", "en", "one")) or following in lex.PAST_VERBS | {
        "become",
        "come",
    }
    is_misspelt = s.word(index - 1) in lex.PREPOSITIONS - lex.SUBORDINATORS or lex.is_noun(following)
    if clitic != "s" or is_misspelt or following == "own" or (is_participle and following != "one"):
        return None
    return f"{host} is"


def _split_clauses(s: Sentence) -> Iterator[Edit]:
    for left, right in pairwise(clauses.clauses(s)):
        link = [word for word in s.words[left.end : right.start] if word != ","]
        is_main = not any(word in lex.SUBORDINATORS for word in s.words[: left.end])
        if not is_main or s.words[: left.end].count("(") != s.words[: left.end].count(")"):
            continue
        rest = s.cut(right.start)
        if link == ["but"] and "only" not in s.words[: left.end]:
            rest = s.fill(s.rotate(wordings.CONTRAST_OPENERS)[0], clause=rest)
        elif link not in ([], ["and"], [";"], ["-"]):
            continue
        yield Edit("split", s, left.end, right.start, s.join((s.cut(0, left.end), ".", s.opening(rest))), right)


def _restore_article(s: Sentence) -> Iterator[Edit]:
    for clause in clauses.clauses(s):
        if clauses.is_definite_aspect(s, clause.start, clause.predicate):
            subject = clauses.with_article(s, clause.start, clause.predicate)
            if subject != s.moved(clause.start, clause.predicate):
                text = s.splice(clause.start, clause.predicate, subject)
                yield Edit("article", s, clause.start, clause.predicate, text, clause)
