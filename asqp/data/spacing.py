"""Giving a term the spacing of its sentence, as a model's terms are given it."""

from collections.abc import Callable, Sequence

from asqp.data.benchmarks import SPACED_OTHERWISE
from asqp.data.formats import Record
from asqp.data.quads import Example, Quad, tidy
from asqp.data.words import cuts_a_word
from asqp.digests import digest
from asqp.errors import quoted


def spaced_as_in(sentence: str, term: str) -> str:
    """The words of a tidy sentence that differ from the term in spaces alone, or else the term."""
    if term in sentence:
        return term
    positions = [at for at, character in enumerate(sentence) if character != " "]
    letters, wanted, first = sentence.replace(" ", ""), term.replace(" ", ""), -1
    while (first := letters.find(wanted, first + 1)) >= 0:
        start, end = positions[first], positions[first + len(wanted) - 1] + 1
        if not cuts_a_word(sentence, start, end):
            return sentence[start:end]
    return term


def respace(records: Sequence[Record], note: Callable[[str], None]) -> None:
    """Changes the quads in place. A benchmark's stay as published, so that its scores compare with others'."""
    changes: list[tuple[Record, int, Quad, Quad]] = []
    for record in records:
        for index, quad in enumerate(record.quads):
            if quad and not ((quad.aspect or "") in record.text and (quad.opinion or "") in record.text):
                text = tidy(record.text)
                aspect, opinion = (term and spaced_as_in(text, term) for term in (quad.aspect, quad.opinion))
                if (aspect, opinion) != (quad.aspect, quad.opinion):
                    changes.append((record, index, quad, quad._replace(aspect=aspect, opinion=opinion)))
    if not changes or _is_benchmark(records):
        return
    terms = []
    for record, index, old, new in changes:
        record.quads[index] = new
        terms += [(record.place, one, other) for one, other in zip(old, new, strict=True) if one != other]
    place, written, read = terms[0]
    said = f"the term {quoted(written)} is read as its sentence has it, {quoted(read)}"
    note(f"{place}: {said}. Such terms: {len(terms):,}.")


def _is_benchmark(records: Sequence[Record]) -> bool:
    examples = (Example(record.text, tuple(filter(None, record.quads))) for record in records)
    known = SPACED_OTHERWISE.get(len(records))
    return known is not None and digest([example.to_json() for example in examples]) == known
