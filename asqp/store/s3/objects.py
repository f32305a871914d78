"""The objects under `store/` as files, and the listings that spare a request for each."""

import os
import tempfile
import weakref
from dataclasses import dataclass, field
from typing import BinaryIO, Literal

from asqp.cache import cache_folder
from asqp.store.s3.bucket import Bucket, Listed

Parts = tuple[str, ...]
_ROOT = "store"
#: The kinds that have a folder for each run.
_OF_RUNS = ("rungs", "runs", "trainings")


def scratch_file() -> BinaryIO:
    """It has no name, so a killed process leaves nothing. The system's folder may be too small for a checkpoint."""
    cache_folder().mkdir(parents=True, exist_ok=True)
    return tempfile.TemporaryFile(dir=cache_folder())


@dataclass
class _Known:
    folders: dict[Parts, dict[str, Listed | None]] = field(default_factory=dict)
    #: The kinds of which every folder is known.
    whole: tuple[str, ...] = ()

    def of(self, folder: Parts) -> dict[str, Listed | None] | None:
        return self.folders.get(folder, {} if folder[:1] and folder[0] in self.whole else None)

    def add(self, parts: Parts, listed: Listed | None) -> None:
        if len(parts) > 1 and (entries := self.of(parts[:-1])) is not None:
            self.folders.setdefault(parts[:-1], entries)[parts[-1]] = listed
        if len(parts) > 2:
            self.add(parts[:-1], None)


class Objects:
    """It asks the server every time until `survey` is called. From then on it keeps each listing until `forget`."""

    def __init__(self, bucket: Bucket) -> None:
        self.bucket, self.keeps_listings = bucket, False
        self._known = _Known()

    def survey(self) -> None:
        if self._known.whole:
            return
        known = _Known(whole=_OF_RUNS)
        for kind in _OF_RUNS:
            for name, listed in self.bucket.below(f"{_ROOT}/{kind}").items():
                known.add(tuple(name.split("/")[1:]), listed)
        self._known, self.keeps_listings = known, True

    def forget(self) -> None:
        self._known = _Known()  # a listing that another thread has under way then goes into the old one

    def children(self, folder: Parts) -> dict[str, Listed | None]:
        if (entries := (known := self._known).of(folder)) is None:
            entries = self.bucket.children(_name(folder))
            if self.keeps_listings:
                known.folders[folder] = entries
        return dict(entries)

    def listed(self, parts: Parts) -> Listed | None:
        entries = self._known.of(parts[:-1])
        return self.bucket.head(_name(parts)) if entries is None else entries.get(parts[-1])

    def write(self, parts: Parts, content: bytes | BinaryIO) -> None:
        listed = self.bucket.write(_name(parts), content)
        self._known.add(parts, listed)

    def delete(self, parts: Parts) -> None:
        if (entries := self._known.of(parts[:-1])) is None or parts[-1] in entries:
            self.bucket.delete(_name(parts))
            (entries or {}).pop(parts[-1], None)


class StoredObject:
    """This is a `StoredFile`."""

    def __init__(self, objects: Objects, parts: Parts) -> None:
        self._objects, self.parts, self.name = objects, parts, parts[-1]
        #: The version that was last downloaded, since a checkpoint is opened once to be checked and once to be read.
        self._copy: tuple[str, BinaryIO] | None = None

    def __str__(self) -> str:
        return str(self._objects.bucket.address / _name(self.parts))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, StoredObject) and str(other) == str(self)

    def __hash__(self) -> int:
        return hash(self.parts)

    def exists(self) -> bool:
        return self._objects.listed(self.parts) is not None

    def stat(self) -> Listed:
        if (listed := self._objects.listed(self.parts)) is None:
            raise FileNotFoundError(str(self))
        return listed

    def read_bytes(self) -> bytes:
        return self._objects.bucket.read(_name(self.parts))

    def open(self, mode: Literal["rb"]) -> BinaryIO:
        listed = self.stat()
        if not (self._copy and self._copy[0] == listed.etag):
            weakref.finalize(self, (file := scratch_file()).close)
            self._copy = self._objects.bucket.download(_name(self.parts), listed, file).etag, file
        stream = os.fdopen(os.dup(self._copy[1].fileno()), "rb")
        stream.seek(0)
        return stream

    def touch(self) -> None:
        self._objects.write(self.parts, self.read_bytes() if self.exists() else b"")

    def unlink(self, missing_ok: bool = False) -> None:
        self._objects.delete(self.parts)


def _name(parts: Parts) -> str:
    return "/".join((_ROOT, *parts))
