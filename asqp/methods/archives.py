"""What a method's `save` wrote, as one zip archive: a checkpoint that is whole or absent, with checksums."""

import json
import zipfile
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO

from asqp.store.checksums import StoredFile

_RECORD = ".asqp-record.json"


def archived(save: Callable[[Path], None], record: dict[str, Any]) -> Callable[[BinaryIO], None]:
    """Calls `save` now, and gives a function that writes the archive."""
    scratch = TemporaryDirectory(prefix="asqp-")
    save(Path(scratch.name))
    Path(scratch.name, _RECORD).write_text(json.dumps(record))

    def write(file: BinaryIO) -> None:
        with scratch as folder, zipfile.ZipFile(file, "w", strict_timestamps=False) as archive:
            for path in sorted(Path(folder).rglob("*")):
                archive.write(path, path.relative_to(folder))

    return write


def is_archive(checkpoint: StoredFile) -> bool:
    """False for a checkpoint of torch, which is a zip archive too."""
    with checkpoint.open("rb") as file, zipfile.ZipFile(file) as archive:
        return _RECORD in archive.namelist()


def unpack(file: BinaryIO, folder: Path) -> dict[str, Any]:
    """Writes the saved files into the folder, and gives the record."""
    with zipfile.ZipFile(file) as archive:
        archive.extractall(folder, [name for name in archive.namelist() if name != _RECORD])
        return dict(json.loads(archive.read(_RECORD)))


def unpacked(file: BinaryIO) -> tuple[TemporaryDirectory[str], dict[str, Any]]:
    folder = TemporaryDirectory(prefix="asqp-")
    return folder, unpack(file, Path(folder.name))
