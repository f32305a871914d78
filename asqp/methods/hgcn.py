"""HGCN-BERT with a BERT tagger (Zhang et al. 2021): first the categories and polarities, then the terms of each."""

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, Literal

from pydantic import Field

from asqp.config.options import Options as BaseOptions
from asqp.config.settings import Settings
from asqp.data.quads import POLARITIES, Quad
from asqp.methods.tagger import Ask, Tagger, pairs_by_label
from asqp.model.stages import Stage, Text
from asqp.model.tagging.inputs import Row
from asqp.registry import register
from asqp.targets.tags import BIEOS, Sentence, tags_of

if TYPE_CHECKING:
    from asqp.model.tagging.network import Network


@register("hgcn")
class Hgcn(Tagger):
    class Options(BaseOptions):
        head: Literal["linear", "tfm"] = "linear"
        tagger_lr: float = Field(2e-5, gt=0)
        tagger_batch_size: int = Field(16, ge=1)

    defaults = Tagger.defaults | {"lr": 5e-5, "batch_size": 8}

    def networks(self, encoder: Callable[[], Any]) -> dict[str, "Network"]:
        from asqp.model.tagging.categories import CategoryGraphs
        from asqp.model.tagging.terms import TermTagger

        return {
            "categories": CategoryGraphs(encoder(), len(self.categories)),
            "tagger": TermTagger(encoder(), len(BIEOS), self.options.head),
        }

    def rows(self, sentence: Sentence, quads: Sequence[Quad]) -> Iterator[tuple[str, Row]]:
        """The tagger sees gold labels alone."""
        pairs = pairs_by_label(sentence, quads)
        labels = [(self.categories.index(category), POLARITIES.index(polarity)) for category, polarity in pairs]
        yield "categories", Row(sentence.ids, self.inputs.frame(), labels)
        for label, its in pairs.items():
            yield "tagger", self.row_with_label(sentence, label, tags_of(its, len(sentence.ids), BIEOS))

    def quads(self, sentences: Sequence[Sentence], ask: Ask) -> list[list[Quad]]:
        found = ask("categories", [Row(sentence.ids, self.inputs.frame()) for sentence in sentences])
        labels = [  # a category has one polarity
            (n, (self.categories[category], POLARITIES[polarity]))
            for n, its in enumerate(found)
            for category, polarity in dict(its).items()
        ]
        tagged = ask("tagger", [self.row_with_label(sentences[n], label) for n, label in labels])
        quads: list[list[Quad]] = [[] for _ in sentences]
        for (n, label), tags in zip(labels, tagged, strict=True):
            quads[n] += self.tagged_quads(sentences[n], label, tags, BIEOS)
        return quads

    def label_row(self, sentence: Sentence, quad: Quad) -> tuple[str, Row]:
        label = self.categories.index(quad.category), POLARITIES.index(quad.polarity)
        return "categories", Row(sentence.ids, self.inputs.frame(), [label])

    def own_settings(self, rows: dict[str, list[Row]]) -> dict[str, dict[str, Any]]:
        return {"tagger": {"lr": self.options.tagger_lr, "batch_size": self.options.tagger_batch_size}}

    @classmethod
    def estimated_stages(cls, settings: Settings, text: Text) -> list[Stage]:
        labels = 0.8 * text.quads  # some quads of a sentence share theirs
        tagger = Stage(settings.options("method").tagger_batch_size, labels, labels, added_tokens=6)
        return [Stage(settings.batch_size, added_tokens=2), tagger]
