"""XML in SemEval's shape, with an opinion term added to each quad."""

import re
from collections.abc import Callable, Iterator
from xml.etree.ElementTree import Element, ParseError, TreeBuilder
from xml.parsers.expat import ErrorString

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import XMLParser

from asqp.data.faults import passed_over
from asqp.data.formats import COUNT_LIMIT, LINE_LIMIT, Record, other_task
from asqp.data.formats.columns import Columns
from asqp.data.formats.groups import grouped
from asqp.data.formats.json_rows import DEPTH_LIMIT
from asqp.data.formats.names import field_of, key_for, plain, value_for
from asqp.data.quads import Quad
from asqp.errors import InputError

SHAPE = (
    "A <sentence> has a <text>, and for each quad "
    '<Opinion target="..." category="..." opinion="..." polarity="..."/>, with NULL for an implicit term.'
)
#: A review that merely begins with a tag, such as `<b>`, is plain text.
_START = re.compile(
    r"\s*(<\?xml\s|(<!--.*?-->\s*|<!DOCTYPE[^>]*>\s*|<[\w:.-]+(\s[^<>]*)?>\s*){0,4}"
    r"<(reviews?|sentences?)(\s[^<>]*)?>[^\S\n]*(<|\n|\Z))",
    re.IGNORECASE | re.DOTALL,
)
_QUAD_TAGS = {"opinion", "quad", "quadruple", "quadruplet", "aspectterm", "aspectcategory"}
_CHUNK = 2**20


def is_xml(text: str) -> bool:
    return bool(_START.match(text[:2000]))


def _tag(element: Element) -> str:
    return plain(element.tag.rpartition("}")[2])


class _Sentences(TreeBuilder):
    """Parses a file piece by piece, and keeps no more of its tree than the open elements."""

    def __init__(self, name: object, first_line: int) -> None:
        super().__init__()
        self._name, self._above = name, first_line - 1
        self._open: list[Element] = []
        self._sentence: Element | None = None
        self._parser = XMLParser(target=self)
        self._expat = self._parser.parser
        self._finished: list[tuple[Element, dict[str, str]]] = []
        #: Of the elements of the sentences that have not been handed out.
        self.places: dict[Element, str] = {}
        #: Where quads stand outside any sentence.
        self.strays: list[str] = []

    def read(self, text: str) -> Iterator[tuple[Element, dict[str, str]]]:
        """Each <sentence>, with the attributes of its review."""
        try:
            for start in range(0, len(text), _CHUNK):
                self._parser.feed(text[start : start + _CHUNK])
                yield from self._handed_out()
            self._parser.close()
            yield from self._handed_out()
        except ParseError as error:
            raise InputError(
                f"{self._name}:{self._above + error.position[0]}: this is not valid XML ({ErrorString(error.code)}). "
                "Close each tag, and write & as &amp; and < as &lt; in a text."
            ) from None
        except DefusedXmlException:
            raise InputError(f"{self._place()}: entities are not read. Write out what they stand for.") from None

    def _handed_out(self) -> Iterator[tuple[Element, dict[str, str]]]:
        for sentence, review in self._finished:
            yield sentence, review
            for element in sentence.iter():
                del self.places[element]
        self._finished.clear()

    def _place(self) -> str:
        return f"{self._name}:{self._above + self._expat.CurrentLineNumber}"

    def start(self, tag: str, attributes: dict[str, str], /) -> Element:
        self._open.append(element := super().start(tag, attributes))
        if len(self._open) > DEPTH_LIMIT:
            raise InputError(f"{self._place()}: the nesting is over {DEPTH_LIMIT} levels deep. {SHAPE}")
        if self._sentence is None and _tag(element) == "sentence":
            self._sentence = element
        if self._sentence is not None:
            self.places[element] = self._place()
        elif _tag(element) in _QUAD_TAGS:
            self.strays.append(self._place())
        return element

    def end(self, tag: str, /) -> Element:
        element = super().end(tag)
        self._open.pop()
        if element is self._sentence:
            self._sentence = None
            reviews = [each.attrib for each in self._open if _tag(each) == "review"]
            self._finished.append((element, reviews[-1] if reviews else {}))
        if self._sentence is None and self._open:
            del self._open[-1][-1]
        return element


def records(
    text: str, name: object, labelled: bool, note: Callable[[str], None], columns: Columns | None = None
) -> Iterator[Record]:
    if text.count("<") - text.count("</") > COUNT_LIMIT:
        raise InputError(f"{name}: the file is over the limit of {COUNT_LIMIT:,} elements. Split it.")
    body = text.lstrip()
    sentences = _Sentences(name, 1 + text.count("\n", 0, len(text) - len(body)))
    found, quads, lacking = 0, 0, []
    for sentence, review in sentences.read(body):
        found, place = found + 1, sentences.places[sentence]
        try:
            record = Record(place, _text(sentence, place), [])
            for element, fields in _labels(sentence) if labelled else ():
                record.quads.append(_quad(fields, at := sentences.places[element]))
                quads += 1
                lacking += [at] * (key_for("opinion", fields, at) is None)
        except InputError as error:
            passed_over(error)
            continue
        ids = [("rid", value) for key, value in review.items() if plain(key) in ("rid", "id", "reviewid")]
        others = [(key, value) for key, value in (*sentence.items(), *ids) if value != record.text]
        yield grouped(record, others, columns.pick(others) if columns else None)
    if not found:
        raise InputError(f"{name}: the XML has no <sentence>. {SHAPE}")
    if labelled and sentences.strays:
        raise InputError(f"{sentences.strays[0]}: the opinion is in no <sentence>. Move it into its own. {SHAPE}")
    if lacking and len(lacking) == quads:
        raise _no_opinion_term(lacking[0])
    if lacking:
        note(f"{lacking[0]}: the quad names no opinion term, which is taken as implicit. Such quads: {len(lacking):,}.")
    if labelled and not quads:
        note(f"{name}: no sentence has a quad. {SHAPE}")


def _no_opinion_term(place: str) -> InputError:
    return other_task(place, "the labels have no opinion term, as in SemEval's own XML", 3)


def _text(sentence: Element, place: str) -> str:
    fields = sentence.attrib | {_tag(child): "".join(child.itertext()) for child in sentence}
    if (text := value_for("text", fields, place, None if len(sentence) else sentence.text)) is None:
        raise InputError(f"{place}: the sentence has no <text>. {SHAPE}")
    if len(text) > LINE_LIMIT:
        raise InputError(f"{place}: the text is over {LINE_LIMIT:,} characters. Give each sentence its own.")
    return str(text).strip()


def _labels(parent: Element) -> Iterator[tuple[Element, dict[str, str]]]:
    """Each element that is a quad, with its fields, which are attributes or elements."""
    for element in parent:
        fields = element.attrib | {_tag(child): child.text or "" for child in element if not child.attrib}
        if _tag(element) in _QUAD_TAGS or len({"category", "polarity"} & set(map(field_of, fields))) == 2:
            yield element, fields
        else:
            yield from _labels(element)


def _quad(fields: dict[str, str], place: str) -> Quad:
    aspect, category, opinion, polarity = (value_for(field, fields, place) for field in Quad._fields)
    if category is None and polarity is not None:  # SemEval-2014 lists terms and categories apart
        raise _no_opinion_term(place) if opinion is None else other_task(place, "the quad has no category", 3)
    aspect, opinion = (None if (term or "").strip() == "NULL" else term for term in (aspect, opinion))
    return Quad(aspect, category or "", opinion, polarity or "")
