"""Reading users' text files, and writing files that are either whole or absent."""

import codecs
import os
import re
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from asqp.errors import InputError

DATA_LIMIT = 500_000_000
#: Bytes that Windows-1252 lacks, common UTF-8 in a file that is damaged elsewhere, or a word of another script.
_NOT_WESTERN = re.compile(
    rb"[\x81\x8d\x8f\x90\x9d]|[\xc2\xc3][\x80-\xbf]|\xe2[\x80-\xbf]{2}|\xf0\x9f|\xef\xbb\xbf|[\xc0-\xff][\xa1-\xff]{3}"
)


def read_text(path: Path, limit: int = DATA_LIMIT) -> str:
    return decoded(read_bytes(path, limit), path)


def read_bytes(path: Path, limit: int = DATA_LIMIT) -> bytes:
    try:
        with path.open("rb") as file:
            return limited(file, path, limit, os.fstat(file.fileno()).st_size)
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}). Give the path of a file.") from None


def limited(file: BinaryIO, name: object, limit: int = DATA_LIMIT, size: int = 0) -> bytes:
    """The rest of a stream. One whose `size` is known to be too large is not read."""
    if size > limit or len(data := file.read(limit + 1)) > limit:
        raise InputError(f"{name}: the file is over the limit of {limit / 1e6:g} MB. Split it.")
    return data


def decoded(data: bytes, name: object, note: Callable[[str], None] = lambda _: None, first_line: int = 1) -> str:
    """UTF-8, UTF-16 with a byte-order mark, or else Windows-1252, as text with `\\n` for line ends."""
    encoding = "utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = first_line + data.count(b"\n", 0, error.start)
        if encoding == "utf-16" or _NOT_WESTERN.search(data):
            raise InputError(
                f"{name}:{line}: this is not UTF-8 or Windows-1252 text. Save the file as UTF-8."
            ) from None
        text = data.decode("cp1252")
        note(f"{name}:{line}: this is not UTF-8, so it is read as Windows-1252.")
    if "\0" in text:
        line = first_line + text.count("\n", 0, text.index("\0"))
        raise InputError(f"{name}:{line}: this is not text (it has a zero byte). Save the file as UTF-8.")
    return text.replace("\r\n", "\n").replace("\r", "\n").replace("\n\ufeff", "\n")  # files that were joined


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
