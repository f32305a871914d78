"""Sentences of dev and test that are too close to a sentence of an earlier split to measure a model fairly.

Each search goes through an index, so its time grows with the number of words and not with that of pairs.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from itertools import chain, combinations, islice
from typing import NamedTuple

from asqp.data.quads import Example, likeness
from asqp.data.words import MARKS, UNSPACED

_WORD = re.compile(rf"[{UNSPACED}]|(?:[^\W{UNSPACED}]+|[{MARKS}])+")
_SENTENCE_END = re.compile(r"[.!?]\s|[\n\u3002\uff01\uff1f]")
#: The words that two sentences share at least, if they differ in one: with the same quads, and with any.
_SHARED_WORDS, _SHARED_WORDS_ALONE = 3, 7
#: A rewording has the same quads and this share of the shorter sentence's words, of which it takes so many.
_KEPT_SHARE, _KEPT_WORDS = 0.75, 4
#: How many sentences are tried as the source of a rewording.
_CANDIDATES = 20
#: A value that more sentences share is a status or a rating, and names no review.
_REVIEW_SIZE = 100


class Leak(NamedTuple):
    #: `rewrite`, `review`, `review_number`, `near_duplicate` or `rewording`.
    kind: str
    split: str
    example: Example
    #: The earlier split, and the sentence there.
    other_split: str
    other: Example


class _Sentence:
    __slots__ = ("example", "labels", "likeness", "words")

    def __init__(self, example: Example) -> None:
        self.example, self.likeness = example, likeness(example.text)
        self.words = tuple(_WORD.findall(example.text.casefold()))
        quads = {f"{quad.aspect}|{quad.category}|{quad.opinion}|{quad.polarity}" for quad in example.quads}
        self.labels = "||".join(sorted({"".join(quad.casefold().split()) for quad in quads}))


Pairs = Iterator[tuple[_Sentence, _Sentence]]


def leaks(splits: Mapping[str, Sequence[Example]]) -> list[Leak]:
    """One for each leaked sentence, of the surest kind. A sentence that an earlier split has as it is is left out."""
    sentences = {name: list(map(_Sentence, examples)) for name, examples in splits.items()}
    split_of = {sentence: name for name, its in sentences.items() for sentence in its}
    seen, unseen = set[str](), {}
    for name, its in sentences.items():
        unseen[name] = [sentence for sentence in its if sentence.likeness not in seen]
        seen.update(sentence.likeness for sentence in its)
    names, reviews = list(splits), Counter(_review(sentence.example) for sentence in split_of)
    sized = {review for review, size in reviews.items() if review and size <= _REVIEW_SIZE}

    def across(search: Callable[[list[_Sentence], list[_Sentence]], Pairs]) -> Pairs:
        for n, name in enumerate(names[:-1]):
            yield from search(sentences[name], [sentence for later in names[n + 1 :] for sentence in unseen[later]])

    def by_review(doubtful: bool) -> Pairs:
        for one, other in combinations(names, 2):
            if sized and _numbers_its_own_reviews(splits[other], splits[one]) == doubtful:
                yield from _of_one_review(sentences[one], unseen[other], sized)

    searches = {
        "rewrite": across(_rewrites),
        "review": by_review(doubtful=False),
        "near_duplicate": across(_near_duplicates),
        "rewording": across(_rewordings),
        "review_number": by_review(doubtful=True),
    }
    found: dict[_Sentence, Leak] = {}
    for kind, pairs in searches.items():
        for source, leaked in pairs:
            found.setdefault(leaked, Leak(kind, split_of[leaked], leaked.example, split_of[source], source.example))
    return [found[sentence] for sentence in split_of if sentence in found]


def related(examples: Sequence[Example]) -> Iterator[tuple[int, int]]:
    """Pairs of positions that join each sentence with its rewrites, its near-duplicates and its rewordings."""
    sentences = list(map(_Sentence, examples))
    yield from sharing(map(_family, sentences))
    yield from sharing(map(_neighbourhood, sentences))
    position = {sentence: n for n, sentence in enumerate(sentences)}
    ordered = sorted(sentences, key=lambda sentence: sentence.likeness)  # so that the file's order does not count
    yield from ((position[one], position[other]) for one, other in _rewordings(ordered, ordered))


def resembling(texts: Iterable[str], others: Iterable[str]) -> set[str]:
    """The texts that are one of `others`, or differ from one in punctuation or a word. No label is looked at.

    Either side may be whole reviews, so each of their sentences is compared too.
    """

    def keys(text: str) -> Iterator[Hashable]:
        whole, *parts = (_Sentence(Example(part)) for part in (text, *_SENTENCE_END.split(text)))
        yield whole.likeness
        for sentence in (whole, *(part for part in parts if len(part.words) > 1)):
            sentence.labels = "any"  # as for sentences with the same quads, since these may well have them
            yield from _neighbourhood(sentence)

    taken = set(chain.from_iterable(map(keys, others)))
    return {text for text in texts if not taken.isdisjoint(keys(text))}


def sharing(keys: Iterable[Iterable[Hashable]]) -> Iterator[tuple[int, int]]:
    """Given each sentence's keys: the position of each that shares one, with that of the first that has it."""
    first: dict[Hashable, int] = {}
    for n, its in enumerate(keys):
        yield from ((other, n) for other in {first.setdefault(key, n) for key in its} - {n})


