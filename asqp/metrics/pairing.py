"""Which predicted sentence belongs to which gold one."""

import re
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Sequence

from asqp.data.formats import Record
from asqp.data.quads import likeness, tidy
from asqp.errors import InputError, quoted

Note = Callable[[str], None]
_EVERY_SENTENCE = "Give every sentence a line in both, with an empty list where nothing is predicted."
_REPEATS = "Only one of the files repeats some sentences, as a table cannot. Each is scored once, with all its quads."


def sentences(records: Sequence[Record]) -> Counter[str]:
    """How often each sentence stands in a file, case and spaces aside."""
    return Counter(likeness(record.text) for record in records)


def pair_by_text(gold: list[Record], predicted: list[Record], note: Note) -> list[tuple[Record, Record]]:
    """Sentences are the same if they differ in case and spaces at most, as after another system's tokeniser."""
    if sentences(gold).keys() != sentences(predicted).keys():
        raise InputError(_mismatch(gold, predicted))
    if [likeness(record.text) for record in gold] == [likeness(record.text) for record in predicted]:
        return list(zip(gold, predicted, strict=True))
    if sentences(gold) != sentences(predicted):
        exact = sentences(_merged(gold, tidy)) == sentences(_merged(predicted, tidy))
        gold, predicted = (_merged(records, tidy if exact else likeness) for records in (gold, predicted))
        note(_REPEATS)

    partners: dict[int, int] = {}
    for key in (tidy, likeness):  # "Good" goes to "Good" before it goes to "good"
        taken, waiting = set(partners.values()), defaultdict[str, deque[int]](deque)
        for n, record in enumerate(predicted):
            waiting[key(record.text)].extend([n] * (n not in taken))
        for n, record in enumerate(gold):
            if n not in partners and (queue := waiting[key(record.text)]):
                partners[n] = queue.popleft()
    if any(n != partner for n, partner in partners.items()):
        note("The files have the same sentences in different orders, so they are paired by their text.")
        if unsure := _conflicting(gold) & _conflicting(predicted):
            first = next(record for record in gold if tidy(record.text) in unsure)
            note(
                f"{first.place}: {quoted(first.text)} is repeated with other quads in both files. Its copies are "
                f"paired in the order in which they stand, which may be wrong. Such sentences: {len(unsure):,}."
            )
    return [(record, predicted[partners[n]]) for n, record in enumerate(gold)]


def pair_by_position(gold: list[Record], predicted: list[Record], note: Note) -> list[tuple[Record, Record]]:
    if len(gold) != len(predicted) and len(merged := _merged(gold, tidy)) == len(others := _merged(predicted, tidy)):
        note(_REPEATS)
        gold, predicted = merged, others
    if len(gold) != len(predicted):
        raise InputError(f"{_parting(gold, predicted)} They pair up by position. {_EVERY_SENTENCE}")
    if differing := _differing(gold, predicted):
        advice = "Check the order."
        if sentences(gold).keys() == sentences(predicted).keys():
            advice = "The files have the same sentences in different orders, so leave out --by-position."
        elif _is_shuffled(gold, predicted):
            advice = "The files seem to be in different orders, which makes this score wrong."
        one, other = differing[0]
        note(
            f"{other.place}: {quoted(other.text)} is not {quoted(one.text)} of {one.place}. "
            f"The text of {len(differing)} sentences differs. {advice}"
        )
    return list(zip(gold, predicted, strict=True))


def _merged(records: Sequence[Record], key: Callable[[str], str]) -> list[Record]:
    merged: dict[str, Record] = {}
    for record in records:
        merged.setdefault(key(record.text), record._replace(quads=[])).quads.extend(record.quads)
    return list(merged.values())


def _conflicting(records: Sequence[Record]) -> set[str]:
    """The sentences that stand several times with different quads."""
    versions = Counter(text for text, _ in {(tidy(record.text), frozenset(record.quads)) for record in records})
    return {text for text, times in versions.items() if times > 1}


def _mismatch(gold: list[Record], predicted: list[Record]) -> str:
    """Why files with different sentences cannot be scored. It names --by-position only where that can be right."""
    faults = []
    for records, others, name in ((gold, predicted, "predicted"), (predicted, gold, "gold")):
        known = sentences(others)
        if lone := [record for record in records if likeness(record.text) not in known]:
            faults.append(
                f"{lone[0].place}: {quoted(lone[0].text)} is not in the {name} file. Such sentences: {len(lone):,}."
            )
    if _is_shuffled(gold, predicted):
        remedy = "The orders differ too, so sentences pair up by text alone. Give both files the same sentences."
    elif len(gold) != len(predicted):
        remedy = f"{_parting(gold, predicted)} {_EVERY_SENTENCE}"
    else:
        remedy = (
            "Give both files the same sentences. If they are only written differently, and the files are in one "
            "order, add --by-position."
        )
    return "\n".join([*faults, remedy])


def _is_shuffled(gold: list[Record], predicted: list[Record]) -> bool:
    """Whether the sentences that both files have, punctuation aside, stand in different orders."""
    ours, theirs = (
        dict.fromkeys(re.sub(r"\W", "", likeness(record.text)) for record in records) for records in (gold, predicted)
    )
    return [text for text in ours if text in theirs] != [text for text in theirs if text in ours]


def _differing(gold: list[Record], predicted: list[Record]) -> list[tuple[Record, Record]]:
    pairs = zip(gold, predicted, strict=False)
    return [(one, other) for one, other in pairs if likeness(one.text) != likeness(other.text)]


def _parting(gold: list[Record], predicted: list[Record]) -> str:
    shorter, longer = sorted((gold, predicted), key=len)
    first = differing[0][1] if (differing := _differing(gold, predicted)) else longer[len(shorter)]
    return (
        f"{first.place}: the files part here. "
        f"The predicted file has {len(predicted)} sentences and the gold file has {len(gold)}."
    )
