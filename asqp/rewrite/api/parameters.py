"""The optional parameters of a request, as far as an endpoint takes them."""

import re
import threading
from typing import Any

TEMPERATURE = 0.7
#: The token limits that a model gets in turn, for as long as it uses them up on thinking. They start low because
#: providers count the limit against the tokens per minute, and a local model may have a short context.
TOKEN_LIMITS = (0, 8192, 32768)
#: The names of the token limit. Once both are refused, or its value is, the endpoint's own limit holds.
_LIMIT_NAMES = ("max_tokens", "max_completion_tokens")
_MENTIONS = re.compile(
    r"(?P<limit>max[_ ](completion[_ ]|new_|output[_ ])?tokens|context (length|window))"
    r"|(?P<temperature>temperature)|(?P<response_format>response[_ ]format|json[_ ](object|mode))",
    re.IGNORECASE,
)


class Parameters:
    """What one thread learns holds for all. Each method is told what that thread had sent."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._refused: set[str] = set()
        self.least_limit = TOKEN_LIMITS[0]

    def for_request(self, max_tokens: int, temperature: float = TEMPERATURE) -> dict[str, Any]:
        with self._lock:
            limit_names = [name for name in _LIMIT_NAMES if name not in self._refused]
            wanted = {"temperature": temperature, "response_format": {"type": "json_object"}}
            wanted |= dict.fromkeys(limit_names[:1], max(max_tokens, self.least_limit))
            return {name: value for name, value in wanted.items() if name not in self._refused}

    def drop_refused(self, sent: dict[str, Any], complaint: str) -> bool:
        """Stops sending the first parameter that an error names. Returns whether it names one that was sent."""
        for mention in _MENTIONS.finditer(complaint):
            if names := sent.keys() & (_LIMIT_NAMES if mention["limit"] else [mention.lastgroup]):
                with self._lock:
                    self._refused |= names
                return True
        return False

    def raise_limit(self, sent: dict[str, Any]) -> bool:
        """Returns whether there is a higher token limit than the one that was sent."""
        higher = [limit for name in _LIMIT_NAMES if name in sent for limit in TOKEN_LIMITS if limit > sent[name]]
        with self._lock:
            self.least_limit = max([self.least_limit, *higher[:1]])
        return bool(higher)
