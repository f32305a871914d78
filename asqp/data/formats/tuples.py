"""`sentence####[[...], ...]` lines, with terms or with character offsets, and lines with ACOS's word offsets."""

import ast
import json
import re
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence

from asqp.data.formats import Record, each_line, other_task
from asqp.data.formats.spans import Spans
from asqp.data.quads import Quad
from asqp.errors import InputError, quoted

SHAPE = "A line is sentence####[[aspect, category, polarity, opinion], ...], with NULL for an implicit term."
_ACOS_SHAPE = "A line is the sentence, then for each quad a tab or #### and `START,END CATEGORY POLARITY START,END`."

LABELS = re.compile(r"####(?=\s*\[)")
_SPAN = r"-?[0-9]{1,9}, ?-?[0-9]{1,9}"
ACOS_LABEL = re.compile(rf"\t *{_SPAN} ")
_HASH_LABEL = re.compile(rf"####\s*{_SPAN} ")
_HASH_MARK = re.compile(r"####(?!#)(?=\s*(-?[0-9]+,|$))")
_ACOS_QUAD = re.compile(rf"({_SPAN}) (.{{1,500}}?) (\S+) ({_SPAN})(?: ?[;|,] ?| |$)")
_IS_SPAN = re.compile(_SPAN).fullmatch

_STRING = r"""('[^'\\]*+'|"[^"\\]*+")"""
_PLAIN_QUAD = re.compile(rf"[\[(]{_STRING}, ?{_STRING}, ?{_STRING}, ?{_STRING}[\])]")
_PLAIN_LIST = re.compile(rf"\[(?:{_PLAIN_QUAD.pattern}(?:, ?|(?=\]\Z)))*\]")


def has_hash_offsets(line: str) -> bool:
    """Whether the line has ACOS's quads with #### before the first."""
    mark, tab = _HASH_LABEL.search(line), ACOS_LABEL.search(line)
    return bool(mark and (not tab or mark.start() < tab.start()))


def records(
    text: str, name: object, numbered: Mapping[str, str], note: Callable[[str], None] = lambda _: None
) -> Iterator[Record]:
    spans = Spans()
    yield from each_line(text, name, lambda line, place: _record(line, place, numbered, spans))
    spans.tell(note)


def _record(line: str, place: str, numbered: Mapping[str, str], spans: Spans) -> Record:
    for mark in list(LABELS.finditer(line))[:-6:-1]:  # the sentence and its terms may hold #### too
        if (rows := _literal(line[mark.end() :].strip())) is not None:
            sentence = line[: mark.start()]
            return Record(place, sentence.strip(), [_quad(row, sentence, place, numbered, spans) for row in rows])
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


def _quad(row: object, sentence: str, place: str, numbered: Mapping[str, str], spans: Spans) -> Quad:
    match row:
        case [str(category), str(aspect), str(opinion), str() | int() as label] if _IS_SPAN(aspect) and _IS_SPAN(
            opinion
        ):
            terms = (spans.characters(*_ends(span), sentence, place) for span in (aspect, opinion))
            return Quad(next(terms), category, next(terms), numbered.get(str(label), str(label)))
        case [str() | None as aspect, str(category), str(polarity), str() | None as opinion]:
            aspect, opinion = (None if (term or "").strip() == "NULL" else term for term in (aspect, opinion))
            return Quad(aspect, category, opinion, polarity)
        case [_, _, _] | [_, _, _, _, _]:
            raise other_task(place, f"{quoted(row)} is not a list of four strings", len(row))
    raise InputError(f"{place}: {quoted(row)} is not a list of four strings. {SHAPE}")


def acos_records(text: str, name: object, numbered: Mapping[str, str], hashes: bool = False) -> Iterator[Record]:
    """The first quad follows a tab or, with `hashes`, ####."""
    spans = Spans()

    def record(line: str, place: str) -> Record:
        sentence, labels = _at_hashes(line, place) if hashes else _at_tab(line, place)
        quads: list[Quad | None] = []
        for label in labels:
            for match in _acos_quads(" ".join(label.split()), place):
                aspect, opinion = (spans.words(*_ends(match[n]), sentence, place) for n in (1, 4))
                quads.append(Quad(aspect, match[2], opinion, numbered.get(match[3], match[3])))
        return Record(place, sentence.strip(), quads)

    return each_line(text, name, record)


def _at_tab(line: str, place: str) -> tuple[str, list[str]]:
    sentence, *labels = line.split("\t")
    if not labels and re.search(rf"[ #]{_SPAN} \S+ [012] {_SPAN}", sentence):
        raise InputError(f"{place}: the line has no tab before its quads. {_ACOS_SHAPE}")
    return sentence, labels


def _at_hashes(line: str, place: str) -> tuple[str, list[str]]:
    if not (mark := _HASH_MARK.search(line) or re.search("####", line)):
        raise InputError(f"{place}: the line does not end in #### and its quads, if any. {_ACOS_SHAPE}")
    return line[: mark.start()], re.split(r"\t|####", line[mark.end() :])


def _acos_quads(label: str, place: str) -> Iterator[re.Match[str]]:
    """There are several where a space or a semicolon stands between them."""
    at = 0
    while at < len(label):
        if not (match := _ACOS_QUAD.match(label, at)) or re.search(rf"(^| ){_SPAN}( |$)", match[2]):
            if len(label.split()) == 3 and _IS_SPAN(label.split()[0]):
                raise other_task(place, f"{quoted(label)} has 3 elements", 3)
            raise InputError(f"{place}: {quoted(label[at:])} is not a quad. {_ACOS_SHAPE}")
        yield match
        at = match.end()


def _ends(span: str) -> tuple[int, int]:
    start, end = map(int, span.split(","))
    return start, end
