"""A teacher whose candidates are a model's replies: the stored ones first, then fresh ones."""

from collections.abc import Iterator
from copy import copy
from functools import cached_property, partial
from pathlib import Path

from asqp.addresses import Workdir
from asqp.data.quads import Example, tidy
from asqp.digests import digest
from asqp.registry import register
from asqp.rewrite.api import prompts
from asqp.rewrite.api.connection import Connection
from asqp.rewrite.teachers import Teacher, TeacherRequest, Unusable
from asqp.store import open_store
from asqp.store.answers import Answer


@register("api")
class ApiTeacher(Teacher):
    """One request is one try at one kind of rewrite of one sentence, so every subset and ablation can share it.

    A reply that is empty or cut off is provisional. It uses up its try for the teacher that got it, and a later one
    asks again if no other try gave a rewrite.
    """

    argument = "MODEL"

    def __init__(self, model: str, workdir: Workdir = Path("runs"), tries: int = 3) -> None:
        self.model, self.tries = model, tries
        self.identity = f"api:{model}:{prompts.VERSION}:{tries}"
        self._connection = Connection(model)
        #: While this is set, no request is sent.
        self.stop = self._connection.stop
        self.asks_again = True
        self._answers = open_store(workdir).answers("replies", digest(model))
        self._asked: set[str] = set()

    @classmethod
    def requested(cls, request: TeacherRequest) -> Teacher:
        return cls(request.argument, request.workdir, request.tries)

    @cached_property
    def settled(self) -> "ApiTeacher":
        """This teacher with provisional replies left standing, so that its rewrites are those that were used before."""
        twin = copy(self)
        twin.asks_again = False
        return twin

    def candidates(self, example: Example, kind: str) -> Iterator[str | Unusable]:
        open_keys = []
        for key in self.keys(example, kind):
            if (candidate := self._stored(key, example, kind)) is None:
                open_keys.append(key)
            else:
                yield candidate
        for key in open_keys:
            ask, stands = partial(self._ask, key, example, kind), partial(self._stands, key, example, kind)
            yield _candidate(self._answers.get_or_ask(key, ask, stands))

    def stored(self, example: Example, kind: str) -> Iterator[str | Unusable]:
        """The candidates that cost nothing."""
        return (candidate for candidate in self.by_try(example, kind).values() if candidate is not None)

    def by_try(self, example: Example, kind: str) -> dict[str, str | Unusable | None]:
        """The stored candidate under each key, or `None` if that try is open."""
        return {key: self._stored(key, example, kind) for key in self.keys(example, kind)}

    def was_asked(self, example: Example, kind: str) -> bool:
        """Whether the first try has a stored reply, if only a provisional one."""
        return self._answers.get(self.keys(example, kind)[0]) is not None

    def keys(self, example: Example, kind: str) -> list[str]:
        """One for each try."""
        request = digest(prompts.messages(example, kind))
        return [f"{request}-{attempt}" for attempt in range(self.tries)]

    def _stored(self, key: str, example: Example, kind: str) -> str | Unusable | None:
        reply = self._answers.get(key, partial(self._stands, key, example, kind))
        return None if reply is None else _candidate(reply)

    def _stands(self, key: str, example: Example, kind: str, reply: Answer) -> bool:
        """Whether a stored reply is whole, is to this request, and need not be asked for again."""
        match reply:
            case {"content": str(), "finish_reason": _, "source": str(source), "kind": stored_kind}:
                is_its_own = (tidy(source), stored_kind) == (tidy(example.text), kind)
                return is_its_own and (not self.asks_again or key in self._asked or not _is_provisional(reply))
        return False

    def _ask(self, key: str, example: Example, kind: str) -> Answer:
        reply = self._connection.complete(prompts.messages(example, kind), 1024 + len(example.text))
        self._asked.add(key)
        return {"model": self.model, "source": example.text, "kind": kind, **reply}


def _candidate(reply: Answer) -> str | Unusable:
    return prompts.read_reply(reply["content"], reply["finish_reason"])


def _is_provisional(reply: Answer) -> bool:
    candidate = _candidate(reply)
    return isinstance(candidate, Unusable) and candidate.reason in (prompts.EMPTY, prompts.CUT_OFF)
