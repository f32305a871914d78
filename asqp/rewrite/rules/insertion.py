"""Adds words to a sentence without reordering it: an aside inside a clause, or a frame around the whole."""

from collections.abc import Iterator, Sequence

from asqp.rewrite.rules import lexicon as lex
from asqp.rewrite.rules.clauses import Clause
from asqp.rewrite.rules.edits import Edit, Move
from asqp.rewrite.rules.sentence import Sentence


def inserting(move: Move, s: Sentence, clause: Clause, gap: int, aside: str) -> Edit:
    """The edit that puts the aside between commas, before the token at `gap`."""
    return Edit(move, s, gap, gap, s.splice(gap, gap, s.fill(f", {aside} ,")), clause)


def with_aside(s: Sentence, clause: Clause, asides: Sequence[str]) -> Iterator[Edit]:
    """The sentence with each aside after the clause's subject, or after the verb if that is a pronoun."""
    verb = s.word(clause.verb)
    if clause.predicate > clause.start and s.word(clause.predicate - 1) not in (
        lex.SUBJECT_PRONOUNS | lex.STANDALONE_SUBJECTS
    ):
        gap = clause.predicate
    elif verb in lex.COPULAS | lex.MODALS and not verb.endswith(("nt", "n't", "not")):
        gap = clause.verb + 1
    else:
        return
    if s.is_word(gap) and (gap == clause.predicate or s.word(gap) != "not"):
        for aside in s.rotate(asides, "aside"):
            # An aside that echoes the verb stutters: "they should , I should add , ...".
            if not {verb, s.word(gap)} & (set(aside.split()) - lex.COPULAS):
                yield inserting("aside", s, clause, gap, aside)


def framed(s: Sentence, frames: Sequence[str], **slots: str) -> Iterator[Edit]:
    """The sentence inside each frame. A conjunction that opens the sentence stays in front."""
    start = s.start
    if s.word(start) in ("and", "but") or (s.word(start) in lex.CONNECTIVES and s.word(start + 1) == ","):
        start += 1 + (s.word(start + 1) == ",")
    if start < s.end and s.word(start) not in (",", ":", ";", "."):
        for frame in s.rotate(frames, "frame"):
            text = s.splice(start, len(s.words), s.fill(frame, sentence=s.moved(start), **slots))
            yield Edit("frame", s, start, len(s.words), text)
