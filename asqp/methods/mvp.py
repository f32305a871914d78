"""MvP (Gou et al. 2023): the order is a prompt after the sentence, and the views vote."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

from asqp.config.settings import Settings
from asqp.data.quads import Answer, Example
from asqp.methods.viewing import ViewingMethod
from asqp.model.stages import Stage, Text
from asqp.registry import register
from asqp.targets.orders import by_frequency
from asqp.targets.views import as_viewed, in_case_of, lowered, markers_of

if TYPE_CHECKING:
    from asqp.model.batching import Item


@register("mvp")
class MultiViewPrompting(ViewingMethod):
    defaults = {"order": "dlo", "top_k": 5, "constrained": True}  # noqa: RUF012

    def items(self, examples: Sequence[Example]) -> list["Item"]:
        self.remembered = {"views": list(by_frequency(self.orders))[: self.settings.views]}
        return [
            self.item(example.text, _prompt(example.text, order), self.template().write(example.quads, order))
            for example, orders in zip(map(as_viewed, examples), self.orders, strict=True)
            for order in orders
        ]

    def predict_in_detail(self, texts: Sequence[str]) -> list[Answer]:
        small = list(map(lowered, texts))
        orders = self.remembered["views"]
        views = [self.answers(small, [_prompt(text, view) for text in small], view, len(orders) > 1) for view in orders]
        return [in_case_of(text, voted(answers)) for text, answers in zip(texts, zip(*views, strict=True), strict=True)]

    @classmethod
    def planned_updates(cls, settings: Settings, sentences: int) -> int:
        return super().planned_updates(settings, sentences * settings.views)

    @classmethod
    def estimated_stages(cls, settings: Settings, text: Text) -> list[Stage]:
        (one,) = super().estimated_stages(settings, text)
        return [one._replace(predicted_rows=settings.views * settings.beams, added_tokens=12, same_input=False)]


def voted(views: Sequence[Answer]) -> Answer:
    """The quads that at least half of the views have, or else those of the first view."""
    counts = Counter(quad for view in views for quad in dict.fromkeys(view.quads) if quad)
    quads = [quad for quad, count in counts.items() if count >= math.ceil(len(views) / 2)]
    quads = quads or list(filter(None, dict.fromkeys(views[0].quads)))
    if len(views) > 1:
        confidence: list[float] | None = [counts[quad] / len(views) for quad in quads]
    else:
        confidence = (own := views[0].confidence) and [own[views[0].quads.index(quad)] for quad in quads]
    return Answer(list(quads), any(view.cut_off for view in views), confidence=confidence)


def _prompt(text: str, order: str) -> str:
    return f"{text} {markers_of(order)}"
