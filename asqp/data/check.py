"""What may be wrong with a dataset."""

from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from itertools import combinations
from pathlib import PurePath
from typing import NamedTuple

from asqp.data.labels import is_null
from asqp.data.leaks import Leak, leaks
from asqp.data.quads import Example, likeness, tidy
from asqp.errors import quoted

#: A dev or test set below this size gives scores that mean little.
FEW_SENTENCES = 25
#: Above these shares, of the terms and of the characters, a fault is serious.
_MISSING, UNREADABLE = 0.02, 0.02

_OWN_SPLIT = "a folder with a train, a dev and a test file, which you give as the dataset"
_TOGETHER = "or keep both on one side, as a sweep of a single file does if it has the key `split` or `folds`"
#: For each kind of leak: what it is, the share of dev or test above which it is serious, and the remedy.
#: Stock phrases give the benchmarks up to 4% of rewordings.
_LEAKS = {
    "rewrite": (
        "that have their source or a rewrite in another split",
        0.0,
        "Take the rewrites out of the data, and set `augment` and `teacher: file:PATH`, which rewrite train alone.",
    ),
    "review": (
        "whose review is also in another split",
        0.0,
        f"For a single file, set `split: {{group_by: COLUMN}}`. Or split the data by review into {_OWN_SPLIT}.",
    ),
    "near_duplicate": (
        "that differ only in punctuation or one word from a sentence of another split",
        0.01,
        f"Remove one of each pair, {_TOGETHER}.",
    ),
    "rewording": (
        "with the quads and most of the words of a sentence in another split, as a rewrite has",
        0.05,
        f"Remove the rewrites, {_TOGETHER}.",
    ),
    "review_number": (
        "whose review number is also in another split",
        1.0,
        "That is no leak if each file counts its own reviews. Otherwise, keep each review in one file.",
    ),
}

Splits = Mapping[str, Sequence[Example]]


class Problem(NamedTuple):
    kind: str
    cases: int
    #: A sweep shows these when it starts.
    serious: bool
    message: str


class PlacedProblem(Problem):
    """One of single sentences. It unpacks to four fields, as any problem does."""

    #: Where each of those sentences first stands.
    places: Sequence[str] = ()


def _at(examples: Iterable[Example], problem: Problem) -> Problem:
    placed = PlacedProblem(*problem)
    placed.places = list(dict.fromkeys(example.origin.place for example in examples if example.origin))
    return placed


def problems(splits: Splits, leaked: Sequence[Leak] | None = None, folds: int = 1) -> list[Problem]:
    """The serious ones first. `splits` are train, dev and test, and `leaked` their `leaks` if those are at hand.

    Under cross-validation they are those of one of so many `folds`.
    """
    everything = [example for examples in splits.values() for example in examples]
    checks = (
        _missing_terms(everything),
        _repeats(everything),
        _overlap(splits),
        _leaks(splits, leaks(splits) if leaked is None else leaked),
        _categories(splits),
        _sizes(splits, folds),
    )
    return sorted((problem for check in checks for problem in check), key=lambda problem: not problem.serious)


def unreadable(backbone: str, share: float, characters: Counter[str]) -> Iterator[Problem]:
    if characters:
        shown = " ".join(character for character, _ in characters.most_common(8))
        remedy = "Use a backbone for the language, such as google/mt5-base." if share > UNREADABLE else ""
        amount = f"{share:.1%}" if share >= 0.001 else "under 0.1%"
        message = f"{backbone}'s tokenizer cannot represent {amount} of the text, such as {quoted(shown)}. {remedy}"
        yield Problem("unreadable", characters.total(), share > UNREADABLE, message.strip())


def cited(example: Example) -> str:
    """The sentence with its file and line. The folder is left out, for warnings reach reports and model cards."""
    return quoted(example.text) + (f" at {quoted(PurePath(example.origin.place).name)}" if example.origin else "")


def _missing_terms(examples: Sequence[Example]) -> Iterator[Problem]:
    terms, missing = 0, []
    for example in examples:
        text = tidy(example.text)
        its = [term for quad in example.quads for term in (quad.aspect, quad.opinion) if term]
        terms += len(its)
        missing += [(term, example) for term in its if term not in text]
    if missing:
        term, text = missing[0][0], tidy(missing[0][1].text)
        problem = Problem(
            "missing_terms",
            len(missing),
            len(missing) > _MISSING * terms,
            f"Terms that are not in their sentence: {len(missing):,} of {terms:,}, such as {quoted(term)} in "
            f"{quoted(text)}. Spell a term as its sentence does, or leave it empty if it is implicit.",
        )
        yield _at((example for _, example in missing), problem)


