"""The adjectives that a rewrite adds, by TextBlob's tagger and by its and VADER's sentiment lexicons.

Both lexicons miss many words of reviews, such as "soggy" and "pricey". So an adjective counts as bearing sentiment
unless it is known to bear none.
"""

import re
import threading
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import Any, NamedTuple

from asqp.rewrite.checks.tokens import is_word, tokens


def _set(text: str) -> frozenset[str]:
    return frozenset(text.split())


# The tagger calls these adjectives, but they describe nothing.
_QUANTIFIERS = _set("other same own such many much more most less least few fewer several only very")
# Adjectives of order, time, place and identity.
_RELATIONAL = _set(
    """first second third fourth fifth sixth seventh eighth ninth tenth last next final initial former latter
    previous prior earlier later early recent past current usual daily weekly monthly annual whole entire single
    main particular actual various overall nearby adjacent opposite front rear upper lower inner outer indoor outdoor
    local far north south east west"""
)
# Set phrases, whose adjectives describe nothing.
_PHRASES = re.compile(
    r"\b(to be (honest|frank|fair|sure|clear|precise)|needless to say|for what it (' s|is) worth"
    r"|in (short|general|particular)|as far as|(not )?long (after|before)|hard (drive|disk)s?)\b"
)
_LOADING = threading.Lock()
_DETERMINERS = _set("a an the my our your his her its their")
_BEFORE_PREDICATES = _set("is are was were be been so too very quite really rather and yet but")


class _Word(NamedTuple):
    tag: str
    stem: str
    #: Whether the sentiment lexicon has it as an adjective, whatever its commonest use.
    may_describe: bool
    #: `None` if neither lexicon has it.
    bears_sentiment: bool | None


def _sources() -> tuple[Any, Any, Any, dict[str, float]]:
    with _LOADING:  # TextBlob takes a half-read lexicon for a whole one, so a second thread has to wait
        return _load()


@cache
def _load() -> tuple[Any, Any, Any, dict[str, float]]:
    """This takes a second. All the data comes with the packages."""
    from textblob import Word
    from textblob.en import parser, sentiment
    from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

    sentiment.load()
    len(parser.lexicon)  # it fills itself on first use
    return Word, parser, sentiment, SentimentIntensityAnalyzer().lexicon


@lru_cache(maxsize=100_000)
def _look_up(word: str) -> _Word:
    stemmed, parser, sentiment, valences = _sources()
    senses, valence = sentiment.get(word, {}), valences.get(word)
    polarity, subjectivity, _ = senses.get(None, (0, 0, 0))
    bears = abs(valence or 0) >= 0.5 or abs(polarity) >= 0.15 or subjectivity > 0.5
    if re.fullmatch(r"(over|under)\w{3,}ed", word) and word not in ("overheard", "overlooked"):  # "overpriced"
        bears = True
    known = bears or bool(senses) or valence is not None
    return _Word(parser.find_tags([word])[0][1], stemmed(word).stem(), "JJ" in senses, bears if known else None)


def new_adjectives(source: str, text: str, sentiment_only: bool = False) -> Iterator[str]:
    """Another form of one of the source's words is not new."""
    known = {_look_up(part).stem for token in tokens(source) if is_word(token) for part in (token, *token.split("-"))}
    sentence = ["", *_PHRASES.sub(",", " ".join(tokens(text))).split(), ""]
    for before, token, after in zip(sentence, sentence[1:], sentence[2:], strict=False):
        if not token[0].isalpha() or token in _QUANTIFIERS or (sentiment_only and token in _RELATIONAL):
            continue
        word = _look_up(token)
        if all(_look_up(part).stem in known for part in token.split("-")) or word.stem in known:
            continue
        before_noun = before in _DETERMINERS and is_word(after) and _look_up(after).tag.startswith("NN")
        if word.tag.startswith("JJ"):
            is_noun = after == "of" and _look_up(before or ".").tag == "IN"  # "on top of"
            counts = not is_noun and (not sentiment_only or word.bears_sentiment is not False)
        elif word.tag in ("VBN", "VBD", "VBG") and not before_noun:  # "disappointed", but not "served"
            counts = bool(word.bears_sentiment) and abs(_sources()[3].get(token, 2)) >= 1.5
        else:  # "the prompt waiter", "and fast ."
            is_predicate = before in _BEFORE_PREDICATES and not is_word(after)
            describes = word.may_describe or word.tag in ("VBN", "VBD") or (word.tag == "VBG" and word.bears_sentiment)
            counts = bool(describes and (before_noun or is_predicate) and (not sentiment_only or word.bears_sentiment))
        if counts:
            yield token
