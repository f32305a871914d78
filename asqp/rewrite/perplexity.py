"""The perplexities of the gate's optional fluency check. Each is computed once and stored."""

import threading
from typing import Any

from asqp.addresses import Workdir
from asqp.digests import digest
from asqp.errors import InputError
from asqp.model.locate import Located
from asqp.store import open_store
from asqp.store.answers import Answer


class Perplexity:
    """The model is loaded, on the CPU, when a text's perplexity is first found missing."""

    def __init__(self, model: Located, workdir: Workdir) -> None:
        self._model = model
        self._answers = open_store(workdir).answers("perplexities", digest(model.identity))
        self._backbone: Any = None
        self._lock = threading.Lock()

    def __call__(self, text: str) -> float:
        return float(self._answers.get_or_ask(digest(text), lambda: self._measure(text), _is_perplexity)["perplexity"])

    def _measure(self, text: str) -> dict[str, float]:
        with self._lock:
            if self._backbone is None:
                check_judge(self._model)
                self._backbone = _load(self._model.source)
            from asqp.model.perplexity import perplexity

            return {"perplexity": perplexity(self._backbone, text)}


def _is_perplexity(answer: Answer) -> bool:
    return isinstance(value := answer.get("perplexity"), float) and value >= 1


def check_judge(model: Located) -> None:
    """Raises `InputError` if the model is missing or of the wrong kind."""
    model.parameters()
    if not model.is_decoder_only():
        raise InputError(
            f"{model.source} is not a decoder-only model, so it cannot judge fluency. "
            "Use one such as distilbert/distilgpt2."
        )


def _load(source: str) -> Any:
    from asqp.model.load import load, silence

    silence()
    return load(source, device="cpu")
