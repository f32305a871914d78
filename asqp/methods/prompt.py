"""A chat model as a system of its own. It is shown a few of the run's training sentences, and nothing is trained."""

import json
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from pydantic import Field

from asqp.config.options import ModelName
from asqp.config.options import Options as BaseOptions
from asqp.config.settings import PROMPT, api_model
from asqp.data.quads import Answer, Example
from asqp.labelling.api import ApiLabeller, answer_of
from asqp.labelling.labels import Labelled, labelled
from asqp.labelling.prompts import FewShotPrompt, few_shot_prompt, read_reply, reply_tokens
from asqp.methods.method import DetailedMethod
from asqp.registry import register
from asqp.store.answers import Answers

if TYPE_CHECKING:
    from asqp.model.chat import ChatModel

_FILE = "prompt.json"


@register(PROMPT)
class Prompted(DetailedMethod):
    class Options(BaseOptions):
        #: `api:MODEL`, or the hub name or folder of a chat model.
        model: ModelName
        #: How many training sentences it is shown.
        shots: int = Field(20, ge=0, le=1000)

    #: In a sweep the launcher asks an `api:` model, so that no worker needs the key. These are its labels.
    given: Sequence[dict[str, Any]] = ()
    #: Since the last measurement.
    _rejected = 0

    def start_training(self, examples: Sequence[Example]) -> None:
        self._model = self.options.model
        self._prompt = few_shot_prompt(self.categories, examples, self.options.shots, self.seed)

    def train(self, examples: Sequence[Example], until: float) -> None:
        """The examples are in the prompt."""

    def predict_in_detail(self, texts: Sequence[str]) -> list[Answer]:
        sentences = self._labels(texts) if texts else []
        self._rejected += sum(len(sentence.rejected) for sentence in sentences)
        return [sentence.answer for sentence in sentences]

    def training_figures(self) -> dict[str, Any]:
        rejected, self._rejected = self._rejected, 0
        return {"rejected_labels": rejected}

    def save(self, folder: Path) -> None:
        shots = [shot.to_json() for shot in self._prompt.shots]
        (folder / _FILE).write_text(json.dumps({"model": self._model, "shots": shots}))

    def load(self, folder: Path) -> None:
        saved = json.loads((folder / _FILE).read_bytes())
        self._prompt = FewShotPrompt(self.categories, list(map(Example.from_json, saved["shots"])))
        if not self._supervisor:  # a run finds its model by its own settings, also after the folder has moved
            self._model = saved["model"]

    def _labels(self, texts: Sequence[str]) -> list[Labelled]:
        if self.given:
            known = {row["text"]: row for row in self.given}
            return [Labelled.from_json(known[text]) for text in texts]
        if model := api_model(self._model):
            with TemporaryDirectory(prefix="asqp-") as scratch:
                return ApiLabeller(model, self._prompt, Answers(Path(scratch)), self.settings.tries).label_all(texts)
        replies = self._chat_model.replies(list(map(self._prompt.messages, texts)), list(map(reply_tokens, texts)))
        answers = [answer_of(read_reply(*reply)) for reply in replies]
        return [labelled(text, [answer], self.categories) for text, answer in zip(texts, answers, strict=True)]

    @cached_property
    def _chat_model(self) -> "ChatModel":
        from asqp.model.chat import ChatModel

        return ChatModel(self._model, self.device)
