"""Dividing sentences by the keys `split` and `folds`, which keep related ones on one side."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from asqp.data.leaks import related, sharing
from asqp.data.quads import Example, likeness
from asqp.digests import digest
from asqp.errors import InputError

#: The positions of sentences that stay together.
Group = list[int]
#: Train, dev and test.
Parts = list[list[Example]]


def by_shares(examples: Sequence[Example], shares: Sequence[float], by_review: bool) -> Parts:
    """Each part keeps the file's order. Neither that order nor the process has a bearing on who goes where."""
    dealt = _dealt(_groups(examples, by_review, len(shares)), shares)
    return [_sentences(examples, groups) for groups in dealt]


def by_folds(examples: Sequence[Example], count: int, dev_share: float, by_review: bool) -> list[Parts]:
    """Each sentence is in one fold's test set. A fold's dev set comes from the next fold's test set."""
    dealt, folds = _dealt(_groups(examples, by_review, max(count, 2 * count // (count - 1))), [1] * count), []
    for n, test in enumerate(dealt):
        others = [group for groups in (*dealt[n + 1 :], *dealt[:n]) for group in reversed(groups)]
        dev, train, room = list[Group](), list[Group](), dev_share * len(examples)
        for group in others[:-1]:
            if not dev or len(group) / 2 <= room:
                dev.append(group)
                room -= len(group)
            else:
                train.append(group)
        folds.append([_sentences(examples, groups) for groups in ([*train, others[-1]], dev, test)])
    return folds


def _groups(examples: Sequence[Example], by_review: bool, least: int) -> list[Group]:
    """The largest first.

    Text that is written from a template can be one chain of near-duplicates. A chain of over half of the sentences is
    not kept together, and the check for leaks then warns of it.
    """
    same = list(sharing([likeness(example.text)] for example in examples))
    if by_review:
        same += sharing(filter(None, [example.origin and example.origin.review]) for example in examples)
    near = list(related(examples))
    if 2 * len(largest := max(groups := _components(len(examples), same + near), key=len)) > len(examples):
        chain = set(largest)
        groups = _components(len(examples), same + [pair for pair in near if pair[0] not in chain])
    if len(groups) < least:
        raise InputError(
            f"the {len(examples):,} sentences are only {len(groups)} groups of related ones, and {least} are needed. "
            f"Add sentences{', use fewer folds' * (least > 3)}{', or give group_by another column' * by_review}."
        )
    return sorted(groups, key=lambda group: (-len(group), min(digest(likeness(examples[n].text)) for n in group)))


def _components(size: int, pairs: Sequence[tuple[int, int]]) -> list[Group]:
    ends = np.array(pairs, dtype=np.int64).reshape(-1, 2).T
    links, groups = coo_array((np.ones(len(pairs), bool), tuple(ends)), shape=(size, size)), defaultdict(list)
    for n, component in enumerate(connected_components(links, directed=False)[1].tolist()):
        groups[component].append(n)
    return list(groups.values())


def _dealt(groups: Sequence[Group], shares: Sequence[float]) -> list[list[Group]]:
    """Each group goes to the part that is furthest below its share, and no part stays empty."""
    parts, sizes = [list[Group]() for _ in shares], [0] * len(shares)
    for n, group in enumerate(groups):
        empty = [part for part, size in enumerate(sizes) if not size]
        open_parts = empty if len(empty) == len(groups) - n else range(len(shares))
        part = min(open_parts, key=lambda part: (sizes[part] + len(group) / 2) / shares[part])
        parts[part].append(group)
        sizes[part] += len(group)
    return parts


def _sentences(examples: Sequence[Example], groups: Iterable[Group]) -> list[Example]:
    return [examples[n] for n in sorted(n for group in groups for n in group)]
