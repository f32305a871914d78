"""Structural hardening: clefts, fronted topics and short asides."""

from collections.abc import Iterator

from asqp.rewrite.rules import clauses, shapes, wordings
from asqp.rewrite.rules.edits import Edit, Editor, replacing
from asqp.rewrite.rules.fragments import completed
from asqp.rewrite.rules.insertion import framed, inserting, with_aside
from asqp.rewrite.rules.sentence import Sentence


def harden(source: Sentence, editor: Editor) -> Iterator[Edit]:
    """Candidates, those that change the structure most coming first."""
    s = completed(source, editor)
    for clause, slots in shapes.aspect_subjects(s):
        for rule in s.rotate(("cleft", "topic", "aside"), "rule"):
            if rule == "aside":
                yield from with_aside(s, clause, wordings.REMARKS)
                continue
            # A topic must open the sentence, and neither "it" nor "they" suits one waiter.
            is_person = clauses.is_person(s, clause.start, clause.predicate)
            is_list = "and" in s.words[clause.start : clause.predicate] and slots["pronoun"] == "it"
            is_cleft = rule == "cleft" or is_person or is_list or clause.start != s.start
            for wording in s.rotate(wordings.SUBJECT_CLEFTS if is_cleft else wordings.SUBJECT_TOPICS):
                yield replacing("cleft" if is_cleft else "topic", s, clause, s.fill(wording, **slots))
    for clause, slots in shapes.aspect_objects(s):
        for wording in s.rotate(wordings.OBJECT_FOCUS):
            is_cleft = "{pronoun}" not in wording
            yield replacing("cleft" if is_cleft else "topic", s, clause, s.fill(wording, **slots))
    for clause in clauses.clauses(s):
        if s.word(clause.start) != "i":
            yield from with_aside(s, clause, wordings.REMARKS)
        elif clause.start == s.start:
            for remark in s.rotate(wordings.REVIEWER_REMARKS):
                yield inserting("stance", s, clause, clause.predicate, remark)
    opens_with_clause = any(clause.start == s.start for clause in clauses.clauses(s))
    yield from framed(s, wordings.CLAUSE_FRAMES if opens_with_clause else wordings.FRAGMENT_FRAMES)
