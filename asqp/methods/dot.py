"""DOT (Jun and Lee 2025): one model counts a sentence's quads, and a second writes each in an order of its own."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import Field

from asqp.config.options import Options as BaseOptions
from asqp.config.settings import Settings
from asqp.data.quads import Answer, Example
from asqp.methods.viewing import ViewingMethod
from asqp.model.stages import Stage, Text
from asqp.registry import register
from asqp.targets.templates import SEPARATOR
from asqp.targets.views import LETTERS, as_viewed, in_case_of, lowered, markers_of

if TYPE_CHECKING:
    from asqp.model.backbone import Backbone
    from asqp.model.batching import Item
    from asqp.model.losses.loss import Loss
    from asqp.model.train import Trainer


@register("dot")
class DynamicOrderTemplates(ViewingMethod):
    """`top_k` is the most orders that a sentence gets. `epochs` and `steps` are those of the second stage."""

    class Options(BaseOptions):
        #: The length of the first stage, as a share of the second's: 30 epochs beside 40.
        counting: float = Field(0.75, gt=0, le=100)

    defaults = {"order": "ilo", "top_k": 6, "epochs": 40, "constrained": True}  # noqa: RUF012
    #: The model as the first stage left it, and its trained weights and its progress as a checkpoint has them.
    _counter: "Backbone"
    _counted: dict[str, Any] | None = None

    def items(self, examples: Sequence[Example]) -> list["Item"]:
        self.remembered = {"ranking": ranking(self.orders)[: self.settings.views]}
        items = []
        for example, ranked in zip(map(as_viewed, examples), self.orders, strict=True):
            orders = ranked[: len(example.quads)]
            quads = [LETTERS.write([quad], orders[min(n, len(orders) - 1)]) for n, quad in enumerate(example.quads)]
            items.append(self.item(example.text, _prompt(example.text, orders), LETTERS.joint.join(quads)))
        return items

    def new_trainer(self, examples: Sequence[Example], loss: "Loss") -> "Trainer":
        from asqp.model.train import Trainer

        counting = [
            self.item(example.text, example.text, _count_target(ranked[: len(example.quads)]))
            for example, ranked in zip(map(as_viewed, examples), self.orders, strict=True)
        ]
        second_steps = self.planned_updates(self.settings, len(examples))
        settings = self.settings.model_copy(update={"steps": max(1, round(self.options.counting * second_steps))})
        common: dict[str, Any] = {"backbone": self._backbone, "codec": self._codec, "seed": self.seed, "loss": loss}
        self._first = Trainer(**common, settings=settings, items=counting)
        self.updates_before_rungs = self._first.steps
        return Trainer(**common, settings=self.settings, items=self.items(examples), after=self._first)

    def train(self, examples: Sequence[Example], until: float) -> None:
        if not self._counted:
            self._train(self._first, self._first.steps, before=0)
            state = self._first.state()
            self._count_with(
                state | {"weights": {name: w.to("cpu", copy=True) for name, w in state["weights"].items()}}
            )
        super().train(examples, until)

    def predict_in_detail(self, texts: Sequence[str]) -> list[Answer]:
        """A sentence with K quads gets the first K orders of the dataset's ranking, so its labels are not needed."""
        small, answers = list(map(lowered, texts)), dict[int, Answer]()
        counts, ranked = self._counts(small), self.remembered["ranking"]
        for count in set(counts):
            own = [n for n, its in enumerate(counts) if its == count]
            prompts = [_prompt(small[n], ranked[:count]) for n in own]
            found = self.answers([small[n] for n in own], prompts, "+".join(ranked[: max(1, count)]))
            answers.update(zip(own, found, strict=True))
        return [in_case_of(text, answers[n]) for n, text in enumerate(texts)]

    def save(self, folder: Path) -> None:
        from asqp.model.pretrained import save_pretrained

        super().save(folder)
        save_pretrained(self._counter, folder / "counter", has_adapters=bool(self.settings.lora))

    def load(self, folder: Path) -> None:
        from asqp.model.load import load

        super().load(folder)
        self._counter = load(str(folder.resolve() / "counter"), device=self.device, frozen=bool(self.settings.lora))

    def state(self) -> dict[str, Any]:
        return super().state() | {"counter": self._counted} if self._counted else self._first.state()

    def restore(self, state: dict[str, Any]) -> None:
        if "counter" not in state:
            return self._first.restore(state)
        super().restore(state)
        self._count_with(state["counter"], state["template"]["meanings"])

    def losses_so_far(self) -> Sequence[float]:
        first = self._counted["progress"]["losses"] if self._counted else self._first.progress.losses
        return [*first, *super().losses_so_far()] if self._counted else first

    def training_figures(self) -> dict[str, Any]:
        from asqp.model.train import Progress

        assert self._trainer and self._counted
        both = Progress(**self._counted["progress"]).then(self._trainer.progress).figures()
        return super().training_figures() | both | {"trained_parameters": 2 * self._trainer.parameters}

    @classmethod
    def estimated_stages(cls, settings: Settings, text: Text) -> list[Stage]:
        (one,) = super().estimated_stages(settings, text)
        second = one._replace(rows=1, added_tokens=16 * text.quads)
        markers = text.quads * (4 if settings.recipe == "fast" else 13)
        counting = settings.options("method").counting
        return [second._replace(added_tokens=0, target_tokens=markers, predicted_rows=1, length=counting), second]

    def _count_with(self, state: dict[str, Any], meanings: dict[int, list[int]] | None = None) -> None:
        from asqp.model.load import load
        from asqp.model.pretrained import set_weights

        settings, self._counted = self.settings, state
        if self._trainer:
            self._first.release_optimiser()
        frozen = bool(self._trainer and settings.lora)
        self._counter = load(settings.backbone, None, self.device, frozen, self._backbone.engine)
        set_weights(self._counter, self._codec.meanings if meanings is None else meanings, settings, state)

    def _counts(self, texts: Sequence[str]) -> list[int]:
        """The counter may write markers alone, and only the number of its segments is kept."""
        from asqp.model.decode import generate

        codec, ranked = self._codec, self.remembered["ranking"]
        orders = ["at-ac-sp", "ac-sp-at", "sp-at-ac"]  # a tokenizer may have other tokens for the first marker
        tokens = {token for first in orders for token in codec.encode(_count_target([first, *orders]))}
        limit = len(codec.encode(_count_target(ranked))) + 2
        written = map(codec.text, generate(self._counter, codec, texts, tokens=tokens, limit=limit))
        return [min(len(ranked), sum(bool(part.strip()) for part in text.split(SEPARATOR))) for text in written]


def ranking(orders: Sequence[Sequence[str]]) -> list[str]:
    """The dataset's orders, the best first. An order gains by how high it stands in each sentence's own ranking."""
    points = Counter[str]()
    for ranked in orders:
        points.update({order: len(ranked) - place for place, order in enumerate(ranked)})
    return [order for order, _ in points.most_common()]


def _prompt(text: str, orders: Sequence[str]) -> str:
    return f"{text} {LETTERS.joint.join(map(markers_of, orders))}"


def _count_target(orders: Sequence[str]) -> str:
    """Without the opinion's marker."""
    return LETTERS.joint.join(markers_of(order.replace("ot-", "").replace("-ot", "")) for order in orders)
