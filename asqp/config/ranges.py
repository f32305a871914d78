"""The values among which a search chooses for one setting."""

from dataclasses import dataclass
from typing import Annotated, Any

from asqp.config.choices import defined_as, dotted_spelling, each_setting, setting_value, setting_values
from asqp.config.nodes import no_key, not_allowed
from asqp.config.settings import ABOUT
from asqp.config.validation import Refusal, takes

_EXAMPLE = "{low: 1e-5, high: 1e-3, log: true}, or a list of values"
_PARTS = ("low", "high", "log")


@dataclass(frozen=True)
class Range:
    #: The choices, or the lowest and the highest number.
    values: tuple[Any, ...]
    #: `choice`, `linear` or `log`.
    scale: str = "choice"

    def __contains__(self, value: Any) -> bool:
        if self.scale == "choice":
            return value in self.values
        return value is not None and bool(self.values[0] <= value <= self.values[1])

    def rounded(self, value: Any) -> Any:
        """Three digits are more than dev F1 can tell apart, and they fit a table."""
        if self.scale == "choice" or isinstance(value, int):
            return value
        return min(max(float(f"{value:.3g}"), self.values[0]), self.values[1])


def range_of(name: str, given: Any) -> Range:
    """Raises a `Refusal` if the setting cannot be searched among these values."""
    if name in ABOUT and not ABOUT[name].searchable:
        raise Refusal(f"dev F1 cannot choose among values of {name}. Make it an axis.", name)
    if isinstance(given, list):
        if len(values := given and setting_values(name, given)) < 2:
            raise Refusal(not_allowed(given, "at least two values, or move a single one to base"), name)
        return Range(tuple(values))
    if not isinstance(given, dict):
        raise Refusal(not_allowed(given, f"keys and values, such as {_EXAMPLE}"), name)
    if unknown := [key for key in given if key not in _PARTS]:
        raise Refusal(no_key(unknown[0], _PARTS) + dotted_spelling(name, given), name, unknown[0])
    if not {"low", "high"} <= given.keys():
        raise Refusal(f"a range needs both low and high, as in {_EXAMPLE}.", name)
    low, high = (setting_value(name, given[end], end) for end in ("low", "high"))
    if not {type(low), type(high)} <= {int, float}:
        raise Refusal(f"low and high are for numbers. Give {name} a list of values.", name)
    if low >= high:
        raise Refusal(not_allowed(given["high"], f"a number above low, which is {low:g}"), name, "high")
    if not isinstance(log := given.get("log", False), bool):
        raise Refusal(not_allowed(log, "true or false"), name, "log")
    if log and low <= 0:
        raise Refusal(not_allowed(given["low"], "a number above 0, or remove `log: true`"), name, "low")
    return Range((low, high), "log" if log else "linear")


Ranges = Annotated[
    dict[str, Any],
    takes("keys and values, such as {lr: {low: 1e-5, high: 1e-3, log: true}}"),
    each_setting(range_of, "no setting is named. Name one, as in {batch_size: [8, 16]}."),
    defined_as("ranges"),
]
