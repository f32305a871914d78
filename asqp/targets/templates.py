"""Templates: quads to a target text, and generated text back to quads."""

import re
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import combinations, islice, pairwise

from asqp.data.quads import Quad, tidy
from asqp.errors import InputError, quoted
from asqp.registry import TEMPLATES, Component, register
from asqp.targets.orders import ORDERS

SEPARATOR = "[SSEP]"
_ELEMENTS = ("at", "ac", "ot", "sp")  # as the fields of Quad
_POLARITY_WORDS = {"positive": "great", "neutral": "ok", "negative": "bad"}
_LABELS = {
    "markers": ("[AT]", "[AC]", "[OT]", "[SP]"),
    "letters": ("[A]", "[C]", "[O]", "[S]"),
    "words": ("aspect term:", "aspect category:", "opinion term:", "sentiment polarity:"),
    "capitalised": ("Aspect Term:", "Aspect Category:", "Opinion Term:", "Sentiment Polarity:"),
}
# A model that is stuck in a loop writes a hundred commas, which can be cut in 160,000 ways.
_MOST_READINGS = 500

Values = dict[str, str]


class Template(Component):
    """How a quad is written in a target. Its `values` are the words for `at`, `ac`, `ot` and `sp`."""

    registry = TEMPLATES
    #: Whether a text can be read without knowing its order. If not, a run has one order, which is `self.order`.
    any_order = True
    order: str
    #: Strings that `recipe: fast` writes as one token each.
    markers: tuple[str, ...] = (SEPARATOR,)
    #: How the template may join a term's word to its own punctuation, which can change the word's tokens.
    word_shapes: tuple[str, ...] = ()
    implicit_aspect = "it"
    polarity_words = _POLARITY_WORDS
    joint = f" {SEPARATOR} "

    @abstractmethod
    def write_quad(self, values: Values, order: str) -> str:
        """The text of one quad, in an order such as `at-ot-ac-sp`."""

    @abstractmethod
    def readings(self, text: str) -> Iterable[Values]:
        """Every way to read the text of one quad, or none if it is not one."""

    @classmethod
    def check(cls, name: str) -> None:
        """A template that cannot read its own text would train to an F1 of 0 without any error."""
        quad = Quad("wine list", "drinks style", "very long", "positive")
        for order in ORDERS[0], ORDERS[-1]:
            template = cls.create(order=order if not cls.any_order else ORDERS[0])
            if (found := template.read(text := template.write([quad], order))) != [quad]:
                raise InputError(
                    f"the template {name} writes {quoted(text)}, and reads that as {quoted(found)}. Make `readings` "
                    "yield the dict that `write_quad` was given, or set any_order = False if it needs self.order."
                )

    def _split(self, text: str) -> list[str]:
        return text.split(SEPARATOR)

    def write(self, quads: Sequence[Quad], order: str) -> str:
        return self.joint.join(self.write_quad(self.values(quad), order) for quad in quads)

    def form(self, order: str) -> str:
        """One quad with `{at}`, `{ac}`, `{ot}` and `{sp}` for its values."""
        return self.write_quad({element: f"{{{element}}}" for element in _ELEMENTS}, order)

    def values(self, quad: Quad) -> Values:
        """The words that stand for each element."""
        return {
            "at": quad.aspect or self.implicit_aspect,
            "ac": quad.category,
            "ot": quad.opinion or "NULL",
            "sp": self.polarity_words[quad.polarity],
        }

    def read(self, text: str, plausibility: Callable[[Quad], int] = lambda _: 0) -> list[Quad | None]:
        """The quads of a generated text, with `None` for each part that is not one.

        A term may hold a comma or ` is `. Of the readings that this allows, the most plausible is taken.
        """
        quads = []
        for part in filter(None, map(tidy, self._split(text))):
            readings = filter(None, map(self._quad, islice(self.readings(part), _MOST_READINGS)))
            quads.append(max(readings, key=plausibility, default=None))
        return quads

    def _quad(self, values: Values) -> Quad | None:
        aspect, category, opinion, word = (values[element].strip() for element in _ELEMENTS)
        polarity = next((name for name, known in self.polarity_words.items() if known == word), None)
        if not (aspect and category and opinion and polarity):
            return None
        return Quad(
            None if aspect == self.implicit_aspect else aspect,
            category,
            None if opinion == "NULL" else opinion,
            polarity,
        )


