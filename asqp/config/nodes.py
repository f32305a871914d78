"""YAML as a tree of nodes that know their place, so that any error can name its line.

The tree is built from the parser's events. That is where repeated keys, deep nesting and aliases that expand
without bound can still be seen and refused.
"""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import Any

import yaml

from asqp.errors import InputError, quoted, suggestion

SIZE_LIMIT = 1_000_000
DEPTH_LIMIT = 20
_WORDS: dict[str, Any] = (
    dict.fromkeys(("", "~", "null"))
    | dict.fromkeys(("true", "yes", "on"), True)
    | dict.fromkeys(("false", "no", "off"), False)
)


@dataclass(frozen=True)
class Node:
    #: A scalar, a list of nodes, or a dict of nodes.
    value: Any
    #: Such as `lowresource.yaml:9: axes.top_k`.
    place: str
    #: Characters, with aliases expanded.
    size: int = 1

    def error(self, message: str) -> InputError:
        return InputError(f"{self.place}: {message}")

    def plain(self) -> Any:
        if isinstance(self.value, dict):
            return {key: node.plain() for key, node in self.value.items()}
        return [node.plain() for node in self.value] if isinstance(self.value, list) else self.value

    def wrong(self, wanted: str) -> InputError:
        return self.error(not_allowed(self.plain(), wanted))

    def mapping(self, example: str, keys: Collection[str] | None = None) -> dict[str, "Node"]:
        if not isinstance(self.value, dict):
            raise self.wrong(f"keys and values, such as {example}")
        for key, node in self.value.items():
            if keys is not None and key not in keys:
                raise node.error(no_key(key, keys))
        return self.value


def not_allowed(value: Any, wanted: str) -> str:
    found = "nothing is given" if value is None else f"{quoted(value)} is not allowed"
    return f"{found}. Give {wanted}."


def no_key(key: str, keys: Collection[str]) -> str:
    return f"there is no key {quoted(key)}." + (suggestion(key, keys) or f" The keys here are {', '.join(keys)}.")


def key_path(path: str, key: str) -> str:
    """Such as `axes.top_k` or `axes.lexicon.min_count`. A key of another shape is quoted."""
    shown = key if re.fullmatch(r"[\w<-]{1,40}(\.\w{1,40})?", key) else quoted(key)
    return f"{path}.{shown}" if path else shown


def parse_yaml(text: str, origin: str, lines: bool = True) -> Node:
    """One YAML document. Places start with `origin`, and give the line if `lines`."""
    builder = _Builder(text, origin, lines)
    try:
        return builder.document()
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        place = f"{origin}:{mark.line + 1}" if mark and lines else origin
        problem = getattr(error, "problem", None) or " ".join(str(error).split())
        raise InputError(
            f"{place}: this is not valid YAML ({problem}). Check brackets and quotes, and indent with plain spaces."
        ) from None


class _Builder:
    def __init__(self, text: str, origin: str, lines: bool) -> None:
        self._text, self._origin, self._lines = text, origin, lines
        self._anchors: dict[str, Node] = {}
        self._events: Iterator[Any]

    def document(self) -> Node:
        self._events = yaml.parse(self._text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        next(self._events)
        if isinstance(next(self._events), yaml.StreamEndEvent):
            return Node(None, self._origin)
        root = self._node(next(self._events), "", 0)
        next(self._events)
        if not isinstance(event := next(self._events), yaml.StreamEndEvent):
            raise InputError(f"{self._place(event, '')}: a second YAML document starts here. Remove the `---`.")
        return root

    def _place(self, event: Any, path: str) -> str:
        line = f":{event.start_mark.line + 1}" if self._lines else ""
        return f"{self._origin}{line}: {path}" if path else f"{self._origin}{line}"

    def _node(self, event: Any, path: str, depth: int) -> Node:
        place = self._place(event, path)
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise InputError(f"{place}: *{event.anchor} refers to nothing. Define &{event.anchor} before it.")
            return self._anchors[event.anchor]
        if event.tag:
            raise InputError(f"{place}: YAML tags such as {quoted(event.tag)} are not supported. Remove the tag.")
        if isinstance(event, yaml.ScalarEvent):
            node = Node(event.value if event.style else _scalar(event.value), place, len(event.value) + 1)
        elif depth >= DEPTH_LIMIT:
            raise _too_deep(place)
        elif isinstance(event, yaml.SequenceStartEvent):
            items = [self._node(item, path, depth + 1) for item in self._until(yaml.SequenceEndEvent)]
            node = Node(items, place, 1 + sum(item.size for item in items))
        else:
            entries = self._entries(path, depth + 1)
            node = Node(entries, place, 1 + sum(len(key) + item.size for key, item in entries.items()))
        if node.size > SIZE_LIMIT:
            raise node.error("the file is over 1 MB once its aliases are expanded. Use fewer nested aliases.")
        if event.anchor:
            if _depth(node) > DEPTH_LIMIT:
                raise _too_deep(place)
            self._anchors[event.anchor] = node
        return node

    def _until(self, end: type) -> Iterator[Any]:
        while not isinstance(event := next(self._events), end):
            yield event

    def _entries(self, path: str, depth: int) -> dict[str, Node]:
        entries: dict[str, Node] = {}
        for event in self._until(yaml.MappingEndEvent):
            if not isinstance(event, yaml.ScalarEvent):
                raise InputError(f"{self._place(event, path)}: a key must be a word. Check the brackets.")
            inner = key_path(path, event.value)
            place = self._place(event, inner)
            if event.value in entries:
                raise InputError(f"{place}: the key is repeated (see {entries[event.value].place}). Remove one.")
            entries[event.value] = replace(self._node(next(self._events), inner, depth), place=place)
        if merged := entries.pop("<<", None):
            for source in merged.value if isinstance(merged.value, list) else [merged]:
                entries = source.mapping("<<: *defaults") | entries
        return entries


def _too_deep(place: str) -> InputError:
    return InputError(f"{place}: the nesting is over {DEPTH_LIMIT} levels deep. Check the brackets.")


def _depth(node: Node) -> int:
    if not isinstance(node.value, list | dict):
        return 0
    return 1 + max(map(_depth, node.value.values() if isinstance(node.value, dict) else node.value), default=0)


def _scalar(text: str) -> Any:
    """Unlike in YAML 1.1, `1e-4` is a number, `010` is ten, and a date is a string."""
    if re.fullmatch(r"[-+]?[0-9][0-9_]{0,30}", text):
        return int(text.replace("_", ""))
    if re.fullmatch(r"[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?", text):
        return float(text)
    return _WORDS.get(text.lower(), text)
