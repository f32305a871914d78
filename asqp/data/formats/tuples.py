"""`sentence####[[...], ...]` lines, with terms or with character offsets, and ACOS's lines with word offsets."""

import ast
import json
import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from unicodedata import normalize

from asqp.data.formats import Record, lines, other_task
from asqp.data.quads import Quad
from asqp.errors import InputError, quoted

SHAPE = "A line is sentence####[[aspect, category, polarity, opinion], ...], with NULL for an implicit term."
_ACOS_SHAPE = "A line is the sentence, then for each quad a tab and `START,END CATEGORY POLARITY START,END`."

LABELS = re.compile(r"####(?=\s*\[)")
_SPAN = r"-?[0-9]{1,9}, ?-?[0-9]{1,9}"
ACOS_LABEL = re.compile(rf"\t *{_SPAN} ")
_ACOS_QUAD = re.compile(rf"({_SPAN}) (.+) (\S+) ({_SPAN})")
_IS_SPAN = re.compile(_SPAN).fullmatch

_STRING = r"""('[^'\\]*+'|"[^"\\]*+")"""
_PLAIN_QUAD = re.compile(rf"[\[(]{_STRING}, ?{_STRING}, ?{_STRING}, ?{_STRING}[\])]")
_PLAIN_LIST = re.compile(rf"\[(?:{_PLAIN_QUAD.pattern}(?:, ?|(?=\]\Z)))*\]")


def records(text: str, name: object, numbered: Mapping[str, str]) -> Iterator[Record]:
    for place, line in lines(text, name):
        if line.strip():
            yield _record(line, place, numbered)


def _record(line: str, place: str, numbered: Mapping[str, str]) -> Record:
    for mark in list(LABELS.finditer(line))[:-6:-1]:  # the sentence and its terms may hold #### too
        if (rows := _literal(line[mark.end() :].strip())) is not None:
            sentence = line[: mark.start()]
            return Record(place, sentence.strip(), [_quad(row, sentence, place, numbered) for row in rows])
    raise InputError(f"{place}: the line does not end in #### and a list of quads. {SHAPE}")


def _literal(text: str) -> Sequence[object] | None:
    if _PLAIN_LIST.fullmatch(text):  # several times as quick as Python's parser
        return [[string[1:-1] for string in quad] for quad in _PLAIN_QUAD.findall(text)]
    try:
        with warnings.catch_warnings(action="ignore"):  # a backslash in a term is no concern
            rows = ast.literal_eval(text)
        json.dumps(rows, ensure_ascii=False).encode()  # refuses half of a surrogate pair, and endless numbers
    except (ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
        return None
    return rows if isinstance(rows, list) else None


def _quad(row: object, sentence: str, place: str, numbered: Mapping[str, str]) -> Quad:
    match row:
        case [str(category), str(aspect), str(opinion), str() | int() as label] if _IS_SPAN(aspect) and _IS_SPAN(
            opinion
        ):
            terms = (_spanned(span, sentence, "", place) for span in (aspect, opinion))
            return Quad(next(terms), category, next(terms), numbered.get(str(label), str(label)))
        case [str() | None as aspect, str(category), str(polarity), str() | None as opinion]:
            aspect, opinion = (None if (term or "").strip() == "NULL" else term for term in (aspect, opinion))
            return Quad(aspect, category, opinion, polarity)
        case [_, _, _] | [_, _, _, _, _]:
            raise other_task(place, f"{quoted(row)} is not a list of four strings", len(row))
    raise InputError(f"{place}: {quoted(row)} is not a list of four strings. {SHAPE}")


def acos_records(text: str, name: object, numbered: Mapping[str, str]) -> Iterator[Record]:
    for place, line in lines(text, name):
        if not line.strip():
            continue
        sentence, *labels = line.split("\t")
        if not labels and re.search(rf" {_SPAN} \S+ [012] {_SPAN}", sentence):
            raise InputError(f"{place}: the line has no tab before its quads. {_ACOS_SHAPE}")
        quads: list[Quad | None] = []
        for label in filter(None, (" ".join(label.split()) for label in labels)):
            if not (match := _ACOS_QUAD.fullmatch(label)):
                if len(label.split()) == 3 and _IS_SPAN(label.split()[0]):
                    raise other_task(place, f"{quoted(label)} has 3 elements", 3)
                raise InputError(f"{place}: {quoted(label)} is not a quad. {_ACOS_SHAPE}")
            aspect, opinion = (_spanned(match[n], sentence.split(), " ", place) for n in (1, 4))
            quads.append(Quad(aspect, match[2], opinion, numbered.get(match[3], match[3])))
        yield Record(place, sentence.strip(), quads)


def _spanned(span: str, units: Sequence[str], joint: str, place: str) -> str | None:
    start, end = map(int, span.split(","))
    if start == end == -1:
        return None
    if not 0 <= start <= end <= len(units):
        raise InputError(
            f"{place}: the span {span} is not within the sentence's {len(units)} {'words' if joint else 'characters'}. "
            "Count from 0, and write -1,-1 for an implicit term."
        )
    if isinstance(units, str) and len(normalize("NFC", units[:end])) != end:
        raise InputError(
            f"{place}: accents stand apart from their letters, so the span {span} can be counted in two ways. "
            "Save the file in Unicode's composed form, NFC."
        )
    return joint.join(units[start:end])
