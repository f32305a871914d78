"""Telling the formats of text files apart by their content."""

import re
from itertools import islice

from asqp.data.formats import HEAD_LINES, LINE_LIMIT, lines, objects, semeval, separated, tuples
from asqp.data.formats.json_rows import is_object


def format_of(text: str, name: object, labelled: bool) -> str:
    """`json`, `xml`, `tuples`, `acos`, `hashes`, `plain`, or a table's separator."""
    if objects.is_array(text):
        return "json"
    # JSON and XML may be one long line, so they are known by their start alone.
    start = text[: 2 * LINE_LIMIT].lstrip().partition("\n")[0].strip()
    if tuples.LABELS.search(start) and start.endswith("]") and len(start) <= LINE_LIMIT:
        return "tuples"
    if is_object(text):
        return "json"
    if semeval.is_xml(text):
        return "xml"
    if not (head := list(islice(filter(None, (line.strip() for _, line in lines(text, name))), HEAD_LINES))):
        return "plain"
    if kind := _with_word_offsets(head[:1]) or separated.separator(head, True) or _with_word_offsets(head):
        return kind
    if not labelled:  # a header of text alone is too like a sentence to be looked for below the first line
        prose = re.match(r"(content|comments?), ", head[0], re.IGNORECASE)
        return (not prose and separated.separator(head[:1], False)) or "plain"
    if any("####" in line for line in head):  # broken, but clear enough for an error
        return "tuples"
    return "json" if any(line.startswith("{") for line in head) else "plain"


def _with_word_offsets(head: list[str]) -> str | None:
    for line in head:
        if tuples.has_hash_offsets(line):
            return "hashes"
        if tuples.ACOS_LABEL.search(line):
            return "acos"
    return None