@register("markers")
class Labelled(Template):
    """A label before each element, so that any order can be read: T1 to T3 of Hu et al."""

    style = "markers"

    def __init__(self, name: str | None = None) -> None:
        name = name or self.style
        self.labels = dict(zip(_ELEMENTS, _LABELS[name], strict=True))
        self._pattern = re.compile(f"({'|'.join(map(re.escape, _LABELS[name]))})")
        if name in ("markers", "letters"):
            self.markers = (SEPARATOR, *_LABELS[name])

    def write_quad(self, values: Values, order: str) -> str:
        return " ".join(f"{self.labels[element]} {values[element]}" for element in order.split("-"))

    def readings(self, text: str) -> Iterator[Values]:
        _, *parts = self._pattern.split(text)
        found = dict(zip(parts[::2], parts[1::2], strict=True))
        if len(parts) == 8 and len(found) == 4:
            yield {element: found[label] for element, label in self.labels.items()}


@register("words")
class WordLabels(Labelled):
    style = "words"


@register("capitalised")
class CapitalisedLabels(Labelled):
    style = "capitalised"


@register("commas")
class Commas(Template):
    """Bare values in one known order: T4 of Hu et al."""

    word_shapes: tuple[str, ...] = ("{},",)
    any_order = False

    def __init__(self, order: str | None = None) -> None:
        self._order = (order or self.order).split("-")

    def write_quad(self, values: Values, order: str) -> str:
        return ", ".join(values[element] for element in self._order)

    def readings(self, text: str) -> Iterator[Values]:
        commas = [match.start() for match in re.finditer(",", text)]
        for cuts in combinations(commas, 3):
            fields = [text[start + 1 : end] for start, end in pairwise((-1, *cuts, len(text)))]
            yield dict(zip(self._order, fields, strict=True))


class Gas(Commas):
    """`(aspect, category, polarity, opinion)` with the labels as they are (Zhang et al. 2021b)."""

    markers = ()
    word_shapes = ("({}", "({},", "{},", "{})", "{});")
    implicit_aspect = "NULL"
    polarity_words = {polarity: polarity for polarity in _POLARITY_WORDS}  # noqa: RUF012
    joint = "; "

    def __init__(self, order: str = "at-ac-sp-ot") -> None:
        super().__init__(order)

    def write_quad(self, values: Values, order: str) -> str:
        return f"({super().write_quad(values, order)})"

    def _split(self, text: str) -> list[str]:
        return re.split(r"(?<=\))\s*;\s*(?=\()", text)

    def readings(self, text: str) -> Iterator[Values]:
        if text.startswith("(") and text.endswith(")"):
            yield from super().readings(text[1:-1])


class Paraphrase(Template):
    """`category is polarity because aspect is opinion` (Zhang et al. 2021a)."""

    def write_quad(self, values: Values, order: str) -> str:
        return "{ac} is {sp} because {at} is {ot}".format(**values)

    def readings(self, text: str) -> Iterator[Values]:
        if match := re.fullmatch(r"(.+?) is (\S+) because (.+)", text):
            category, polarity, terms = match.groups()
            for cut in re.finditer("(?= is )", terms):
                yield {
                    "ac": category,
                    "sp": polarity,
                    "at": terms[: cut.start()],
                    "ot": terms[cut.start() + 4 :],
                }


def template_for(name: str, order: str) -> Template:
    """The template of a run whose targets are written in `order`, among others if the template allows."""
    if order == "paraphrase":
        return Paraphrase()
    if order == "gas":
        return Gas()
    template: Template = TEMPLATES[name].create(order=order)
    return template


def scoring_target(quads: Sequence[Quad], order: str) -> str:
    """The text whose entropy ranks an order: the values alone, joined by spaces."""
    rows = map(Paraphrase().values, quads)
    return Template.joint.join(" ".join(values[element] for element in order.split("-")) for values in rows)
