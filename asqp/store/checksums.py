"""The store's files, their checksums, and telling whether one is whole."""

import json
import zipfile
import zlib
from collections.abc import Mapping
from typing import Any, BinaryIO, Literal, Protocol

from asqp.errors import InputError, is_passing_trouble

_CHECKSUM = "checksum"


class StoredFile(Protocol):
    """One file of a store. `str` gives its place for a message. In a folder it is a `Path`."""

    @property
    def name(self) -> str: ...

    def exists(self) -> bool: ...

    def open(self, mode: Literal["rb"]) -> BinaryIO: ...

    def read_bytes(self) -> bytes: ...

    def stat(self) -> Any:
        """With `st_size` and `st_mtime_ns`."""

    def touch(self) -> None: ...

    def unlink(self, missing_ok: bool = False) -> None: ...


class DamagedFile(InputError):
    """A file of the store is missing, or does not hold what was written to it."""

    def __init__(self, path: StoredFile) -> None:
        super().__init__(f"{path}: the file is damaged. Launch the sweep, which makes it again.")


def with_checksum(value: Mapping[str, Any]) -> str:
    return json.dumps({**value, _CHECKSUM: _checksum(value)})


def read_checked(path: StoredFile) -> dict[str, Any]:
    """Raises `DamagedFile`. Files of releases before 0.5 have no checksum, and need only be whole JSON."""
    try:
        value = json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError):
        raise DamagedFile(path) from None
    if not isinstance(value, dict) or (_CHECKSUM in value and value.pop(_CHECKSUM) != _checksum(value)):
        raise DamagedFile(path)
    return value


def _checksum(value: Mapping[str, Any]) -> int:
    return zlib.crc32(json.dumps(value).encode())


def is_whole_checkpoint(path: StoredFile) -> bool:
    """torch does not check the checksums that it writes into its archives."""
    try:
        with path.open("rb") as file, zipfile.ZipFile(file) as archive:
            return archive.testzip() is None
    except Exception as error:  # a damaged archive can raise almost anything
        if is_passing_trouble(error):
            raise
        return False
