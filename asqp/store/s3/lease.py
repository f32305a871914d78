"""One launcher at a time: an object that its holder rewrites every few seconds, each time by a conditional write.

No two clocks are compared. A rival takes the lease's age from the server's, and the holder counts by its own from
before it sent its last renewal. It stops writing so early that its last request has ended before a rival may begin.
"""

import json
import os
import socket
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from asqp.errors import InputError, quoted
from asqp.notes import note
from asqp.store.s3.bucket import Bucket, BucketError, Changed
from asqp.store.store import TAKEN

LEASE = "store/lease.json"
#: The holder renews so often, and writes for so long after a renewal. A rival takes over so long after one.
RENEW_SECONDS, SAFE_SECONDS, LEASE_SECONDS = 5.0, 45.0, 90.0


class Lease:
    def __init__(self, bucket: Bucket, seat: str, on_lost: Callable[[str], None]) -> None:
        """`seat` names a lock on this machine that the caller holds. So an earlier holder with that seat is dead."""
        self._bucket, self._seat, self._on_lost = bucket, seat, on_lost
        self._token, self._etag, self._safe_until = uuid.uuid4().hex, "", 0.0
        self._lost: BucketError | None = None
        self._renewing = threading.Lock()

    @contextmanager
    def held(self) -> Iterator[None]:
        """Raises `InputError` if another launcher is alive. It waits for the lease of a dead one to end."""
        self._acquire()
        done, before = threading.Event(), self._bucket.fence

        def renew() -> None:
            while not (done.wait(RENEW_SECONDS) or self._lost):
                with suppress(OSError):  # `check` tries again
                    self._renew(done)

        self._bucket.fence = self.check
        threading.Thread(target=renew, daemon=True).start()
        try:
            yield
        except Exception:
            if self._lost:  # whatever else went wrong came of that
                raise self._lost from None
            raise
        finally:
            done.set()
            self._bucket.fence = before
            self._release()
        if self._lost:
            raise self._lost

    def check(self) -> None:
        """Returns only while a write is safe. A lease that ran out and that nobody took is renewed."""
        if not self._lost and time.time() >= self._safe_until:
            self._renew()
        if self._lost:
            raise self._lost

    def _acquire(self) -> None:
        bucket, first = self._bucket, None
        began, started = self._server_time(), time.monotonic()
        while True:
            try:
                data, listed = bucket.read_listed(LEASE)
            except FileNotFoundError:
                data, listed = b"{}", None
            holder = _holder(data)
            left = listed.st_mtime_ns / 1e9 + LEASE_SECONDS - began - (time.monotonic() - started) if listed else 0
            if "released" in holder:
                left = 0
            elif listed and first not in (None, listed.etag):
                raise InputError(f"{bucket.address}: {TAKEN} Its launcher is on {quoted(holder.get('host'))}.")
            if left <= 0 or holder.get("seat") == self._seat:
                if self._put(listed and listed.etag):
                    return
                first = ""  # a rival was quicker
            elif first is None:
                assert listed
                first = listed.etag
                note(f"{bucket.address} has another launcher's lease. If that one is dead, it ends in {left:.0f} s.")
            time.sleep(RENEW_SECONDS / 5)

    def _server_time(self) -> float:
        """Also tells whether the key may write and delete, and whether the server heeds conditions."""
        bucket, probe = self._bucket, f"store/probes/{self._token}"
        bucket.write(probe, b"")
        try:
            _, listed = bucket.read_listed(probe)
            for etag in (None, '"none"') if os.environ.get("ASQP_NO_LOCK") != "1" else ():
                with suppress(Changed):
                    bucket.replace(probe, b"again", etag)
                    raise InputError(
                        f"{bucket.address}: this server ignores the conditions of a write, which keep a second "
                        "launcher out. Upgrade it. If you see to it that only one launcher runs here at a time, "
                        "set ASQP_NO_LOCK=1."
                    )
        finally:
            bucket.delete(probe)
        return listed.st_mtime_ns / 1e9

    def _renew(self, done: threading.Event | None = None) -> None:
        with self._renewing:
            if not (self._lost or (done and done.is_set()) or self._put(self._etag)):
                self._lost = BucketError(
                    self._bucket.address,
                    "this launcher has lost its lease, so it has stopped",
                    "What had finished is kept. `asqp status` shows whether another launcher has taken over.",
                )
                self._on_lost(str(self._lost))

    def _put(self, etag: str | None) -> bool:
        """Gives whether the lease is now this launcher's."""
        sent = time.time()
        own = {"token": self._token, "seat": self._seat, "host": socket.gethostname(), "renewed": sent}
        try:
            self._etag = self._bucket.replace(LEASE, json.dumps(own).encode(), etag)
        except Changed:  # perhaps by an earlier try, whose reply was lost
            with suppress(FileNotFoundError):
                data, listed = self._bucket.read_listed(LEASE)
                return _holder(data).get("token") == self._token and self._put(listed.etag)
            return False
        self._safe_until = sent + SAFE_SECONDS
        return time.time() < self._safe_until or self._put(self._etag)

    def _release(self) -> None:
        """By a conditional write too, since a late request must not delete a successor's lease."""
        if not self._lost and time.time() < self._safe_until:
            with self._renewing, suppress(OSError, Changed):
                self._bucket.replace(LEASE, json.dumps({"released": self._token}).encode(), self._etag)


def _holder(data: bytes) -> dict[str, object]:
    with suppress(ValueError, TypeError):
        return dict(json.loads(data))
    return {}
