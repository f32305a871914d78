"""One request to an OpenAI-compatible endpoint, tried again for as long as that makes sense."""

import json
import os
import random
import re
import threading
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

import openai

from asqp.errors import InputError, quoted
from asqp.rewrite.api.options import number_from
from asqp.rewrite.api.parameters import TEMPERATURE, Parameters
from asqp.rewrite.api.prompts import CUT_OFF, answer_in, read_reply
from asqp.rewrite.api.throttle import PATIENCE, Throttle
from asqp.rewrite.teachers import Unusable

__all__ = ["TEMPERATURE", "Endpoint"]

_DEEPSEEK = "https://api.deepseek.com"
_ATTEMPTS = 7
_CONTENT_FILTER = re.compile(r"content[ _](exists risk|filter|policy|management)|data_inspection", re.IGNORECASE)
_FIRST_PAUSE, _LONGEST_PAUSE = 0.5, 300.0


class _TryAgain(Exception):
    def __init__(self, cause: str, after: float = 0.0) -> None:
        super().__init__(cause)
        self.after = after


class _RateLimited(_TryAgain):
    pass


class _ParameterRefused(Exception):
    pass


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
        self._timeout = number_from("ASQP_API_TIMEOUT", 120, 0.01, 3600)
        self._thinking_timeout = number_from("ASQP_API_TIMEOUT", 600, 0.01, 3600)
        self._parameters, self._throttle = Parameters(), Throttle()
        # The client's own retries could not be stopped, and do not cover a reply that is only empty lines.
        self._client = openai.OpenAI(base_url=address, api_key=self._key or "none", max_retries=0)

    def complete(
        self, messages: list[dict[str, str]], max_tokens: int, stop: threading.Event, temperature: float = TEMPERATURE
    ) -> dict[str, Any]:
        """The reply's `content`, `finish_reason` and `usage`, and the `parameters` that it was asked with.

        A model that uses up `max_tokens` on thinking gets more. Once `stop` is set, nothing more is sent.
        """
        failures = 0
        while True:
            sent_at = self._throttle.wait(stop)
            parameters = self._parameters.for_request(max_tokens, temperature)
            try:
                reply, ran_out_thinking = self._once(messages, parameters)
            except _ParameterRefused:
                continue
            except _TryAgain as failure:
                if failure.after > _LONGEST_PAUSE:
                    raise self._keeps_failing(f"{failure}, with a wait of {failure.after:.0f} s") from None
                if isinstance(failure, _RateLimited):
                    if self._throttle.refused(sent_at, failure.after):
                        continue
                    cause = f"has refused every request for over {PATIENCE / 60:.0f} minutes ({failure})"
                    raise self._error(cause, "Check the account's limits by the hour or day, or try later.") from None
                if (failures := failures + 1) == _ATTEMPTS:
                    raise self._keeps_failing(str(failure)) from None
                stop.wait(failure.after or _FIRST_PAUSE * 2 ** (failures - 1) * random.uniform(1, 1.5))
                continue
            self._throttle.served(sent_at)
            if not (ran_out_thinking and self._parameters.raise_limit(parameters)):
                return reply | {"parameters": parameters}

    def _once(self, messages: Any, parameters: dict[str, Any]) -> tuple[dict[str, Any], bool]:
        """The reply, and whether the model's thinking used up the token limit."""
        timeout = self._thinking_timeout if self._parameters.least_limit else self._timeout
        try:
            body = self._client.chat.completions.with_raw_response.create(
                model=self._model, messages=messages, timeout=timeout, **parameters
            ).text
        except openai.APITimeoutError:
            raise _TryAgain("no reply within ASQP_API_TIMEOUT") from None
        except openai.APIConnectionError:
            raise _TryAgain("no connection") from None
        except openai.APIStatusError as error:
            if error.status_code == 400 and _CONTENT_FILTER.search(str(error.body)):  # or one review ends every job
                return {"content": "", "finish_reason": "content_filter", "usage": None}, False
            if error.status_code in (400, 422) and self._parameters.drop_refused(parameters, _complaint(error)):
                raise _ParameterRefused from None
            raise self._failure(error, messages[-1]["content"]) from None
        with suppress(ValueError, LookupError, TypeError, AttributeError):
            return _read_completion(json.loads(self._redacted(body)))
        raise _TryAgain("its reply is not a chat completion")

    def _failure(self, error: openai.APIStatusError, request: str) -> Exception:
        status = error.status_code
        if status == 402 or error.code == "insufficient_quota":
            return self._error(f"says that the account has no balance ({status})", "Top it up.")
        if status in (408, 409, 429) or status >= 500:
            after = re.fullmatch(r"\d+(\.\d+)?", error.response.headers.get("retry-after", "").strip())
            return (_RateLimited if status == 429 else _TryAgain)(f"status {status}", float(after[0]) if after else 0.0)
        if status in (401, 403):  # its message may quote part of the key
            return self._error(f"refused the key ({status})", f"Set {self._key_name} to a key that may use this model.")
        said = error.body.get("message") if isinstance(error.body, dict) else error.body
        answer = f"answered {status}: {self._redacted(str(said))[:300]!r}"
        if self._model == "deepseek-chat":
            return self._error(
                answer, "DeepSeek has retired that model. Use api:deepseek-flash or api:deepseek-v4-pro."
            )
        if status == 404:
            return self._error(answer, "Check the model's name, and OPENAI_BASE_URL, which often ends in /v1.")
        return self._error(f"{answer} to {quoted(request)}", "Check the model's name and that sentence.")

    def _keeps_failing(self, cause: str) -> InputError:
        return self._error(f"keeps failing ({cause})", "Check OPENAI_BASE_URL and the server, or try later.")

    def _error(self, cause: str, remedy: str) -> InputError:
        return InputError(
            f"api:{self._model}: {self._host} {cause}. {remedy} "
            "The replies so far are stored, and the same command goes on from them."
        )

    def _redacted(self, text: str) -> str:
        # Local servers take any key, and a placeholder such as "anything" may be a word of a review.
        is_placeholder = len(self._key) < 8 or re.fullmatch(r"[a-z]{1,15}", self._key)
        return text if is_placeholder else text.replace(self._key, "[key]")


def _read_completion(completion: Any) -> tuple[dict[str, Any], bool]:
    choice, usage = completion["choices"][0], completion.get("usage")
    message = choice.get("message") or {}  # a filtered reply may have none
    content = message.get("content") or ""
    finish_reason = "content_filter" if message.get("refusal") else choice.get("finish_reason")
    is_cut_off = read_reply(content, finish_reason) == Unusable(content, CUT_OFF)
    # A model that was cut off without any thinking repeats itself, and a higher limit would only cost more.
    has_thought = (
        not answer_in(content, finish_reason)
        or "</think>" in content
        or any(message.get(name) for name in ("reasoning_content", "reasoning"))
        or ((usage or {}).get("completion_tokens_details") or {}).get("reasoning_tokens")
    )
    return {"content": content, "finish_reason": finish_reason, "usage": usage}, is_cut_off and bool(has_thought)


def _complaint(error: openai.APIStatusError) -> str:
    """The parameter that the error blames, before its text, which may go on to quote the whole request."""
    return f"{error.param or ''} {error.body}"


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
