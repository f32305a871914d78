"""When a clause must not be rearranged or interrupted. Each check tells whether its fault is present."""

from asqp.rewrite.rules import clauses
from asqp.rewrite.rules import lexicon as lex
from asqp.rewrite.rules.clauses import Clause
from asqp.rewrite.rules.edits import Edit
from asqp.rewrite.rules.sentence import Sentence

_JOINTS = frozenset((",", "and", "but"))
_ARTICLES = lex.DETERMINERS - lex.STANDALONE_SUBJECTS
_LONGEST_CLEFT_PREDICATE = 16


def is_doubtful_clause(edit: Edit, clause: Clause) -> bool:
    """The clause may belong to the words before it, as a complement or as the rest of a subject."""
    s, link = edit.source, clause.start - 1
    if s.word(link) not in (",", "and"):
        return False
    stop = link - (s.word(link - 1) == ",")
    if s.word(stop - 1) in lex.COPULAS | lex.PREFACES:
        return True
    if not clauses.has_verb(s, s.start, stop):
        return False
    begin = max((index + 1 for index in range(stop) if s.word(index) in _JOINTS), default=s.start)
    # "The look of the case and the feel of the keys are": a word after an article is no verb.
    has_verb = any(
        clauses.has_verb(s, index, index + 1)
        and (s.word(index) in lex.AUXILIARIES or s.word(index - 1) not in _ARTICLES)
        for index in range(begin, stop)
    )
    is_list = s.word(link) == "and" and stop == link and "and" in s.words[clause.start : clause.predicate]
    return not has_verb or is_list or bool(lex.REPORTING_VERBS.intersection(s.words[begin:stop]))


def is_under_another_clause(edit: Edit, clause: Clause) -> bool:
    """A condition, a report or "not only" reaches into the clause, and would not reach into its new shape."""
    s = edit.source
    follows_main = any(main.start < clause.start for main in clauses.clauses(s)) or s.word(s.start) in lex.IMPERATIVES
    if s.word(clause.start - 1) == "," and clauses.has_verb(s, 0, clause.start) and not follows_main:
        return True
    return any(
        word in lex.SUBORDINATORS | lex.REPORTING_VERBS or word in ("appears", "only")
        for word in s.words[: clause.start]
    )


def is_cut_off(edit: Edit, clause: Clause) -> bool:
    """The clause seems to end inside brackets, or at its auxiliary."""
    words = edit.source.words[clause.start : clause.end]
    return words.count("(") != words.count(")") or words[-1] in lex.AUXILIARIES


def adds_to_others(edit: Edit, clause: Clause) -> bool:
    """A cleft says "this and no other", which "also" and its like deny."""
    s = edit.source
    opening = s.words[max(clause.start - 2, 0) : clause.start]
    words = s.words[clause.start : clause.end]
    is_final = any(
        (s.word(index) == "as" and s.word(index + 1) in ("well", "is", "are", "does", "do"))
        or (s.word(index) in ("too", "either") and _closes(s, index))
        for index in range(clause.verb, clause.end)
    )
    return is_final or "also" in words or bool({"also", "plus", "additionally", "furthermore"}.intersection(opening))


def runs_on(edit: Edit, clause: Clause) -> bool:
    """The predicate hides a second clause, which a cleft would swallow."""
    s = edit.source
    for index in range(clause.verb + 1, clause.end):
        word, before = s.word(index), s.word(index - 1)
        if word in _JOINTS and index - 1 not in s.aspects and clauses.skip(s, index + 1, lex.DEFINITE) in s.aspects:
            return True
        after = s.word(clauses.skip(s, index + 1, lex.ADVERBS | {"not", "a", "bit", "little"}))
        if word == "but" and not lex.is_adjective(after):
            return True
        if word in lex.AUXILIARIES and before not in lex.FUNCTION_WORDS:
            return True
    return clause.end - clause.verb > _LONGEST_CLEFT_PREDICATE


def lacks_fitting_article(edit: Edit, clause: Clause) -> bool:
    """A bare noun passes as a subject, but elsewhere it needs an article, and a name or an agent takes none."""
    s = edit.source
    if not clauses.is_definite_aspect(s, clause.start, clause.predicate):
        return False
    words = s.words[clause.start : clause.predicate]
    if words[0] in lex.DETERMINERS or any("'" in word for word in words):
        return False
    if clauses.with_article(s, clause.start, clause.predicate) != s.moved(clause.start, clause.predicate):
        is_agent = words[0] in lex.BRANDS or (len(words) > 1 and s.word(clause.verb) not in lex.COPULAS)
        return words[-1] in ("support", "service") and is_agent
    is_name = any(s.cut(index)[0].isupper() for index in range(clause.start + 1, clause.predicate))
    return not (is_name or words[0] in lex.BRANDS)


def is_poor_topic(edit: Edit, clause: Clause) -> bool:
    """A company is no "it", and a topic does not cover a later clause about another aspect."""
    s = edit.source
    is_company = clause.predicate == clause.start + 1 and s.word(clause.start) in lex.BRANDS
    return is_company or any(
        later.start >= clause.end and clauses.is_definite_aspect(s, later.start, later.predicate)
        for later in clauses.clauses(s)
    )


def fronts_a_name(edit: Edit, clause: Clause) -> bool:
    """In "my favorite part is how I would describe the keys", the fronted words read as a plain subject."""
    return edit.source.word(clause.verb + 1) in ("the", "my", "one")


def fronts_a_fact(edit: Edit, clause: Clause) -> bool:
    """In "what says so is the maker", no opinion moves, and the sentence answers a question nobody asked."""
    return edit.source.opinions.isdisjoint(range(clause.predicate, clause.end))


def takes_no_stance(edit: Edit, clause: Clause) -> bool:
    """A view can be held "for one", but a purchase cannot be made so."""
    s = edit.source
    verb = s.word(clauses.skip(s, clause.verb, lex.AUXILIARIES | lex.ADVERBS | {"not", "been"}))
    is_view = verb in lex.LIKING_VERBS | lex.FEELINGS | lex.VIEWS
    return not (is_view or s.word(clause.verb) in ("would", "wouldn't", "will", "won't"))


def misreads_as_that_is(edit: Edit, clause: Clause) -> bool:
    """A comma after "that is" turns it into "in other words"."""
    return edit.source.words[clause.start : edit.start] == ("that", "is")


def _closes(s: Sentence, index: int) -> bool:
    return not s.is_word(index + 1) or s.word(index + 1) in lex.COORDINATORS | lex.SUBORDINATORS
