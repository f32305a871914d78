"""A sentence's grammar as a list of edges, which a device can follow without the host.

It is the automaton that `Guide` walks: a copy of a word's trie for each place that the word has in a quad. It is not
deterministic, since a term may end or go on with one token, so a decoder keeps a set of active nodes.
"""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from asqp.model.grammar import END, Form, Grammar, Guide, Node, Word, then_order
from asqp.model.static.batch import Indices


class Automaton(NamedTuple):
    #: [3, edges]: the node that each edge leaves, its token, and the node that it reaches.
    edges: Indices
    #: The nodes that are active before the first token.
    start: Indices
    nodes: int


class _Trie(NamedTuple):
    """A word's edges, with its root as node 0."""

    inner: Indices
    #: The edges that end the word. They reach node 0, which stands for the root of the next word.
    exits: Indices
    nodes: int


class _Slots(NamedTuple):
    """The places for words in an output, by number."""

    words: list[Word]
    #: [2, links]: a slot, and one that may follow it.
    links: Indices
    start: list[int]


class Compiler:
    """For the sentences of one batch, which share the tries of their labels."""

    def __init__(self, grammar: Grammar) -> None:
        self._grammar = grammar
        self._slots, self._trie = cache(self._find_slots), cache(_flattened)

    def automaton(self, guide: Guide, orders: Sequence[str]) -> Automaton:
        """Allows what `guide` allows from `guide.start(orders)`."""
        slots = self._slots(tuple(orders))
        tries = [self._trie(guide.roots[word]) for word in slots.words]
        roots = np.cumsum([0, *(trie.nodes for trie in tries)])
        pieces = [trie.inner for trie in tries] + [tries[slot].exits for slot in slots.links[0]]
        shifts = np.concatenate([[roots[:-1], roots[:-1]], roots[slots.links]], axis=1)
        edges = np.concatenate(pieces, axis=1)
        edges[::2] += np.repeat(shifts, [piece.shape[1] for piece in pieces], axis=1)
        return Automaton(edges, roots[slots.start], int(roots[-1]))

    def _find_slots(self, orders: tuple[str, ...]) -> _Slots:
        """A slot is what is left of a quad's form. Only where another quad follows does its order still matter."""
        numbers: dict[tuple[str, Form], int] = {}
        found: list[tuple[str, Form]] = []

        def number(order: str, words: Form) -> int:
            if (slot := ("" if words[-1] == END else order, words)) not in numbers:
                numbers[slot] = len(found)
                found.append(slot)
            return numbers[slot]

        start = [number("", (END,)), *(number(o, form) for o in orders for form in self._grammar.forms(o, True))]
        links = []
        for slot, (order, words) in enumerate(found):  # which grows meanwhile
            if words != (END,):
                order = order if words[1:] else then_order(order)
                following = [words[1:]] if words[1:] else self._grammar.forms(order, False)
                links += [(slot, number(order, form)) for form in following]
        # The end token leads to a slot of its own kind, so that it has an edge.
        links.append((start[0], start[0]))
        return _Slots([words[0] for _, words in found], np.array(links).T, start)


def _flattened(root: Node) -> _Trie:
    numbers, nodes, inner, exits = {root: 0}, [root], [], []
    for source, node in enumerate(nodes):  # which grows meanwhile
        for token, child in node.children.items():
            onward = [child] * bool(child.children) + [then for _, then in child.exits]
            for target in dict.fromkeys(onward):
                if target is None:
                    exits.append((source, token, 0))
                    continue
                if target not in numbers:
                    numbers[target] = len(nodes)
                    nodes.append(target)
                inner.append((source, token, numbers[target]))
    return _Trie(np.array(inner, np.int64).reshape(-1, 3).T, np.array(exits, np.int64).reshape(-1, 3).T, len(nodes))
