"""The store in a bucket, with the names that it has in a folder."""

import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from hashlib import md5
from pathlib import Path
from typing import Any, BinaryIO

from asqp.addresses import S3Address
from asqp.cache import cache_folder
from asqp.digests import digest
from asqp.files import publishing
from asqp.model.locate import Located
from asqp.store.answers import Answers
from asqp.store.checksums import DamagedFile, StoredFile
from asqp.store.s3.answers import S3Answers
from asqp.store.s3.bucket import bucket_at
from asqp.store.s3.lease import Lease
from asqp.store.s3.local_copy import LocalCopy
from asqp.store.s3.models import fetch_model, send_model
from asqp.store.s3.objects import Objects, StoredObject, scratch_file
from asqp.store.store import Record, Store, checked_rows, rows_text

#: The document with every run's record, so that a plan need not read each run's files, and how often it is written.
_INDEX, _INDEX_SECONDS = ("index", "records"), 30


class S3Store(Store):
    is_remote = True

    def __init__(self, workdir: S3Address) -> None:
        self._bucket = bucket_at(workdir)
        self._objects, self._copy = Objects(self._bucket), LocalCopy(self._bucket)
        self._has_news, self._indexed_at = False, time.monotonic()
        super().__init__(workdir, self._copy)

    def _file(self, *parts: str) -> StoredObject:
        return StoredObject(self._objects, parts)

    def _list(self, *parts: str) -> list[str]:
        return list(self._objects.children(parts))

    @contextmanager
    def writing(self, file: StoredFile) -> Iterator[BinaryIO]:
        assert isinstance(file, StoredObject)
        with scratch_file() as stream:
            yield stream
            self._objects.write(file.parts, stream)

    def _write(self, file: StoredFile, text: str) -> None:
        assert isinstance(file, StoredObject)
        self._objects.write(file.parts, text.encode())

    def partials(self, training: str | None = None) -> list[StoredFile]:
        return []

    def answers(self, kind: str, model: str) -> Answers:
        return S3Answers(self._bucket, f"store/{kind}/{model}")

    @contextmanager
    def _lock(self) -> Iterator[None]:
        with (
            self._copy.seat() as seat,
            Lease(self._bucket, seat, self.on_lost).held(),
            self._copy.kept_up(lambda: self._save_index(_INDEX_SECONDS)),
        ):
            self.survey()
            try:
                yield
            finally:
                self._save_index(0)

    def check_lock(self) -> None:
        self._bucket.fence()

    @contextmanager
    def marked(self) -> Iterator[StoredFile]:
        (marker := self._file("launches", uuid.uuid4().hex)).touch()
        try:
            yield marker
        finally:
            with suppress(OSError):  # the next launch deletes it
                marker.unlink()

    def shows(self, marker: StoredFile) -> bool:
        return self._file("launches", marker.name).exists()

    def try_writing(self) -> None:
        self._write(probe := self._file("probes", uuid.uuid4().hex), "")
        probe.unlink()

    def survey(self) -> None:
        self._objects.survey()

    def refresh(self, *runs: str) -> None:
        self._objects.forget()

    def add_model(self, model: Located) -> None:
        send_model(self._bucket, model)

    def model(self, identity: str) -> Path | None:
        return fetch_model(self._bucket, identity)

    def add_rows(self, rows: Sequence[Mapping[str, Any]]) -> str:
        """Most servers tag an object with its MD5, so one listing tells which subsets are there and whole."""
        if self._objects.keeps_listings:
            listed = self._objects.children(("data",)).get(f"{(key := digest(rows))}.jsonl")
            if listed and listed.etag.strip('"') == md5(rows_text(rows).encode(), usedforsecurity=False).hexdigest():
                return key
        return super().add_rows(rows)

    def rows(self, key: str) -> list[dict[str, Any]]:
        """They are named for their content, so a node keeps them."""
        with suppress(DamagedFile, OSError):
            return checked_rows(cache_folder() / "data" / f"{key}.jsonl", key)
        rows = checked_rows(file := self._file("data", f"{key}.jsonl"), key)
        with suppress(OSError), publishing(cache_folder() / "data" / file.name) as copy, file.open("rb") as stream:
            copy.write(stream.read())
        return rows

    def record(self, run: str) -> Record:
        """An entry of the index counts only for the very objects that it was made from."""
        if not self._objects.keeps_listings:
            return super().record(run)
        listings = [self._objects.children(folder) for folder in self._result_folders(run)]
        if not any(listings):
            return Record()
        stamp = digest([sorted(listing.items()) for listing in listings])
        if (entry := self._index.get(run)) and entry[0] == stamp:
            return Record(dict(entry[1]), entry[2], counts=dict(entry[3]))
        record = super().record(run)
        if not self.damaged.intersection([*self._measured(run), self._predictions(run)]):
            self._index[run] = [stamp, list(record.scores.items()), record.final, list(record.counts.items())]
            self._has_news = True
        return record

    @cached_property
    def _index(self) -> dict[str, Any]:
        return self.document(*_INDEX) or {}

    def _save_index(self, after_seconds: float) -> None:
        if self._has_news and time.monotonic() - self._indexed_at >= after_seconds:
            self._has_news, self._indexed_at = False, time.monotonic()
            with suppress(OSError):  # the runs' own files say the same
                self.add_document(*_INDEX, dict(self._index))
