"""A copy of a bucket's `sweeps/` and `wandb/` in this machine's cache, which the launcher and all readers work on."""

import json
import os
import socket
import threading
import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from asqp.addresses import Workdir
from asqp.cache import cache_folder
from asqp.digests import digest
from asqp.errors import InputError
from asqp.files import publish, publishing
from asqp.store.s3.bucket import Bucket, Listed
from asqp.store.store import TAKEN
from asqp.store.sweep_files import SweepFiles

_SEND_SECONDS = 2
#: Requests for small files at once.
AT_ONCE = 16


class LocalCopy(SweepFiles):
    """While a launcher runs on this machine, the copy is the original, and nobody fetches into it."""

    def __init__(self, bucket: Bucket) -> None:
        super().__init__(cache_folder() / "workdirs" / digest([bucket.endpoint, str(bucket.address)]))
        self._bucket = bucket
        #: For each file that the bucket has too: its tag there, and its size and time here.
        self._equal: dict[str, list[object]] = {}
        self._wandb_logs: deque[Path] = deque()

    def fetch(self, wandb: bool = False) -> Path:
        with self._alone() as has_launcher:
            for top in () if has_launcher else ("sweeps", "wandb")[: 1 + wandb]:
                self._fetch(top)
        return self.folder

    def add_wandb_log(self, folder: Path) -> None:
        self._wandb_logs.append(folder)

    @contextmanager
    def rewriting(self) -> Iterator[None]:
        with self._alone() as has_launcher:
            if not has_launcher:
                self._fetch("sweeps")
            yield
            if not has_launcher:
                self._send()

    @contextmanager
    def appending(self, log: Path) -> Iterator[Path]:
        """The lines reach the bucket at the end. Those of a killed task go with the next one on its node."""
        name = f"logs/{log.parent.parent.name}/{log.name}"
        (own := self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        with own.open("a+b") as file:
            try:
                yield own
            finally:
                file.seek(0)
                with suppress(OSError):
                    if lines := file.read():
                        self._bucket.write(name, (self._bucket.read(name) if self._bucket.head(name) else b"") + lines)
                    own.unlink()

    def shown(self, logs: Path) -> Workdir:
        return self._bucket.address / "logs" / logs.parent.name

    @contextmanager
    def seat(self) -> Iterator[str]:
        """Keeps this machine's other launchers out, and gives a name that only this place has."""
        with ExitStack() as held:
            with self._alone() as has_launcher:
                if has_launcher:
                    raise InputError(f"{self._bucket.address}: {TAKEN}")
                held.enter_context(self._file_lock("launcher"))
                if not (name := self.folder / ".seat").exists():
                    publish(name, uuid.uuid4().hex)
            yield digest([socket.gethostname(), name.read_text()])

    @contextmanager
    def kept_up(self, also: Callable[[], None]) -> Iterator[None]:
        """For the holder of the seat and the lease. What it writes is sent every few seconds, and at the end."""
        for top in ("sweeps", "wandb"):
            self._fetch(top)
        done = threading.Event()

        def keep_up() -> None:
            while not done.wait(_SEND_SECONDS):
                with suppress(OSError):  # the last try is the one that counts
                    self._send()
                    also()

        (thread := threading.Thread(target=keep_up, daemon=True)).start()
        try:
            yield
        finally:
            done.set()
            thread.join()
            self._send()
            self._remember()

    @contextmanager
    def _alone(self) -> Iterator[bool]:
        """Gives whether a launcher has the copy."""
        with ExitStack() as held:
            try:
                self.folder.mkdir(parents=True, exist_ok=True)
                held.enter_context(self._file_lock("turn"))
                self._file_lock("launcher").acquire(blocking=False).lock.release()
                has_launcher = False
            except Timeout:
                has_launcher = True
            except OSError as error:
                raise InputError(
                    f"{self.folder}: this folder cannot be written and locked ({error.strerror}). Set ASQP_CACHE to "
                    "one on a local disk."
                ) from None
            if not has_launcher:
                with suppress(OSError, ValueError):
                    self._equal = json.loads((self.folder / ".equal").read_bytes())
                held.callback(self._remember)
            yield has_launcher

    def _file_lock(self, name: str) -> FileLock:
        return FileLock(self.folder / f".{name}", fallback_to_soft=False)

    def _remember(self) -> None:
        with suppress(OSError):  # the files are then fetched again
            publish(self.folder / ".equal", json.dumps(self._equal))

    def _fetch(self, top: str) -> None:
        theirs = {name: listed for name, listed in self._bucket.below(top).items() if _is_copied(name)}
        ours = {*self._own(self.folder / top), *(name for name in self._equal if name.startswith(top))}
        for name in ours.difference(theirs):
            self._equal.pop(name, None)
            (self.folder / name).unlink(missing_ok=True)
            with suppress(OSError):
                os.removedirs((self.folder / name).parent)

        def download(name: str) -> None:
            with suppress(FileNotFoundError):
                with publishing(path := self.folder / name) as file:
                    listed = self._bucket.download(name, theirs[name], file)
                os.utime(path, ns=(listed.st_mtime_ns,) * 2)  # a status is as old as its file
                self._equal[name] = [listed.etag, *self._stamp(name)]

        _each(download, (name for name, listed in theirs.items() if not self._is_equal(name, listed)))

    def _send(self) -> None:
        """W&B logs go first, so that a status never counts a run whose log is yet to come."""
        logs = [self._own(folder) for folder in list(self._wandb_logs)]
        for is_last in (False, True):  # a log that is there has its files
            _each(self._upload, (name for names in logs for name in names if name.endswith(".wandb") == is_last))
        for _ in logs:
            self._wandb_logs.popleft()
        own = self._own(self.folder / "sweeps")
        _each(self._upload, (name for name in own if not self._is_equal(name)))
        for name in {name for name in self._equal if name.startswith("sweeps")}.difference(own):
            self._bucket.delete(name)
            del self._equal[name]

    def _upload(self, name: str) -> None:
        with suppress(FileNotFoundError), (self.folder / name).open("rb") as file:
            stat = os.fstat(file.fileno())
            self._equal[name] = [self._bucket.write(name, file).etag, stat.st_size, stat.st_mtime_ns]

    def _is_equal(self, name: str, listed: Listed | None = None) -> bool:
        """A status that is sent again unchanged has its old tag, and a new time."""
        etag, *stamp = self._equal.get(name, [None])
        if listed and name.startswith("sweeps") and stamp[1:] != [listed.st_mtime_ns]:
            return False
        return bool(stamp) and stamp == self._stamp(name) and (listed is None or listed.etag == etag)

    def _stamp(self, name: str) -> list[int]:
        with suppress(FileNotFoundError):
            stat = (self.folder / name).stat()
            return [stat.st_size, stat.st_mtime_ns]
        return []

    def _own(self, folder: Path) -> list[str]:
        found = []
        for parent, folders, files in os.walk(folder):
            place = Path(parent).relative_to(self.folder)
            folders[:] = [name for name in folders if name != "logs" or len(place.parts) != 2]
            found += [name for file in files if _is_copied(name := f"{place}/{file}")]
        return found


def _is_copied(name: str) -> bool:
    """Not the libraries' own logs and scratch files."""
    top, *parts = name.split("/")
    if len(parts) < 2 or ".." in parts or parts[-1].endswith(".partial"):
        return False
    if top == "sweeps":
        return parts[1] != "logs"
    return "run-" in parts[0] and (parts[1] == "files" or parts[1].endswith(".wandb"))


def _each(work: Callable[[str], None], names: Iterable[str]) -> None:
    with ThreadPoolExecutor(AT_ONCE) as threads:
        list(threads.map(work, names))
