"""Getting many sentences' replies at once, and saying beforehand what that will take."""

import math
from collections.abc import Callable, Iterable
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from typing import NamedTuple

from asqp.data.quads import Example
from asqp.rewrite.api import prompts
from asqp.rewrite.api.options import number_from
from asqp.rewrite.api.teacher import ApiTeacher
from asqp.rewrite.augment import PER_SENTENCE, kinds_for, rewrite_one
from asqp.rewrite.gate import Gate, Rejected

_CHARACTERS_PER_TOKEN = 4


class Want(NamedTuple):
    """The arguments of `rewrite_one`."""

    example: Example
    mode: str
    teacher: ApiTeacher
    tau: int
    gate: Gate


class Cost(NamedTuple):
    #: If every fresh reply is accepted. The tokens are those of these requests, judged by their length.
    requests: int
    #: If every one is rejected.
    requests_at_most: int
    input_tokens: int
    output_tokens: int

    def __str__(self) -> str:
        return (
            f"{self.requests:,} requests to teachers, of about {self.input_tokens:,} input and {self.output_tokens:,} "
            f"output tokens; up to {self.requests_at_most:,} requests if rewrites are rejected"
        )


def fetch(wants: Iterable[Want], progress: Callable[[int, int], None] = lambda _, __: None) -> None:
    """Stores the replies that `rewrite_all` will look for. `progress` is told the sentences done, and of how many.

    After an error or an interrupt nothing more is sent, and the replies under way are awaited and stored.
    """
    if not (missing := [want for want in dict.fromkeys(wants) if _open_requests(want)]):
        return
    teachers = {want.teacher for want in missing}

    def stop() -> None:
        for teacher in teachers:
            teacher.stop.set()

    def work(want: Want) -> None:
        try:
            rewrite_one(*want)
        except CancelledError:
            pass
        except BaseException:
            stop()  # here, or this thread would send the next request before the main one wakes
            raise

    pool = ThreadPoolExecutor(int(number_from("ASQP_API_CONCURRENCY", 8, 1, 256)))
    try:
        progress(0, len(missing))
        for done, future in enumerate(as_completed([pool.submit(work, want) for want in missing]), 1):
            future.result()
            progress(done, len(missing))
    finally:
        stop()
        pool.shutdown(cancel_futures=True)
        for teacher in teachers:
            teacher.stop.clear()


def cost(wants: Iterable[Want]) -> Cost:
    """Of what `fetch` would send. A request that several wants share counts once."""
    sure: dict[tuple[str, str], tuple[float, float]] = {}
    possible = set()
    for want in dict.fromkeys(wants):
        for kind, keys, is_sure in _open_requests(want):
            possible |= {(want.teacher.model, key) for key in keys}
            if is_sure:
                asked = sum(len(message["content"]) for message in prompts.messages(want.example, kind))
                sure[want.teacher.model, keys[0]] = asked, 1.5 * len(want.example.text) + 40
    tokens = (math.ceil(sum(sizes[side] for sizes in sure.values()) / _CHARACTERS_PER_TOKEN) for side in (0, 1))
    return Cost(len(sure), len(possible), *tokens)


def _open_requests(want: Want) -> list[tuple[str, list[str], bool]]:
    """For each kind that is not settled: its tries left, and whether it is asked for however the others turn out."""
    found: list[tuple[str, list[str], bool]] = []
    accepted = 0
    for kind in kinds_for(want.example, want.mode, want.tau):
        if accepted == PER_SENTENCE:
            break
        stored = list(want.teacher.stored(want.example, kind))
        if any(isinstance(text, str) and _passes(want, text, kind) for text in stored):
            accepted += 1
        elif left := want.teacher.keys(want.example, kind)[len(stored) :]:
            found.append((kind, left, accepted + len(found) < PER_SENTENCE))
    return found


def _passes(want: Want, text: str, kind: str) -> bool:
    try:
        want.gate.admit(want.example, text, kind)
    except Rejected:
        return False
    return True
