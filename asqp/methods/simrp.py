"""SimRP (Jian et al. 2025): the model first reads the training sentence that is most alike in syntax and meaning."""

from collections.abc import Sequence
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from pydantic import Field

from asqp.config.options import ModelName
from asqp.config.options import Options as BaseOptions
from asqp.config.settings import Settings
from asqp.data.quads import Answer, Example
from asqp.errors import InputError
from asqp.methods.prompting import PromptingMethod
from asqp.model.stages import Stage, Text
from asqp.registry import register
from asqp.targets.templates import Gas, Template

if TYPE_CHECKING:
    from asqp.model.batching import Item
    from asqp.model.retrieval import Retriever, Vectors

_ORDER = "at-ot-ac-sp"


@register("simrp")
class SimRP(PromptingMethod):
    class Options(BaseOptions):
        #: How many training sentences go before each sentence.
        shots: int = Field(1, ge=1, le=10)
        embedder: ModelName = "sentence-transformers/all-roberta-large-v1"
        #: With `none`, sentences are retrieved by their meaning alone.
        parser: Literal["stanza", "none"] = "stanza"

    uses = tuple(name for name in PromptingMethod.uses if name not in ("order", "top_k", "scorer", "entropy"))
    defaults = {"batch_size": 4, "epochs": 10, "warmup": 0.3, "weight_decay": 1e-3, "clip": 5.0}  # noqa: RUF012

    def template(self) -> Template:
        return Gas(_ORDER)

    def items(self, examples: Sequence[Example]) -> list["Item"]:
        texts = [example.text for example in examples]
        answers = [self.template().write(example.quads, _ORDER) for example in examples]
        sources = [(example.origin and example.origin.source) or example.text for example in examples]
        self.remembered = {"texts": texts, "answers": answers, "sources": sources, "embedder": self.options.embedder}
        return list(map(self.item, texts, self._prompts(texts, sources, self._retriever.known), answers))

    def predict_in_detail(self, texts: Sequence[str]) -> list[Answer]:
        return self.answers(texts, self._prompts(texts, texts, self._retriever.vectors(texts)), _ORDER)

    def save(self, folder: Path) -> None:
        """The embedder goes along, and its place on this machine does not."""
        self._retriever.save(folder)
        self.remembered = {name: value for name, value in self.remembered.items() if name != "embedder"}
        super().save(folder)

    def load(self, folder: Path) -> None:
        from asqp.model.retrieval import Retriever

        super().load(folder)
        _check_parser(self.options.parser)
        self._retriever = Retriever.load(folder, self.options.parser, self.device)

    def restore(self, state: dict[str, Any]) -> None:
        """A run that has moved to another node finds its embedder by its own settings."""
        super().restore(state | {"remembered": self.remembered} if self._trainer else state)

    @classmethod
    def cell_defaults(cls) -> dict[str, Any]:
        return super().cell_defaults() | ({} if find_spec("stanza") else {"simrp.parser": "none"})

    @classmethod
    def check_cell(cls, settings: Settings) -> None:
        _check_parser(settings.options("method").parser, " Or retrieve by meaning alone, with `simrp.parser: none`.")

    @classmethod
    def estimated_stages(cls, settings: Settings, text: Text) -> list[Stage]:
        target = text.quads * 18
        shown = settings.options("method").shots * (text.tokens + target)
        return [Stage(settings.batch_size, 1, settings.beams, added_tokens=shown, target_tokens=target)]

    @cached_property
    def _retriever(self) -> "Retriever":
        from asqp.model.retrieval import Retriever

        return Retriever.of(self.remembered["texts"], self.remembered["embedder"], self.options.parser, self.device)

    def _prompts(self, texts: Sequence[str], sources: Sequence[str], vectors: "Vectors") -> list[str]:
        """A sentence retrieves neither itself, nor its source, nor a rewrite of either, whose answer it could copy."""
        from asqp.model.retrieval import Vectors, nearest

        known, prompts = np.array(self.remembered["sources"], object), []
        for text, source, *own in zip(texts, sources, *vectors, strict=True):
            shots = nearest(self._retriever.known, Vectors(*own), np.flatnonzero(known != source), self.options.shots)
            shown = [self.remembered[part][n] for n in shots for part in ("texts", "answers")]
            prompts.append(f" {self._backbone.tokenizer.eos_token} ".join([*shown, text]))
        return prompts


def _check_parser(parser: str, otherwise: str = "") -> None:
    if parser != "none" and not find_spec(parser):
        raise InputError(
            f"simrp.parser is {parser}, which is not installed. "
            f"Run `pip install '.[parser]'` in asqp's folder.{otherwise}"
        )