def _repeats(examples: Sequence[Example]) -> Iterator[Problem]:
    groups = defaultdict(list)
    for example in examples:
        groups[tidy(example.text)].append(example)
    if repeated := [text for text, copies in groups.items() if len(copies) > 1]:
        message = f"Sentences that stand more than once: {len(repeated):,}, such as {quoted(repeated[0])}."
        problem = Problem("repeated_sentences", len(repeated), False, message)
        yield _at((example for text in repeated for example in groups[text]), problem)
    if differing := [text for text in repeated if len({frozenset(example.quads) for example in groups[text]}) > 1]:
        problem = Problem(
            "differing_labels",
            len(differing),
            len(differing) > _MISSING * len(groups),
            f"Sentences that stand more than once with different quads: {len(differing):,}, such as "
            f"{quoted(differing[0])}. Give a sentence all its quads in one place.",
        )
        yield _at((example for text in differing for example in groups[text]), problem)
    if twice := [example for example in examples if len(set(example.quads)) < len(example.quads)]:
        message = f"Sentences with a repeated quad, which scores once: {len(twice):,}, such as {quoted(twice[0].text)}."
        yield _at(twice, Problem("repeated_quads", len(twice), False, message))


def _overlap(splits: Splits) -> Iterator[Problem]:
    keys = {name: [likeness(example.text) for example in examples] for name, examples in splits.items()}
    for one, other in combinations(splits, 2):
        known = set(keys[one])
        if shared := [example.text for example, key in zip(splits[other], keys[other], strict=True) if key in known]:
            yield Problem(
                f"overlap_{one}_{other}",
                len(shared),
                len(shared) > 0.01 * len(keys[other]),
                f"Sentences of {other} that are also in {one}, which flatters the score: {len(shared):,} of "
                f"{len(keys[other]):,}, such as {quoted(shared[0])}. Keep each on one side.",
            )


def _leaks(splits: Splits, leaked: Sequence[Leak]) -> Iterator[Problem]:
    for kind, (what, harmless, remedy) in _LEAKS.items():
        if its := [leak for leak in leaked if leak.kind == kind]:
            counts = Counter(leak.split for leak in its)
            serious = any(count > harmless * len(splits[name]) for name, count in counts.items())
            amounts = " and ".join(f"{count:,} of {len(splits[name]):,} in {name}" for name, count in counts.items())
            yield Problem(
                f"leak_{kind}",
                len(its),
                serious,
                f"Sentences {what}{', which flatters the score' * serious}: {amounts}, such as {cited(its[0].example)} "
                f"and {cited(its[0].other)}. {remedy} `asqp data check --json` lists them all.",
            )


def _categories(splits: Splits) -> Iterator[Problem]:
    counts = {name: Counter(q.category for e in examples for q in e.quads) for name, examples in splits.items()}
    held_out = counts["dev"] + counts["test"]

    def having(names: Container[str]) -> Iterator[Example]:
        return (e for examples in splits.values() for e in examples if any(q.category in names for q in e.quads))

    if unseen := Counter({name: count for name, count in held_out.items() if name not in counts["train"]}):
        problem = Problem(
            "unseen_categories",
            unseen.total(),
            unseen.total() > _MISSING * held_out.total(),
            f"Quads of dev and test whose category is not in train: {unseen.total():,}, such as "
            f"{quoted(unseen.most_common(1)[0][0])}. Label more of these, or merge rare categories.",
        )
        yield _at(having(unseen), problem)
    everywhere = counts["train"] + held_out
    if null := Counter({name: count for name, count in everywhere.items() if is_null(name)}):
        problem = Problem(
            "null_categories",
            null.total(),
            null.total() > _MISSING * everywhere.total(),
            f"Quads whose category stands for none, and is learnt like any other: {null.total():,}, such as "
            f"{quoted(next(iter(null)))}. Give each its category.",
        )
        yield _at(having(null), problem)
    spellings = defaultdict(list)
    for name in sorted(everywhere):
        spellings[likeness(name)].append(name)
    if alike := [names for names in spellings.values() if len(names) > 1]:
        problem = Problem(
            "category_spellings",
            len(alike),
            True,
            f"Categories that differ only in case or spaces: {len(alike):,}, such as {quoted(alike[0][0])} and "
            f"{quoted(alike[0][1])}. Spell each in one way.",
        )
        rarer = {name for names in alike for name in sorted(names, key=everywhere.__getitem__)[:-1]}
        yield _at(having(rarer), problem)


def _sizes(splits: Splits, folds: int) -> Iterator[Problem]:
    if (size := folds * min(len(splits["dev"]), len(splits["test"]))) < FEW_SENTENCES:
        message = f"Dev or test has only {size} sentence{'s' * (size > 1)}, so its score is mostly chance. Label more."
        message += " With `folds: 5`, every sentence is tested." * (folds == 1)
        yield Problem("few_sentences", size, True, message)
