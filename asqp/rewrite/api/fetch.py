"""Getting many sentences' replies at once, and saying beforehand what that will take."""

import math
import threading
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from typing import NamedTuple, TypeVar

from asqp.data.quads import Example
from asqp.rewrite.api import prompts
from asqp.rewrite.api.options import number_from
from asqp.rewrite.api.teacher import ApiTeacher
from asqp.rewrite.api.watchdog import USABLE, Watchdog
from asqp.rewrite.augment import PER_SENTENCE, kinds_for, rewrite_one
from asqp.rewrite.gate import Gate, Rejected

T = TypeVar("T")
CHARACTERS_PER_TOKEN = 4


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


class _Stored(NamedTuple):
    #: For each kind that is not settled: its tries left, and whether it is asked for however the others turn out.
    open: list[tuple[str, list[str], bool]]
    #: The replies that stand, as `Watchdog` counts them.
    replies: Counter[str]


def fetch(wants: Iterable[Want], progress: Callable[[int, int], None] = lambda _, __: None) -> None:
    """Stores the replies that `rewrite_all` will look for. `progress` is told the sentences done, and of how many.

    Raises `InputError` if nearly all of a teacher's replies are unusable, unless it is one that does not ask again.
    After an error or an interrupt nothing more is sent, and the replies under way are awaited and stored.
    """
    stored = {want: _look_up(want) for want in dict.fromkeys(wants)}
    watchdogs = {want.teacher: Watchdog(want.teacher.model) for want in stored if want.teacher.asks_again}
    settled = [(want, found.replies) for want, found in stored.items() if not found.open and want.teacher in watchdogs]
    # Stored refusals count only at the end, or they would stop a job each time that it is taken up again.
    for want, replies in settled:
        watchdogs[want.teacher].count(Counter({USABLE: replies[USABLE]}))
    is_new = {
        want: not want.teacher.was_asked(want.example, found.open[0][0]) for want, found in stored.items() if found.open
    }

    def follow(want: Want, replies: Counter[str]) -> None:
        if want.teacher in watchdogs:
            watchdogs[want.teacher].follow(replies, is_new[want])

    # Sentences that failed before come last, so that they cannot keep the others waiting for good.
    asked = sorted(is_new, key=is_new.__getitem__, reverse=True)
    side_by_side(asked, _ask, follow, {want.teacher.stop for want in asked}, progress)
    for want, replies in settled:
        watchdogs[want.teacher].count(Counter({reason: replies[reason] for reason in prompts.UNUSABLE}))
    for watchdog in watchdogs.values():
        watchdog.conclude()


def _ask(want: Want) -> Counter[str]:
    rewritten, rejections = rewrite_one(*want)
    reasons = [each.reason if each.reason in prompts.UNUSABLE else USABLE for each in rejections]
    return Counter(reasons + [USABLE] * len(rewritten))


def side_by_side(
    wants: Sequence[T],
    ask: Callable[[T], Counter[str]],
    follow: Callable[[T, Counter[str]], None],
    stops: Collection[threading.Event],
    progress: Callable[[int, int], None],
) -> None:
    """`follow` is told what `ask` gives for each, by one thread at a time. After an error, `stops` end the requests."""
    if not wants:
        return
    following = threading.Lock()

    def stop() -> None:
        for event in stops:
            event.set()

    def work(want: T) -> None:
        try:
            replies = ask(want)
            with following:
                follow(want, replies)
        except CancelledError:
            pass
        except BaseException:
            stop()  # here, or this thread would send the next request before the main one wakes
            raise

    pool = ThreadPoolExecutor(int(number_from("ASQP_API_CONCURRENCY", 8, 1, 256)))
    try:
        progress(0, len(wants))
        for done, future in enumerate(as_completed([pool.submit(work, want) for want in wants]), 1):
            future.result()
            progress(done, len(wants))
    finally:
        stop()
        pool.shutdown(cancel_futures=True)
        for event in stops:
            event.clear()


def cost(wants: Iterable[Want]) -> Cost:
    """Of what `fetch` would send. A request that several wants share counts once."""
    sure: dict[tuple[str, str], tuple[float, float]] = {}
    possible = set()
    for want in dict.fromkeys(wants):
        for kind, keys, is_sure in _look_up(want).open:
            possible |= {(want.teacher.model, key) for key in keys}
            if is_sure:
                asked = sum(len(message["content"]) for message in prompts.messages(want.example, kind))
                sure[want.teacher.model, keys[0]] = asked, 1.5 * len(want.example.text) + 40
    tokens = (math.ceil(sum(sizes[side] for sizes in sure.values()) / CHARACTERS_PER_TOKEN) for side in (0, 1))
    return Cost(len(sure), len(possible), *tokens)


def _look_up(want: Want) -> _Stored:
    found, accepted = _Stored([], Counter()), 0
    for kind in kinds_for(want.example, want.mode, want.tau):
        if accepted == PER_SENTENCE:
            break
        tries = want.teacher.by_try(want.example, kind)
        stored = [candidate for candidate in tries.values() if candidate is not None]
        found.replies.update(USABLE if isinstance(candidate, str) else candidate.reason for candidate in stored)
        if any(isinstance(text, str) and _passes(want, text, kind) for text in stored):
            accepted += 1
        elif left := [key for key, candidate in tries.items() if candidate is None]:
            found.open.append((kind, left, accepted + len(found.open) < PER_SENTENCE))
    if found.open and accepted == PER_SENTENCE and want.teacher.asks_again:  # a later probe took the open one's place
        return _look_up(want._replace(teacher=want.teacher.settled))
    return found


def _passes(want: Want, text: str, kind: str) -> bool:
    try:
        want.gate.admit(want.example, text, kind)
    except Rejected:
        return False
    return True
