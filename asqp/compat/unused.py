"""What 0.4.0 offered and the package no longer uses itself."""

from typing import Any

from asqp.targets.templates import template_for


class Pace:
    """The time left, from the work done since the first sign of any: the workers' start says nothing of the pace."""

    #: Fewer seconds than this give a wild guess.
    SETTLING = 30

    def __init__(self) -> None:
        self._first: tuple[float, float] | None = None

    def seconds_left(self, now: float, done: float, left: float) -> float | None:
        if not done:
            return None
        began, done_then = self._first = self._first or (now, done)
        if now - began < self.SETTLING or done <= done_then:
            return None
        return left * (now - began) / (done - done_then)


def load_backbone(name: str, dropout: float | None = None, device: str | None = None, frozen: bool = False) -> Any:
    from asqp.model.load import load

    return load(name, dropout, device, frozen)


def codec(self: Any, backbone: Any) -> Any:
    """A method of `Manifest`."""
    return backbone.codec(template_for(self.template, self.orders[0]), self.categories, self.fast)