def _review(example: Example) -> str | None:
    return example.origin and example.origin.review


def _numbers_its_own_reviews(later: Sequence[Example], earlier: Sequence[Example]) -> bool:
    """Whether the splits are two files that each count their reviews from the start, so that ids may meet by chance."""
    files = {e.origin.place.rpartition(":")[0] for split in (later, earlier) for e in split[:1] if e.origin}
    ids = [set(filter(None, map(_review, split))) for split in (later, earlier)]
    return len(files) == 2 and all(
        its in (set(map(str, range(first, first + len(its)))) for first in (0, 1)) for its in ids
    )


def _of_one_review(earlier: list[_Sentence], later: list[_Sentence], reviews: set[str]) -> Pairs:
    first = {_review(sentence.example): sentence for sentence in reversed(earlier)}
    for sentence in later:
        if (review := _review(sentence.example)) in reviews and review in first:
            yield first[review], sentence


def _rewrites(earlier: list[_Sentence], later: list[_Sentence]) -> Pairs:
    """A rewrite with its source, or with another rewrite of it."""
    first = {key: sentence for sentence in reversed(earlier) for key in _family(sentence)}
    return ((first[key], sentence) for sentence in later for key in _family(sentence) if key in first)


def _family(sentence: _Sentence) -> Iterator[str]:
    yield sentence.likeness
    if (origin := sentence.example.origin) and origin.source:
        yield likeness(origin.source)


def _near_duplicates(earlier: list[_Sentence], later: list[_Sentence]) -> Pairs:
    waiting, first = set(chain.from_iterable(map(_neighbourhood, later))), dict[Hashable, int]()
    for n, source in enumerate(earlier):
        if met := waiting & _neighbourhood(source):
            waiting -= met
            first.update(dict.fromkeys(met, n))
    for sentence in later:
        if met := first.keys() & _neighbourhood(sentence):
            yield earlier[min(first[key] for key in met)], sentence


def _neighbourhood(sentence: _Sentence) -> set[Hashable]:
    """Two sentences share a key if they differ in punctuation alone, or in one word more, less or changed.

    The sum of the words' hashes stands for the sentence, so leaving a word out is one subtraction.
    """
    if not (words := sentence.words):
        return set()
    hashes = list(map(hash, words))
    keys: set[Hashable] = {"".join(words)}
    total = sum(hashes)
    for base, least in ((total, _SHARED_WORDS_ALONE), (total + hash(sentence.labels), _SHARED_WORDS)):
        if len(words) >= least:
            keys.add(base)
        if len(words) > least:
            keys.update(map(base.__sub__, hashes))
        if not sentence.labels:
            break
    return keys


def _rewordings(earlier: list[_Sentence], later: list[_Sentence]) -> Pairs:
    """Finds rewrites whose file no longer names their source. Candidates come from a sentence's rarest words."""
    index: dict[str, dict[str, list[_Sentence]]] = {s.labels: defaultdict(list) for s in later if s.labels}
    for source in earlier:
        if (by_word := index.get(source.labels)) is not None:
            for word in set(source.words):
                by_word[word].append(source)
    for sentence in later:
        if by_word := index.get(sentence.labels):
            words = dict.fromkeys(sentence.words)
            holders = sorted(filter(None, map(by_word.get, words)), key=len)
            for source in dict.fromkeys(islice(chain(*holders), _CANDIDATES)):
                its = set(source.words)
                if len(its.intersection(words)) >= max(_KEPT_WORDS, _KEPT_SHARE * min(len(its), len(words))):
                    yield source, sentence
