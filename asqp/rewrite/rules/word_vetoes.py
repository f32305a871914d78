"""When words must not be added, dropped or written out. Each check tells whether its fault is present."""

from collections.abc import Sequence
from itertools import pairwise

from asqp.data.quads import Quad
from asqp.rewrite.rules import clauses, wordings
from asqp.rewrite.rules import lexicon as lex
from asqp.rewrite.rules.clauses import Clause
from asqp.rewrite.rules.edits import Edit
from asqp.rewrite.rules.sentence import Sentence, term_pattern


def has_heading(edit: Edit) -> bool:
    """A heading such as "pros :", a marker such as "b )" or a conjunction must stay in front."""
    s = edit.source
    is_marked = len(s.word(s.start)) == 1 and s.word(s.start + 1) in (")", ".")
    return is_marked or s.word(edit.start) in ("and", "but") or ":" in s.words[s.start : min(s.start + 4, s.end)]


def reports_the_future(edit: Edit) -> bool:
    """What happened today was not told to a colleague days ago."""
    is_recent = bool({"today", "tonight", "yesterday", "tomorrow"}.intersection(edit.source.words))
    return is_recent and any(aside.lower() in edit.text.lower() for aside in wordings.PARENTHESES)


def completes_wrongly(edit: Edit, quads: Sequence[Quad]) -> bool:
    """The fragment is no description of one thing: it has a verb, a name, or a verdict on something else."""
    s, done = edit.source, edit.source.reworded(edit.text)
    if s.word(clauses.skip(s, edit.start, lex.ADVERBS | {"not"})) in ("unable", "able", "capable"):
        return True
    if any(left in lex.COPULAS and right in lex.COPULAS for left, right in pairwise(done.words)):
        return True
    for clause in clauses.clauses(done):
        if (
            done.word(clause.start) not in ("the", "this")
            or done.cut(clause.start, clause.end).lower() in s.text.lower()
        ):
            continue
        subject, predicate = done.cut(clause.start, clause.predicate), done.cut(clause.verb, clause.end)
        is_name = clause.predicate == clause.start + 2 and done.cut(clause.start + 1)[0].isupper()
        is_name &= s.word(edit.start) == done.word(clause.start + 1)
        is_compound = done.word(clause.start + 1) == "quality" and clause.predicate > clause.start + 2
        if is_name or is_compound or _misplaces(subject, predicate, quads):
            return True
    # In "fast , thin , great battery", only the last adjective belongs to the noun.
    words = s.words[edit.start : edit.start + 4]
    return words[1::2] == (",", ",") and lex.is_adjective(words[0])


def drops_meaning(edit: Edit) -> bool:
    """An opening "now" tells the time, and "really" softens a negation or an "only" from afar."""
    s = edit.source
    begin = max((index for index in range(edit.start) if not s.is_word(index) or s.word(index) == "but"), default=0)
    is_softening = any(word in lex.NEGATIONS | {"only"} or word.endswith("n't") for word in s.words[begin : edit.start])
    return is_softening or s.word(edit.start) in ("now", "again")


def expands_wrongly(edit: Edit) -> bool:
    """The contraction stands for "its", "well" or "has", or it opens a question."""
    s, index = edit.source, edit.start
    word, before = s.word(index), s.word(index - 1)
    if word.endswith("n't"):
        opens = not s.is_word(index - 1) or before in ("why", "how", "what", "so", "but")
        return opens and "?" in s.words[index:]
    after = clauses.skip(s, index + 1, lex.ADVERBS | {"not"})
    if word.endswith("'s") and s.word(after) in lex.BARE_PARTICIPLES:
        return True
    if word == "we'll" and s.word(index + 1).partition("'")[0] in lex.SUBJECT_PRONOUNS | lex.DETERMINERS:
        return True
    return _means_its(s, index)


def opens_with_its(edit: Edit, clause: Clause) -> bool:
    """What looks like the clause's subject and verb is a misspelt "its"."""
    return _means_its(edit.source, clause.start)


def _means_its(s: Sentence, index: int) -> bool:
    word, before = s.word(index), s.word(index - 1)
    is_object = clauses.is_contracted_subject(before) or before in lex.COPULAS or before in ("using", "use", "love")
    is_object |= (
        before.endswith("s") and before not in lex.FUNCTION_WORDS | lex.REPORTING_VERBS and index - 1 not in s.aspects
    )
    owns = s.word(index + 1).endswith(("ity", "ness")) or (index + 1 in s.aspects and index + 1 not in s.opinions)
    owns |= s.word(index + 1).endswith("ing") and lex.is_noun(s.word(index + 2))
    end = index + 1
    while s.is_word(end) and s.word(end) not in lex.FUNCTION_WORDS | lex.VERBS_IN_S:
        end += 1
    owns |= (lex.is_noun(s.word(end - 1)) or end - 1 in s.aspects) and s.word(end) in lex.AUXILIARIES | lex.VERBS_IN_S
    return word == "it's" and (is_object or owns)


def _misplaces(subject: str, predicate: str, quads: Sequence[Quad]) -> bool:
    """Whether the predicate opens with opinions of which some are on the subject and some are not."""
    described = predicate.partition(" for ")[0]
    pairs = [(quad.aspect, quad.opinion.lower()) for quad in quads if quad.opinion]
    said = [(aspect, opinion) for aspect, opinion in pairs if term_pattern(opinion).search(described)]
    own = {opinion for aspect, opinion in said if aspect and term_pattern(aspect).search(subject)}
    return bool(own) and any(opinion not in own for _, opinion in said)
