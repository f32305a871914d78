"""An endpoint that is opened for the first request, since a job whose replies are all stored needs no key."""

import threading
from typing import TYPE_CHECKING, Any

from asqp.rewrite.api.parameters import TEMPERATURE

if TYPE_CHECKING:
    from asqp.rewrite.api.endpoint import Endpoint


class Connection:
    def __init__(self, model: str) -> None:
        self._model, self._opening = model, threading.Lock()
        self._endpoint: Endpoint | None = None
        #: While this is set, no request is sent.
        self.stop = threading.Event()

    def complete(
        self, messages: list[dict[str, str]], max_tokens: int, temperature: float = TEMPERATURE
    ) -> dict[str, Any]:
        from asqp.rewrite.api.endpoint import Endpoint

        with self._opening:
            self._endpoint = self._endpoint or Endpoint(self._model)
        return self._endpoint.complete(messages, max_tokens, self.stop, temperature)
