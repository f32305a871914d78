"""Reading users' text files, and writing files that are either whole or absent."""

import codecs
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from asqp.errors import InputError

DATA_LIMIT = 500_000_000


def read_text(path: Path, limit: int = DATA_LIMIT) -> str:
    """The text of a UTF-8 file, or of a UTF-16 one with a byte-order mark, with `\\n` for line ends."""
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}). Give the path of a file.") from None
    if len(data) > limit:
        raise InputError(f"{path}: the file is over the limit of {limit / 1e6:g} MB. Split it.")
    encoding = "utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}:{line}: this is not UTF-8 text. Save the file as UTF-8.") from None
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise InputError(f"{path}:{line}: this is not text (it has a zero byte). Save the file as UTF-8.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


@contextmanager
def publishing(path: Path) -> Iterator[BinaryIO]:
    """A file to write to, which appears at `path` only once it is complete."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex}.partial")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def publish(path: Path, text: str) -> None:
    with publishing(path) as file:
        file.write(text.encode())
