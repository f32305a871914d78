"""What the rules propose: a new text, with enough about how it came to be for `mends` to judge it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from asqp.rewrite.rules.clauses import Clause
from asqp.rewrite.rules.sentence import Sentence

Move = Literal[
    "cleft",  # it is the tea that is cold
    "topic",  # as for the tea , it is cold
    "description",  # cold is what I would call the tea
    "predicate",  # what is cold is the tea
    "object",  # the tea is something I like
    "aside",  # the tea , mind you , is cold
    "stance",  # I , for one , like the tea
    "frame",  # the fact is that the tea is cold
    "completion",  # "cold tea" becomes a clause
    "split",  # a clause becomes a sentence
    "article",  # a subject gets its article
    "filler",  # a filler goes
    "contraction",  # a contraction is written out
]


@dataclass(frozen=True)
class Edit:
    """`text` is the whole of `source` after the move, which applies to the tokens `start:end`."""

    move: Move
    source: Sentence
    start: int
    end: int
    text: str
    clause: Clause | None = None


#: Gives the text to use for an edit, or `None` to turn the edit down.
Editor = Callable[[Edit], str | None]


def replacing(move: Move, s: Sentence, clause: Clause, text: str) -> Edit:
    """The edit that puts the text in the place of the clause."""
    return Edit(move, s, clause.start, clause.end, s.splice(clause.start, clause.end, text), clause)
