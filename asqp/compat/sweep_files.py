"""The readers of a sweep file's parts that 0.4.0 had, over the declarations in `config.spec`."""

from collections.abc import Callable, Mapping
from typing import Annotated, Any

from pydantic import AfterValidator, TypeAdapter

from asqp.config.nodes import Node
from asqp.config.ranges import Range, range_of
from asqp.config.spec import KEYS, Spec, read_spec
from asqp.config.validation import validated


def _reader(key: str) -> Callable[[Any, Node], Any]:
    def read(self: Any, node: Node) -> Any:
        return getattr(read_spec({"name": Node("sweep", node.place), key: node}), key)

    return read


class SpecReader:
    """Has one method for each key of a sweep file."""

    KEYS = KEYS

    def read(self, entries: Mapping[str, Node]) -> Spec:
        return read_spec(entries)


for _key in KEYS:
    setattr(SpecReader, _key, _reader(_key))


def read_range(name: str, node: Node, setting: Callable[[str, Node], Any]) -> Range:
    """`setting` checks one value of a setting."""

    def checked(_: Any) -> Range:
        given = node.plain()
        if isinstance(given, list):
            given = [setting(name, item) for item in node.value]
        elif isinstance(given, dict):
            given |= {end: setting(name, node.value[end]) for end in ("low", "high") if end in given}
        return range_of(name, given)

    found: Range = validated(TypeAdapter(Annotated[Any, AfterValidator(checked)]), Node({name: node}, node.place))
    return found
