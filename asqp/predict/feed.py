"""The texts of standard input, as they come."""

import codecs
from collections.abc import Callable, Iterator
from typing import BinaryIO

from asqp.data.formats import LINE_LIMIT, long_line
from asqp.data.formats.workbook import is_workbook
from asqp.data.labels import without_bom
from asqp.data.texts.read import begins_as_lines, read_texts
from asqp.files import DATA_LIMIT, decoded, limited

NAME = "standard input"
_CHUNK = 2**16


def arrivals(stream: BinaryIO, note: Callable[[str], None], as_lines: bool = False) -> Iterator[list[str]]:
    """Plain lines are given without waiting for more. Any other format is read to its end first."""

    def more() -> bytes:
        return bytes(getattr(stream, "read1", stream.read)(_CHUNK))

    data = b""
    while b"\n" not in data.lstrip() and len(data) < 4 * LINE_LIMIT and (chunk := more()):
        data += chunk
    head = data[: data.rfind(b"\n") + 1]
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    if wide or is_workbook(data) or not head.strip() or not (as_lines or begins_as_lines(decoded(head, NAME), NAME)):
        yield read_texts(data + limited(stream, NAME, DATA_LIMIT), NAME, note, as_lines)
        return
    line, ended = 1, False
    while data or not ended:
        whole = len(data) if ended else data.rfind(b"\n") + 1
        if texts := decoded(data[:whole], NAME, note, line).removesuffix("\n").split("\n") * bool(whole):
            for number, text in enumerate(texts, line):
                if len(text) > LINE_LIMIT:
                    raise long_line(f"{NAME}:{number}")
            yield list(map(without_bom, texts))
        line, data = line + len(texts), data[whole:]
        if len(data) > 4 * LINE_LIMIT:
            raise long_line(f"{NAME}:{line}")
        if not ended:
            ended = not (chunk := more())
            data += chunk
