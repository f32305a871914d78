"""Stopping a teacher whose replies are nearly all unusable, before a whole dataset is paid for."""

from collections import Counter

from asqp.errors import InputError
from asqp.rewrite.api.prompts import CUT_OFF, EMPTY, NOT_JSON, REFUSED, UNUSABLE

#: What a reply counts as if it holds a rewrite, whether or not the gate takes that.
USABLE = "usable"
_NEARLY_ALL = 0.9
#: So many sentences are enough to judge by.
_SENTENCES = 10
_ASKED_AGAIN = " The same command asks for these replies again."
_REMEDIES = {
    CUT_OFF: "The model does not finish within the tokens that it can get, as happens when it thinks at length. Turn "
    f"its thinking off at the server, give it a longer context there, or name another model.{_ASKED_AGAIN}",
    EMPTY: f"The model says nothing. Check the server's log and chat template, or name another model.{_ASKED_AGAIN}",
    REFUSED: "The endpoint's content filter holds them back. Name another model, such as a local one.",
    NOT_JSON: "The model does not keep to the format. Name another model, such as a larger one.",
}


class Watchdog:
    """Follows one teacher through one job. Replies are counted by the reason why they are unusable, or as `USABLE`."""

    def __init__(self, model: str, wanted: str = "rewrite") -> None:
        self._model, self._wanted = model, wanted
        self._replies = Counter[str]()
        self._sentences = 0
        #: The replies for each new sentence since the last one that had a usable reply.
        self._streak: list[Counter[str]] = []

    def count(self, replies: Counter[str]) -> None:
        """Takes in the replies for a sentence that needs no request."""
        self._replies += replies

    def follow(self, replies: Counter[str], is_new: bool) -> None:
        """Takes in the replies for a sentence that was just asked about. Raises `InputError` if going on is futile.

        A few sentences may fail at every launch, so only new ones show that a teacher has stopped working.
        """
        self.count(replies)
        self._sentences += 1
        if replies[USABLE]:
            self._streak = []
            return
        self._streak += [replies] * is_new
        if len(self._streak) >= _SENTENCES:
            self._judge(sum(self._streak, Counter()), "its last")
        if self._sentences >= _SENTENCES:
            self._judge(self._replies, "its")

    def conclude(self) -> None:
        """Raises `InputError` if nearly all of the job's replies are unusable."""
        if self._replies != Counter([REFUSED]):  # one refusal says something of its sentence only
            self._judge(self._replies, "its")

    def _judge(self, replies: Counter[str], which: str) -> None:
        unusable = Counter({reason: replies[reason] for reason in UNUSABLE if replies[reason]})
        if unusable and unusable.total() >= _NEARLY_ALL * replies.total():
            reasons = ", ".join(f"{reason}: {times}" for reason, times in unusable.most_common())
            raise InputError(
                f"api:{self._model}: {unusable.total()} of {which} {replies.total()} replies hold no {self._wanted} "
                f"({reasons}). {_REMEDIES[unusable.most_common(1)[0][0]]}"
            )
