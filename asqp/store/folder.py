"""The store in a folder, which may be on a file system that several nodes share."""

import errno
import os
import tempfile
import time
import uuid
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import BinaryIO

from filelock import FileLock, Timeout

from asqp.addresses import refuse_address
from asqp.errors import InputError
from asqp.files import publish, publishing
from asqp.store.answers import Answers
from asqp.store.checksums import StoredFile
from asqp.store.store import TAKEN, Store
from asqp.store.sweep_files import SweepFiles


class FolderStore(Store):
    def __init__(self, workdir: Path) -> None:
        refuse_address(workdir, "--workdir")
        workdir = workdir.expanduser().resolve()
        self._root = workdir / "store"
        super().__init__(workdir, SweepFiles(workdir))

    def _file(self, *parts: str) -> Path:
        return self._root.joinpath(*parts)

    def _list(self, *parts: str) -> list[str]:
        try:  # several times as quick as `Path.glob`, which a plan of many runs would wait for
            return os.listdir(self._file(*parts))  # noqa: PTH208
        except (FileNotFoundError, NotADirectoryError):
            return []

    def writing(self, file: StoredFile) -> AbstractContextManager[BinaryIO]:
        assert isinstance(file, Path)
        return publishing(file)

    def partials(self, training: str | None = None) -> list[StoredFile]:
        patterns = [f"trainings/{training}/.*.partial"] if training else ["*/.*.partial", "*/*/.*.partial"]
        return [path for pattern in patterns for path in self._root.glob(pattern)]

    def answers(self, kind: str, model: str) -> Answers:
        return Answers(self._file(kind, model))

    def _lock(self) -> AbstractContextManager[object]:
        try:
            self._root.mkdir(parents=True, exist_ok=True)
            if os.environ.get("ASQP_NO_LOCK") == "1":
                return nullcontext()
            return FileLock(self._root / "lock", fallback_to_soft=False).acquire(blocking=False)
        except Timeout:
            raise InputError(f"{self.workdir}: {TAKEN}") from None
        except OSError as error:
            # A lock that is a mere file would outlast a launcher that was killed on another node.
            if error.errno in (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP):
                raise InputError(
                    f"{self.workdir}: this file system has no flock, which keeps a second launcher out. Give a "
                    "--workdir on another, or have it mounted with locks (Lustre: -o flock). If you see to it that "
                    "only one launcher runs here at a time, set ASQP_NO_LOCK=1."
                ) from None
            raise InputError(f"{self.workdir}: cannot be written ({error.strerror}). Give another --workdir.") from None

    @contextmanager
    def marked(self) -> Iterator[Path]:
        publish(marker := self._file("launches", uuid.uuid4().hex), "")
        try:
            yield marker
        finally:
            marker.unlink(missing_ok=True)

    def shows(self, marker: StoredFile) -> bool:
        """A shared file system may take a moment to show a new file."""
        for _ in range(10):
            with suppress(OSError):
                if marker.name in self._list("launches"):
                    return True
            time.sleep(0.2)
        return False

    def try_writing(self) -> None:
        tempfile.TemporaryFile(dir=self._root).close()

    def refresh(self, *runs: str) -> None:
        """Opening a folder makes an NFS client forget that a name was missing from it."""
        kinds = [(kind,) for kind in ("", "data", "orders", "rewrites", "trainings", "rungs", "runs")]
        for parts in (*kinds, *(folder for run in runs for folder in self._result_folders(run))):
            with suppress(OSError):
                os.close(os.open(self._file(*parts), os.O_RDONLY))
