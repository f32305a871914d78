"""The last word on every edit from version 2 on: turn it down, or put its punctuation and capitals right."""

from collections.abc import Callable, Sequence

from asqp.data.quads import Quad
from asqp.rewrite.rules import clause_vetoes, clauses, word_vetoes
from asqp.rewrite.rules import lexicon as lex
from asqp.rewrite.rules.clauses import Clause
from asqp.rewrite.rules.edits import Edit, Move

_REORDERINGS = ("cleft", "topic", "description", "predicate", "object")
_MISPLACED = (
    clause_vetoes.is_doubtful_clause,
    clause_vetoes.is_under_another_clause,
    clause_vetoes.is_cut_off,
    clause_vetoes.lacks_fitting_article,
)
_CLAUSE_VETOES: dict[Move, tuple[Callable[[Edit, Clause], bool], ...]] = {
    "cleft": (*_MISPLACED, clause_vetoes.adds_to_others, clause_vetoes.runs_on),
    "topic": (*_MISPLACED, clause_vetoes.is_poor_topic),
    "description": (*_MISPLACED, clause_vetoes.fronts_a_name),
    "predicate": (*_MISPLACED, clause_vetoes.fronts_a_fact, clause_vetoes.runs_on),
    "object": _MISPLACED,
    "aside": (clause_vetoes.misreads_as_that_is,),
    "stance": (clause_vetoes.takes_no_stance,),
    "split": (clause_vetoes.is_doubtful_clause, word_vetoes.opens_with_its),
    "article": (clause_vetoes.lacks_fitting_article,),
}
_WORD_VETOES: dict[Move, tuple[Callable[[Edit], bool], ...]] = {
    "object": (word_vetoes.reports_the_future,),
    "aside": (word_vetoes.reports_the_future,),
    "frame": (word_vetoes.reports_the_future, word_vetoes.has_heading),
    "filler": (word_vetoes.drops_meaning,),
    "contraction": (word_vetoes.expands_wrongly,),
}
_CONJUNCTIONS = ("and", "but", "so", "yet")


def mend(quads: Sequence[Quad], edit: Edit) -> str | None:
    """The text of the edit, put right, or `None` if the edit would harm the sentence or its quads."""
    if edit.clause and any(veto(edit, edit.clause) for veto in _CLAUSE_VETOES.get(edit.move, ())):
        return None
    if any(veto(edit) for veto in _WORD_VETOES.get(edit.move, ())):
        return None
    if edit.move == "completion" and word_vetoes.completes_wrongly(edit, quads):
        return None
    if edit.move in _REORDERINGS:
        return _closed(edit, _opened(edit))
    return _without_stray_capital(edit) if edit.move == "frame" else edit.text


def _opened(edit: Edit) -> str:
    """Sets a reordered clause off from the one before it."""
    s, link = edit.source, edit.start - 1
    follows_clause = clauses.has_verb(s, 0, link) or s.word(s.start) in lex.IMPERATIVES
    before = s.cut(0, edit.start)
    if not edit.text.startswith(before) or not (s.is_word(link - 1) or s.word(link - 1) == ")"):
        return edit.text
    rest = edit.text.removeprefix(before).strip()
    if s.word(link) in _CONJUNCTIONS and follows_clause and s.word(link - 1) not in _CONJUNCTIONS:
        return s.join((s.cut(0, link), ",", s.cut(link, edit.start), rest))
    if s.word(link) == "," and follows_clause and s.word(link - 1) not in lex.CONNECTIVES:
        return s.join((s.cut(0, link), ";", rest))
    return edit.text


def _closed(edit: Edit, text: str) -> str:
    """Sets it off from the one after it: "cold is what I would call the tea and the buns are" misleads."""
    s, link = edit.source, edit.end
    after = s.cut(link)
    if link >= s.end or not text.endswith(after):
        return text
    if s.word(link) in _CONJUNCTIONS:
        return s.join((text.removesuffix(after).strip(), ",", after))
    if s.word(link) == "," and (s.word(link + 1) == "however" or clauses.subject_and_verb(s, link + 1)):
        return s.join((text.removesuffix(after).strip(), ";", s.cut(link + 1)))
    return text


def _without_stray_capital(edit: Edit) -> str:
    s = edit.source
    rest = s.cut(edit.start)
    is_common = s.word(edit.start) in lex.AUXILIARIES | lex.OPENERS and edit.start not in s.aspects
    if is_common and edit.text.endswith(rest) and not rest[1:2].isupper():
        return edit.text.removesuffix(rest) + rest[0].lower() + rest[1:]
    return edit.text
