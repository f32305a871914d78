"""The three probes of the attack. Each yields candidates, the most restructured first."""

from collections.abc import Iterator

from asqp.rewrite.rules import clauses, shapes, wordings
from asqp.rewrite.rules import lexicon as lex
from asqp.rewrite.rules.edits import Edit, Editor, replacing
from asqp.rewrite.rules.fragments import completed
from asqp.rewrite.rules.insertion import framed, with_aside
from asqp.rewrite.rules.sentence import Sentence


def contrastive(source: Sentence, editor: Editor) -> Iterator[Edit]:
    """A cleft that sets the aspect, or failing that the grounds of the review, against a distractor."""
    s = completed(source, editor)
    unused = [word for word in s.rotate(wordings.DISTRACTORS, "distractor") if word not in s.text.lower()]
    if not unused:
        return
    for found, contrasts in (
        (shapes.aspect_subjects(s), wordings.SUBJECT_CONTRASTS),
        (shapes.aspect_objects(s), wordings.OBJECT_CONTRASTS),
    ):
        for clause, slots in found:
            for wording in s.rotate(contrasts):
                yield replacing("cleft", s, clause, s.fill(wording, distractor=unused[0], **slots))
    yield from framed(source, wordings.SENTENCE_CONTRASTS, distractor=unused[0])


def inversion(source: Sentence, editor: Editor) -> Iterator[Edit]:
    """The predicate before its subject, or the object before its verb. No frame can stand in for that."""
    s = completed(source, editor)
    for clause, slots in shapes.aspect_objects(s, pronouns=("it", "this")):
        for wording in s.rotate(wordings.OBJECTS_FIRST):
            yield replacing("object", s, clause, s.fill(wording, **slots))
    # The opinion of "great food" comes first already, and completing the fragment would only hide that.
    if min(source.opinions, default=0) < min(source.aspects, default=0):
        s = source
    for clause, slots in shapes.descriptions(s):
        # Without a comma, the fronted adjective would join the clause before: "it was hot and tasty is".
        needs_comma = s.word(clause.start - 1) == "and" and s.is_word(clause.start - 2)
        start, link = (clause.start - 1, ", and ") if needs_comma else (clause.start, "")
        for wording in s.rotate(wordings.DESCRIPTIONS_FIRST):
            text = s.splice(start, clause.end, s.fill(link + wording, **slots))
            yield Edit("description", s, clause.start, clause.end, text, clause)
    for clause, slots in shapes.aspect_subjects(s):
        if shapes.is_movable(s, clause) and not clauses.is_person(s, clause.start, clause.predicate):
            number = "plural" if clauses.has_plural_subject(s, clause) else "singular"
            for wording in s.rotate(wordings.PREDICATES_FIRST[number]):
                yield replacing("predicate", s, clause, s.fill(wording, **slots))


def embedding(source: Sentence, editor: Editor) -> Iterator[Edit]:
    """A long parenthesis between aspect and opinion, or failing that as near to them as grammar allows."""
    s = completed(source, editor)
    for clause, _ in shapes.aspect_subjects(s):
        takes_which = s.word(clause.start) in lex.DEFINITE and not clauses.is_person(s, clause.start, clause.predicate)
        yield from with_aside(s, clause, wordings.PARENTHESES + wordings.RELATIVE_CLAUSES * takes_which)
    for clause, slots in shapes.aspect_objects(s):
        for aside in s.rotate(wordings.PARENTHESES):
            aspect = s.fill(f"{{aspect}} , {aside} ,", **slots)
            text = s.fill(wordings.OBJECTS_FIRST[0], **{**slots, "aspect": aspect})
            yield replacing("object", s, clause, text)
    for clause in clauses.clauses(s):
        yield from with_aside(s, clause, wordings.PARENTHESES)
    link = "," if any(clause.start == s.start for clause in clauses.clauses(s)) else ":"
    yield from framed(s, [f"{aside} {link} {{sentence}}" for aside in wordings.PARENTHESES])
