"""Writing the store's JSON files with a checksum, and telling whether a stored file is whole."""

import errno
import json
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from asqp.errors import InputError
from asqp.files import publish

_CHECKSUM = "checksum"


class DamagedFile(InputError):
    """A file of the store is missing, or does not hold what was written to it."""

    def __init__(self, path: Path) -> None:
        super().__init__(f"{path}: the file is damaged. Launch the sweep, which makes it again.")


def write_checked(path: Path, value: Mapping[str, Any]) -> None:
    publish(path, json.dumps({**value, _CHECKSUM: _checksum(value)}))


def read_checked(path: Path) -> dict[str, Any]:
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


def is_whole_checkpoint(path: Path) -> bool:
    """torch does not check the checksums that it writes into its archives."""
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.testzip() is None
    except Exception as error:  # a damaged archive can raise almost anything
        if is_passing_trouble(error):
            raise
        return False


def is_passing_trouble(error: Exception) -> bool:
    """Whether the machine failed to read a file that may be whole. A damaged archive causes a seek before its start."""
    of_the_file = (None, errno.EINVAL, errno.ENOENT)
    return isinstance(error, MemoryError) or (isinstance(error, OSError) and error.errno not in of_the_file)
