"""TASO-BERT (Wan et al. 2020, Zhang et al. 2021): for each category and polarity, whether it holds and its terms."""

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, Literal

from asqp.config.options import Options as BaseOptions
from asqp.config.settings import Settings
from asqp.data.quads import POLARITIES, Quad
from asqp.methods.tagger import Ask, Tagger, pairs_by_label
from asqp.model.stages import Stage, Text
from asqp.model.tagging.inputs import Row
from asqp.registry import register
from asqp.targets.tags import BIO, Sentence, tags_of

if TYPE_CHECKING:
    from asqp.model.tagging.network import Network


@register("taso")
class Taso(Tagger):
    class Options(BaseOptions):
        head: Literal["linear", "crf"] = "linear"

    defaults = Tagger.defaults | {"lr": 2e-5, "batch_size": 24}

    def networks(self, encoder: Callable[[], Any]) -> dict[str, "Network"]:
        from asqp.model.tagging.terms import GatedTagger

        return {"tagger": GatedTagger(encoder(), len(BIO), self.options.head)}

    def rows(self, sentence: Sentence, quads: Sequence[Quad]) -> Iterator[tuple[str, Row]]:
        pairs = pairs_by_label(sentence, quads)
        for label in self.labels:
            tags = tags_of(pairs[label], len(sentence.ids)) if label in pairs else None
            yield "tagger", self.row_with_label(sentence, label, tags)

    def quads(self, sentences: Sequence[Sentence], ask: Ask) -> list[list[Quad]]:
        found = iter(ask("tagger", [self.row_with_label(each, label) for each in sentences for label in self.labels]))
        return [
            [
                quad
                for label in self.labels
                if (tags := next(found)) is not None
                for quad in self.tagged_quads(sentence, label, tags, BIO)
            ]
            for sentence in sentences
        ]

    def label_row(self, sentence: Sentence, quad: Quad) -> tuple[str, Row]:
        return "tagger", self.row_with_label(sentence, (quad.category, quad.polarity))

    @classmethod
    def estimated_stages(cls, settings: Settings, text: Text) -> list[Stage]:
        labels = text.categories * len(POLARITIES)
        return [Stage(settings.batch_size, rows=labels, predicted_rows=labels, added_tokens=6)]
