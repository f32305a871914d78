"""The token sequences that are well-formed targets for a sentence, and the quads that each stands for.

A target is a row of words. Each is fixed text or an element with the punctuation around it, and has a trie of its
tokens. Tokenizers do not merge across spaces, so a term's trie goes through the sentence word by word.

An order may be a series such as `at-ot-ac-sp+sp-ac-ot-at`. Each quad then takes the next, and the last one repeats.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

from asqp.data.quads import Quad, tidy
from asqp.data.words import MARKS
from asqp.model.codec import Codec

_UNSPACED = r"\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"  # Thai, kana and Chinese characters
#: A term begins and ends between two of these.
_UNIT = re.compile(rf"(?:[^\W{_UNSPACED}][{MARKS}]*)+|.[{MARKS}]*")
#: The most units of a term that begins or ends inside a word. It keeps the tries linear in the sentence.
_MOST_UNITS = 24
_TERMS = ("at", "ot")


class Word(NamedTuple):
    before: str
    #: Empty for fixed text.
    element: str = ""
    after: str = ""


#: The words of one quad. An empty word is the end of the output.
Form = tuple[Word, ...]
END = Word("")


@dataclass(eq=False)
class Node:
    children: dict[int, "Node"] = field(default_factory=dict)
    #: For each text that ends here: what it adds to the value, and the trie of the term's next word if it goes on.
    exits: list[tuple[str, "Node | None"]] = field(default_factory=list)

    def add(self, tokens: Sequence[int], text: str, then: "Node | None" = None) -> None:
        node = self
        for token in tokens:
            node = node.children.setdefault(token, Node())
        if tokens:
            node.exits.append((text, then))


class _Place(NamedTuple):
    order: str
    #: What is left of the quad's form, from the word that `node` is in.
    words: Form
    node: Node


class _Written(NamedTuple):
    quads: tuple[Quad, ...] = ()
    #: Of the quad that is being written: (element, a word of its value).
    parts: tuple[tuple[str, str], ...] = ()


#: Each place that the tokens so far may have led to, with the first reading that led there.
State = dict[_Place, _Written]


class Grammar:
    """For one codec, and all sentences."""

    def __init__(self, codec: Codec) -> None:
        self.codec = codec
        self.forms, self.labels = cache(self._forms), cache(self._labels)

    def _forms(self, order: str, first: bool) -> tuple[Form, Form]:
        """A quad that another follows, and the last quad."""
        template, codec, order = self.codec.template, self.codec, order.partition("+")[0]

        def form(text: str) -> Form:
            words, spaced = [], not first and codec.spaces_after(template.joint.strip())
            for word in text.split():
                words.append(Word(*re.split(r"\{(\w+)\}", " " * spaced + word)))
                spaced = codec.spaces_after(word)
            return tuple(words)

        return form(template.form(order) + template.joint), (*form(template.form(order)), END)

    def _labels(self, word: Word) -> tuple[Node, set[int]]:
        """The trie of a word that does not depend on the sentence, and its tokens."""
        root, used = Node(), set()
        choices = {"": {"": ""}, "ac": {name: name for name in self.codec.categories}}
        for value, text in choices.get(word.element, self.codec.template.polarity_words).items():
            tokens = self.codec.encode("") if word == END else self.codec.piece(word.before + text + word.after)
            root.add(tokens, value)
            used.update(tokens)
        return root, used


class Guide:
    """Leads an output through the grammar, for one sentence."""

    def __init__(self, grammar: Grammar, sentence: str, orders: Iterable[str]) -> None:
        self._grammar, self._words = grammar, tidy(sentence).split()
        #: All that an output in these orders can hold.
        self.tokens: set[int] = set()
        orders = [each for order in orders for each in order.split("+")]
        forms = [form for order in orders for first in (True, False) for form in grammar.forms(order, first)]
        #: The trie of each word that an output in these orders can have.
        self.roots = {word: self._trie(word) for word in {word for form in forms for word in form}}

    def start(self, orders: Sequence[str]) -> State:
        """For an output in any one of `orders`, or an empty one."""
        state = {_Place(orders[0], (END,), self.roots[END]): _Written()}
        for order in orders:
            self._open(state, order, self._grammar.forms(order, True), _Written())
        return state

    @staticmethod
    def allowed(state: State) -> set[int]:
        return {token for place in state for token in place.node.children}

    def advance(self, state: State, token: int) -> State:
        after: State = {}
        for (order, words, node), written in state.items():
            if (child := node.children.get(token)) is None:
                continue
            if child.children:
                after.setdefault(_Place(order, words, child), written)
            for text, then in child.exits:
                more = _Written(written.quads, (*written.parts, (words[0].element, text)))
                if then:
                    after.setdefault(_Place(order, words, then), more)
                elif words[1:] == (END,):
                    self._open(after, order, [words[1:]], _closed(more))
                elif words[1:]:
                    self._open(after, order, [words[1:]], more)
                elif words[0] != END:
                    self._open(after, then_order(order), self._grammar.forms(then_order(order), False), _closed(more))
        return after

    def quads(self, orders: Sequence[str], tokens: Sequence[int]) -> list[Quad]:
        """Of an output that followed this guide. One that was cut off gives the quads before its last."""
        state = self.start(orders)
        for token in tokens:
            if not (after := self.advance(state, token)):
                return list(next(written for place, written in state.items() if place.words == (END,)).quads)
            state = after
        return list(min(state.values(), key=lambda written: len(written.quads)).quads)

    def _open(self, state: State, order: str, forms: Iterable[Form], written: _Written) -> None:
        for form in forms:
            state.setdefault(_Place(order, form, self.roots[form[0]]), written)

    def _trie(self, word: Word) -> Node:
        if word.element not in _TERMS:
            root, tokens = self._grammar.labels(word)
            self.tokens |= tokens
            return root
        codec, root = self._grammar.codec, Node()
        (end,) = codec.encode("")

        def add(node: Node, written: str, text: str, then: Node | None = None) -> None:
            if end not in (tokens := codec.word_tokens(written)):  # a sentence may spell out the end token
                node.add(tokens, text, then)
                self.tokens.update(tokens)

        implicit = codec.template.values(Quad(None, "", None, "neutral"))[word.element]
        add(root, word.before + implicit + word.after, "")  # first, so that it wins over the sentence's own "it"
        later: Node | None = None
        for text in reversed(self._words):
            cuts, here = [0, *(unit.end() for unit in _UNIT.finditer(text))], Node()
            for n, start in enumerate(cuts[:-1]):
                for stop in dict.fromkeys([*cuts[n + 1 : n + 1 + _MOST_UNITS], *cuts[-1:] * (n == 0)]):
                    part = text[start:stop]
                    for node, before in [(root, word.before), (here, " ")][: 1 if start else 2]:
                        add(node, before + part + word.after, part)
                        if later and stop == len(text):
                            add(node, before + part, part, later)
            later = here if here.children else None
        return root


def then_order(order: str) -> str:
    """The order of the quads after the first."""
    return order.partition("+")[2] or order


def _closed(written: _Written) -> _Written:
    at, ac, ot, sp = (" ".join(text for of, text in written.parts if of == name) for name in ("at", "ac", "ot", "sp"))
    return _Written((*written.quads, Quad(at or None, ac, ot or None, sp)))
