"""Extract-Classify-ACOS (Cai et al. 2021): one encoder tags the terms, and another labels every pair of them."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice, product
from typing import TYPE_CHECKING, Any

from pydantic import Field

from asqp.config.options import Options as BaseOptions
from asqp.config.settings import Settings
from asqp.data.quads import Quad
from asqp.methods.tagger import Ask, Tagger, pairs_by_label
from asqp.model.stages import Stage, Text
from asqp.model.tagging.inputs import Row
from asqp.registry import register
from asqp.targets.tags import BIO, Pair, Sentence, spans_of, tags_of

if TYPE_CHECKING:
    from asqp.model.tagging.network import Network

#: Of one sentence. An extractor that has learnt nothing yet may give thousands.
_MOST_PAIRS = 200


@register("extract-classify")
class ExtractClassify(Tagger):
    class Options(BaseOptions):
        classifier_lr: float = Field(5e-5, gt=0)
        #: In pairs of terms. It is rounded to whole sentences.
        classifier_batch_size: int = Field(16, ge=1)

    defaults = Tagger.defaults | {"lr": 2e-5, "batch_size": 24}

    def networks(self, encoder: Callable[[], Any]) -> dict[str, "Network"]:
        from asqp.model.tagging.pairs import PairClassifier
        from asqp.model.tagging.terms import Extractor

        return {"extractor": Extractor(encoder(), len(BIO)), "classifier": PairClassifier(encoder(), len(self.labels))}

    def rows(self, sentence: Sentence, quads: Sequence[Quad]) -> Iterator[tuple[str, Row]]:
        """As published, the classifier sees gold pairs alone."""
        labels: dict[Pair, list[int]] = {}
        for label, pairs in pairs_by_label(sentence, quads).items():
            for pair in pairs:
                labels.setdefault(pair, []).append(self.labels.index(label))
        implicit = any(quad.aspect is None for quad in quads), any(quad.opinion is None for quad in quads)
        yield "extractor", self._row(sentence, (tags_of(labels, len(sentence.ids)), *implicit))
        if labels:
            yield "classifier", self._row(sentence, labels, list(labels))

    def quads(self, sentences: Sequence[Sentence], ask: Ask) -> list[list[Quad]]:
        extracted = zip(sentences, ask("extractor", list(map(self._row, sentences))), strict=True)
        rows = [self._row(sentence, pairs=_candidates(*found)) for sentence, found in extracted]
        return [
            [sentence.quad(pair, *self.labels[n]) for pair in row.pairs for n in labels.get(pair, ())]
            for sentence, row, labels in zip(sentences, rows, ask("classifier", rows), strict=True)
        ]

    def label_row(self, sentence: Sentence, quad: Quad) -> tuple[str, Row]:
        label = self.labels.index((quad.category, quad.polarity))
        return "classifier", self._row(sentence, label, [sentence.pair(quad) or (None, None)])

    def own_settings(self, rows: dict[str, list[Row]]) -> dict[str, dict[str, Any]]:
        pairs = sum(len(row.pairs) for row in rows["classifier"]) or 1
        sentences = max(1, round(self.options.classifier_batch_size * len(rows["classifier"]) / pairs))
        return {"classifier": {"lr": self.options.classifier_lr, "batch_size": sentences}}

    @classmethod
    def estimated_stages(cls, settings: Settings, text: Text) -> list[Stage]:
        sentences = max(1, settings.options("method").classifier_batch_size / max(1, text.quads))
        return [Stage(settings.batch_size, added_tokens=2), Stage(sentences, added_tokens=2)]

    def _row(self, sentence: Sentence, target: Any = None, pairs: Sequence[Pair] = ()) -> Row:
        """With `[CLS]` at both ends."""
        frame = self.inputs.frame()
        return Row(sentence.ids, frame._replace(after=(frame.first,), segments=(0,)), target, pairs)


def _candidates(tags: Sequence[int], *implicit: bool) -> list[Pair]:
    """Every aspect with every opinion. There is an implicit one if its head says so, or if none is tagged."""
    aspects, opinions = (
        [*spans, *[None] * (fires or not spans)] for spans, fires in zip(spans_of(tags), implicit, strict=True)
    )
    return list(islice(product(aspects, opinions), _MOST_PAIRS))
