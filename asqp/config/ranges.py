"""The values among which a search chooses for one setting."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from asqp.config.nodes import Node

#: These change what dev F1 is measured on, or have no bearing on it.
_NOT_SEARCHED = ("dataset", "eval_limit", "attack")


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


def read_range(name: str, node: Node, setting: Callable[[str, Node], Any]) -> Range:
    """`setting` checks one value of a setting."""
    if name in _NOT_SEARCHED:
        raise node.error(f"dev F1 cannot choose among values of {name}. Make it an axis.")
    if isinstance(node.value, list):
        if len(values := tuple(dict.fromkeys(setting(name, item) for item in node.value))) < 2:
            raise node.wrong("at least two values, or move a single one to base")
        return Range(values)
    example = "{low: 1e-5, high: 1e-3, log: true}, or a list of values"
    parts = node.mapping(example, ("low", "high", "log"))
    if not {"low", "high"} <= parts.keys():
        raise node.error(f"a range needs both low and high, as in {example}.")
    low, high = setting(name, parts["low"]), setting(name, parts["high"])
    if not {type(low), type(high)} <= {int, float}:
        raise node.error(f"low and high are for numbers. Give {name} a list of values.")
    if low >= high:
        raise parts["high"].wrong(f"a number above low, which is {low:g}")
    if (log := parts.get("log")) and not isinstance(log.value, bool):
        raise log.wrong("true or false")
    if log and log.value and low <= 0:
        raise parts["low"].wrong("a number above 0, or remove `log: true`")
    return Range((low, high), "log" if log and log.value else "linear")
