"""What the generative methods share whose model reads more than the sentence."""

import json
from abc import abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from asqp.config.settings import METHOD_SETTINGS, Settings
from asqp.data.quads import Answer, Example
from asqp.methods.generate import Generate
from asqp.metrics.f1 import Counts
from asqp.targets.orders import ORDERS
from asqp.targets.views import lowered, with_lowered_terms

if TYPE_CHECKING:
    from asqp.model.batching import Item


class PromptingMethod(Generate):
    uses = tuple(name for name in METHOD_SETTINGS if name not in ("template", "votes", "vote_share"))
    orders: Sequence[Sequence[str]] = [ORDERS[:1]]

    @abstractmethod
    def items(self, examples: Sequence[Example]) -> list["Item"]: ...

    @classmethod
    def planned_updates(cls, settings: Settings, sentences: int) -> int:
        """An item has one target, whatever `top_k` is."""
        return super().planned_updates(settings.model_copy(update={"top_k": 1}), sentences)

    def item(self, sentence: str, prompt: str, target: str) -> "Item":
        from asqp.model.batching import Item

        tokens, vocabulary = self._codec.encode(target), self._codec.vocabulary(sentence)
        return Item(self._codec.source(prompt), [tokens], vocabulary and vocabulary.union(tokens))

    def answers(
        self, sentences: Sequence[str], prompts: Sequence[str], order: str, votes: bool = False
    ) -> list[Answer]:
        """The model reads the prompts, and takes its terms from the sentences. What `votes` needs no confidence."""
        from asqp.model.predict import DecodingOptions, predict

        options = DecodingOptions([order], self.settings.beams, self.settings.constrained)
        return predict(self._backbone, self._codec, sentences, options, prompts, self._wants_confidence and not votes)

    def save(self, folder: Path) -> None:
        super().save(folder)
        (folder / "method.json").write_text(json.dumps(self.remembered))

    def load(self, folder: Path) -> None:
        super().load(folder)
        self.remembered = json.loads((folder / "method.json").read_text())

    def count_as_published(self, example: Example, answer: Answer) -> Counts:
        """Their authors' scripts compare in lower case."""
        gold = Example(lowered(example.text), tuple(map(with_lowered_terms, example.quads)))
        return super().count_as_published(gold, Answer([q and with_lowered_terms(q) for q in answer.quads], False))
