"""A teacher whose candidates are a model's replies: the stored ones first, then fresh ones."""

import threading
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from asqp.data.quads import Example
from asqp.digests import digest
from asqp.rewrite.answers import Answers
from asqp.rewrite.api import prompts
from asqp.rewrite.teachers import Unusable

if TYPE_CHECKING:
    from asqp.rewrite.api.endpoint import Endpoint


class ApiTeacher:
    """One request is one try at one kind of rewrite of one sentence, so every subset and ablation can share it."""

    def __init__(self, model: str, workdir: Path = Path("runs"), tries: int = 3) -> None:
        self.model, self.tries = model, tries
        self.identity = f"api:{model}:{prompts.VERSION}:{tries}"
        #: While this is set, no request is sent.
        self.stop = threading.Event()
        self._answers = Answers(workdir.expanduser() / "store" / "replies" / digest(model))
        self._endpoint: Endpoint | None = None
        self._connecting = threading.Lock()

    def candidates(self, example: Example, kind: str) -> Iterator[str | Unusable]:
        for key in self.keys(example, kind):
            yield _candidate(self._answers.get_or_ask(key, partial(self._ask, example, kind)))

    def stored(self, example: Example, kind: str) -> Iterator[str | Unusable]:
        """The candidates that cost nothing."""
        for key in self.keys(example, kind):
            if (reply := self._answers.get(key)) is None:
                return
            yield _candidate(reply)

    def keys(self, example: Example, kind: str) -> list[str]:
        """One for each try."""
        request = digest(prompts.messages(example, kind))
        return [f"{request}-{attempt}" for attempt in range(self.tries)]

    def _ask(self, example: Example, kind: str) -> dict[str, Any]:
        with self._connecting:
            if self._endpoint is None:  # a job whose replies are all stored needs neither key nor client
                from asqp.rewrite.api.endpoint import Endpoint

                self._endpoint = Endpoint(self.model)
        reply = self._endpoint.complete(prompts.messages(example, kind), 1024 + len(example.text), self.stop)
        return {"model": self.model, "source": example.text, "kind": kind, **reply}


def _candidate(reply: dict[str, Any]) -> str | Unusable:
    return prompts.read_reply(reply.get("content") or "", reply.get("finish_reason"))
