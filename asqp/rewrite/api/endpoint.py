"""One request to an OpenAI-compatible endpoint, tried again for as long as that makes sense."""

import json
import os
import random
import re
import threading
from concurrent.futures import CancelledError
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

import openai

from asqp.errors import InputError, quoted
from asqp.rewrite.api.options import number_from

TEMPERATURE = 0.7
_DEEPSEEK = "https://api.deepseek.com"
_ATTEMPTS = 7
_CONTENT_FILTER = re.compile(r"content[ _](exists risk|filter|policy|management)|data_inspection", re.IGNORECASE)
_FIRST_PAUSE, _LONGEST_PAUSE = 0.5, 300.0


class _TryAgain(Exception):
    def __init__(self, cause: str, after: float = 0.0) -> None:
        super().__init__(cause)
        self.after = after


class Endpoint:
    """The address and key come from the environment. The key is kept out of all that this class hands back."""

    def __init__(self, model: str) -> None:
        self._model = model
        address = os.environ.get("OPENAI_BASE_URL") or (_DEEPSEEK if model.startswith("deepseek-") else None)
        self._host = _host(address, model)
        # One provider's key goes to another only if the user has named that address.
        is_deepseek = address is not None and address.rstrip("/") in (_DEEPSEEK, f"{_DEEPSEEK}/v1")
        chosen = os.environ.get("OPENAI_BASE_URL") and not os.environ.get("DEEPSEEK_API_KEY")
        self._key_name = "DEEPSEEK_API_KEY" if is_deepseek and not chosen else "OPENAI_API_KEY"
        self._key = os.environ.get(self._key_name, "").strip()
        if not re.fullmatch(r"[!-~]+" if is_deepseek else r"[!-~]*", self._key):
            raise InputError(f"api:{model}: {self._key_name} is not set to a key. Set it to your key for {self._host}.")
        timeout = number_from("ASQP_API_TIMEOUT", 120, 0.01, 3600)
        # The client's own retries could not be stopped, and do not cover a reply that is only empty lines.
        self._client = openai.OpenAI(base_url=address, api_key=self._key or "none", timeout=timeout, max_retries=0)

    def complete(self, messages: list[dict[str, str]], max_tokens: int, stop: threading.Event) -> dict[str, Any]:
        """The reply's `content`, `finish_reason` and `usage`. Once `stop` is set, nothing more is sent."""
        pause, cause = 0.0, ""
        for attempt in range(_ATTEMPTS):
            if stop.wait(pause):
                raise CancelledError
            try:
                return self._once(messages, max_tokens)
            except _TryAgain as failure:
                cause = str(failure)
                if failure.after > _LONGEST_PAUSE:
                    cause += f", with a wait of {failure.after:.0f} s"
                    break
                pause = failure.after or _FIRST_PAUSE * 2**attempt * random.uniform(1, 1.5)
        raise self._error(f"keeps failing ({cause})", "Check OPENAI_BASE_URL and the server, or try later.")

    def _once(self, messages: Any, max_tokens: int) -> dict[str, Any]:
        try:
            body = self._client.chat.completions.with_raw_response.create(
                model=self._model,
                messages=messages,
                temperature=TEMPERATURE,
                max_tokens=max_tokens,
                response_format={"type": "json_object"},
            ).text
        except openai.APITimeoutError:
            raise _TryAgain("no reply within ASQP_API_TIMEOUT") from None
        except openai.APIConnectionError:
            raise _TryAgain("no connection") from None
        except openai.APIStatusError as error:
            if error.status_code == 400 and _CONTENT_FILTER.search(str(error.body)):  # or one review ends every job
                return {"content": "", "finish_reason": "content_filter", "usage": None}
            raise self._failure(error, messages[-1]["content"]) from None
        with suppress(ValueError, LookupError, TypeError, AttributeError):
            reply = json.loads(self._redacted(body))
            choice = reply["choices"][0]
            if isinstance(content := choice["message"].get("content") or "", str):
                return {"content": content, "finish_reason": choice.get("finish_reason"), "usage": reply.get("usage")}
        raise _TryAgain("its reply is not a chat completion")

    def _failure(self, error: openai.APIStatusError, request: str) -> Exception:
        status = error.status_code
        if status == 402 or error.code == "insufficient_quota":
            return self._error(f"says that the account has no balance ({status})", "Top it up.")
        if status in (408, 409, 429) or status >= 500:
            after = re.fullmatch(r"\d+(\.\d+)?", error.response.headers.get("retry-after", "").strip())
            return _TryAgain(f"status {status}", float(after[0]) if after else 0.0)
        if status in (401, 403):  # its message may quote part of the key
            return self._error(f"refused the key ({status})", f"Set {self._key_name} to a key that may use this model.")
        said = error.body.get("message") if isinstance(error.body, dict) else error.body
        answer = f"answered {status}: {self._redacted(str(said))[:300]!r}"
        if status == 404:
            return self._error(answer, "Check the model's name, and OPENAI_BASE_URL, which often ends in /v1.")
        return self._error(f"{answer} to {quoted(request)}", "Check the model's name and that sentence.")

    def _error(self, cause: str, remedy: str) -> InputError:
        return InputError(
            f"api:{self._model}: {self._host} {cause}. {remedy} "
            "The replies so far are stored, and the same command goes on from them."
        )

    def _redacted(self, text: str) -> str:
        # Local servers take any key, and a placeholder such as "anything" may be a word of a review.
        is_placeholder = len(self._key) < 8 or re.fullmatch(r"[a-z]{1,15}", self._key)
        return text if is_placeholder else text.replace(self._key, "[key]")


def _host(address: str | None, model: str) -> str:
    """For messages: the rest of an address may hold a password."""
    with suppress(ValueError):
        parts = urlsplit(address or "")
        if parts.scheme in ("http", "https") and parts.hostname and (address or "").isprintable():
            return parts.hostname + (f":{parts.port}" if parts.port else "")
    raise InputError(
        f"api:{model}: OPENAI_BASE_URL is not set to an http or https address. Set it to the endpoint's, such as "
        "http://localhost:8000/v1 for vLLM or https://api.openai.com/v1."
    )
