"""A language model behind an endpoint as a labeller. It has the teachers' stored replies, retries and watchdog."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import NamedTuple

from asqp.data.quads import Answer, Quad, tidy
from asqp.digests import digest
from asqp.labelling import prompts
from asqp.labelling.labels import Labelled, checked, labelled
from asqp.rewrite.api.connection import Connection
from asqp.rewrite.api.fetch import CHARACTERS_PER_TOKEN, Cost, side_by_side
from asqp.rewrite.api.parameters import TEMPERATURE
from asqp.rewrite.api.prompts import CUT_OFF, EMPTY
from asqp.rewrite.api.watchdog import USABLE, Watchdog
from asqp.store.answers import Answer as StoredReply
from asqp.store.answers import Answers

#: A reply's quads, or the reason why it is unusable.
Reply = list[Quad | None] | str
#: Of a typical reply.
_REPLY_CHARACTERS = 200


class LabellingCost(Cost):
    def __str__(self) -> str:
        return (
            f"{self.requests:,} requests, of about {self.input_tokens:,} input and {self.output_tokens:,} output "
            f"tokens; up to {self.requests_at_most:,} requests if labels are rejected"
        )


class _Standing(NamedTuple):
    """Of one sample of one sentence."""

    replies: list[Reply]
    #: The keys of the tries that are left. There are none once a reply is faultless.
    open: list[str]


class ApiLabeller:
    """Each of a sentence's `samples` is asked for until a reply has no rejected label, at most `tries` times.

    An empty or cut-off reply uses up its try for this labeller alone, and a later one asks again.
    """

    def __init__(
        self, model: str, prompt: prompts.FewShotPrompt, answers: Answers, tries: int = 3, samples: int = 1
    ) -> None:
        self.model, self.prompt, self._answers, self._tries, self._samples = model, prompt, answers, tries, samples
        self._opening = digest(prompt.opening)
        self._connection, self._asked = Connection(model), set[str]()

    def label_all(
        self, texts: Sequence[str], progress: Callable[[int, int], None] = lambda _, __: None
    ) -> list[Labelled]:
        """Raises `InputError` if nearly all replies are unusable. `progress` follows those that are asked for."""
        watchdog, distinct = Watchdog(self.model, "labels"), dict.fromkeys(texts)
        is_new = {text: self._answers.get(self._key(text, 0, 0)) is None for text in distinct if self._open(text)}
        settled = sum((self._tally(text) for text in distinct if text not in is_new), Counter[str]())
        # Stored refusals count only at the end, or they would stop a job each time that it is taken up again.
        watchdog.count(Counter({USABLE: settled.pop(USABLE, 0)}))
        asked = sorted(is_new, key=is_new.__getitem__, reverse=True)  # those that failed before come last
        follow = lambda text, replies: watchdog.follow(replies, is_new[text])  # noqa: E731
        side_by_side(asked, self._ask_about, follow, [self._connection.stop], progress)
        watchdog.count(settled)
        watchdog.conclude()
        return list(map(self._labelled, texts))

    def open_requests(self, texts: Iterable[str]) -> dict[str, tuple[int, int]]:
        """What `label_all` is sure to send, by its key: the characters of the request, and its tries in all."""
        opening = sum(len(message["content"]) for message in self.prompt.opening)
        return {
            f"{self.model} {keys[0]}": (opening + len(text), len(keys)) for text in texts for keys in self._open(text)
        }

    def _open(self, text: str) -> list[list[str]]:
        return [keys for sample in range(self._samples) if (keys := self._standing(text, sample).open)]

    def _ask_about(self, text: str) -> Counter[str]:
        for sample in range(self._samples):
            while keys := self._standing(text, sample).open:
                temperature = 0.0 if keys[0] == self._key(text, 0, 0) else TEMPERATURE
                ask = partial(self._ask, keys[0], text, temperature)
                self._answers.get_or_ask(keys[0], ask, partial(self._stands, keys[0]))
        return self._tally(text)

    def _ask(self, key: str, text: str, temperature: float) -> StoredReply:
        reply = self._connection.complete(self.prompt.messages(text), 768 + prompts.reply_tokens(text), temperature)
        self._asked.add(key)
        return {"model": self.model, "source": text, "kind": "label", **reply}

    def _labelled(self, text: str) -> Labelled:
        """Of a sample's tries, the one with the fewest faults counts."""
        best = [min(self._standing(text, n).replies, key=partial(self._faults, text)) for n in range(self._samples)]
        return labelled(text, list(map(answer_of, best)), self.prompt.categories)

    def _tally(self, text: str) -> Counter[str]:
        replies = (reply for sample in range(self._samples) for reply in self._standing(text, sample).replies)
        return Counter(reply if isinstance(reply, str) else USABLE for reply in replies)

    def _standing(self, text: str, sample: int) -> _Standing:
        found = _Standing([], [])
        for key in (self._key(text, sample, attempt) for attempt in range(self._tries)):
            if (stored := self._answers.get(key, partial(self._stands, key))) is None:
                found.open.append(key)
                continue
            found.replies.append(reply := _read(stored))
            if not self._faults(text, reply):
                return _Standing(found.replies, [])
        return found

    def _faults(self, text: str, reply: Reply) -> float:
        if isinstance(reply, str):
            return math.inf
        return sum(isinstance(checked(quad, text, self.prompt.categories), str) for quad in reply)

    def _stands(self, key: str, stored: StoredReply) -> bool:
        is_whole = isinstance(stored.get("content"), str) and "finish_reason" in stored
        return is_whole and (key in self._asked or _read(stored) not in (EMPTY, CUT_OFF))

    def _key(self, text: str, sample: int, attempt: int) -> str:
        return f"{digest([self._opening, tidy(text)])}-{sample}-{attempt}"


def answer_of(reply: Reply) -> Answer:
    """An unusable reply counts as one unreadable label."""
    return Answer([None] if isinstance(reply, str) else reply, cut_off=reply == CUT_OFF)


def cost_of(requests: Iterable[tuple[int, int]]) -> LabellingCost:
    """Of the values of `open_requests`."""
    sizes, tries = zip(*listed, strict=True) if (listed := list(requests)) else ((), ())
    tokens = (math.ceil(size / CHARACTERS_PER_TOKEN) for size in (sum(sizes), _REPLY_CHARACTERS * len(sizes)))
    return LabellingCost(len(sizes), sum(tries), *tokens)


def _read(stored: StoredReply) -> Reply:
    return prompts.read_reply(stored["content"], stored["finish_reason"])
