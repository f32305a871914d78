"""Requests to the object store, and what its errors mean to the user."""

import errno
import io
import os
import re
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from functools import cache
from typing import Any, BinaryIO, NamedTuple, TypeVar
from urllib.parse import urlsplit

from obstore.exceptions import AlreadyExistsError, BaseError, PreconditionError
from obstore.store import S3Store as Client

from asqp.addresses import S3Address
from asqp.errors import InputError

T = TypeVar("T")
#: The client tries a request again for so long, and gives each try so long. Their sum bounds how late a write can land.
RETRY_SECONDS, TRY_SECONDS = 10, 20
#: How long a store that has once answered may be out of order.
PATIENCE_SECONDS = 300
#: A larger file travels in parts of this size, so many at once, and each has so long.
_PART, _PARTS_AT_ONCE, _PART_SECONDS = 8 * 2**20, 4, 120
#: The client has no other source of keys but these and the machine's metadata service.
_KEY_SOURCES = (
    "AWS_ACCESS_KEY_ID",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
    "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
    "AWS_CONTAINER_CREDENTIALS_FULL_URI",
    "AWS_SKIP_SIGNATURE",
)
_PASSING_CODES = ("RequestTimeout", "IncompleteBody", "BadDigest", "NoSuchUpload", "XAmzContentSHA256Mismatch")


class BucketError(InputError, OSError):
    """It is handled wherever a disk's error is, and otherwise ends a command as bad input does."""

    def __init__(self, place: object, cause: str, remedy: str, number: int = errno.EIO) -> None:
        super().__init__(f"{place}: {cause}. {remedy}")
        self.errno, self.strerror = number, cause

    def __str__(self) -> str:
        return str(self.args[0])


class Changed(Exception):
    """The object is not as a conditional request expected it."""


class Listed(NamedTuple):
    """The first two are named as in `os.stat_result`. The time is the server's, in whole seconds on most."""

    st_size: int
    st_mtime_ns: int
    etag: str


def bucket_at(address: S3Address) -> "Bucket":
    """One for each process, so that a lease guards all of its writes."""
    return _bucket(address, frozenset(item for item in os.environ.items() if item[0].startswith("AWS_")))


@cache
def _bucket(address: S3Address, variables: object) -> "Bucket":
    return Bucket(address)


class Bucket:
    """Names are relative to the address. No error of the client gets out, since a server's reply may quote a key."""

    def __init__(self, address: S3Address) -> None:
        self.address, self.endpoint = address, _endpoint(address)
        #: Is called before each try at a write, and raises if the process may write no more.
        self.fence: Callable[[], None] = lambda: None
        self._has_answered = False
        try:
            self._client, self._for_parts = map(self._new_client, (TRY_SECONDS, _PART_SECONDS))
        except (BaseError, ValueError):
            raise BucketError(address, "the AWS_* variables do not fit together", "Check their values.") from None

    def _new_client(self, seconds: int) -> Client:
        backoff: Any = {"init_backoff": timedelta(seconds=0.1), "max_backoff": timedelta(seconds=2), "base": 2}
        options: Any = {"timeout": timedelta(seconds=seconds), "allow_http": self.endpoint.startswith("http:")}
        return Client(
            self.address.bucket,
            prefix=self.address.prefix or None,
            client_options=options,
            retry_config={"backoff": backoff, "max_retries": 8, "retry_timeout": timedelta(seconds=RETRY_SECONDS)},
        )

    def head(self, name: str) -> Listed | None:
        try:
            return _listed(self._request(lambda: self._client.head(name)))
        except FileNotFoundError:
            return None

    def read(self, name: str) -> bytes:
        return self.read_listed(name)[0]

    def read_listed(self, name: str) -> tuple[bytes, Listed]:
        def get() -> tuple[bytes, Listed]:
            listed = _listed((reply := self._client.get(name)).meta)
            return bytes(reply.bytes()), listed

        return self._request(get)

    def download(self, name: str, listed: Listed, file: BinaryIO) -> Listed:
        """Into an empty file on a disk. Gives the version that came, which may be later than the listed one."""
        if listed.st_size <= _PART:
            data, listed = self.read_listed(name)
            file.write(data)
            file.flush()
            return listed

        def fetch(start: int) -> None:
            options: Any = {"range": (start, min(start + _PART, listed.st_size)), "if_match": listed.etag}
            data = self._request(lambda: self._for_parts.get(name, options=options).bytes(), is_conditional=True)
            if os.pwrite(file.fileno(), memoryview(data), start) < len(data):
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

        try:
            with ThreadPoolExecutor(_PARTS_AT_ONCE) as threads:
                list(threads.map(fetch, range(0, listed.st_size, _PART)))
        except Changed:
            file.truncate(0)
            return self.download(name, self.head(name) or listed._replace(st_size=0), file)
        return listed

    def write(self, name: str, content: bytes | BinaryIO) -> Listed:
        """The object appears whole or not at all. The time that this gives is the machine's own."""
        file = io.BytesIO(content) if isinstance(content, bytes) else content
        size = file.seek(0, os.SEEK_END)

        def put() -> Any:
            self.fence()
            file.seek(0)
            if size <= _PART:
                return self._client.put(name, file.read(), chunk_size=_PART)
            return self._for_parts.put(name, file, chunk_size=_PART, max_concurrency=_PARTS_AT_ONCE)

        return Listed(size, time.time_ns(), self._request(put)["e_tag"] or "")

    def replace(self, name: str, content: bytes, etag: str | None) -> str:
        """Raises `Changed` unless the object has this tag, or with `None` is absent. Gives the new tag."""
        mode: Any = {"e_tag": etag} if etag else "create"
        try:
            return self._request(lambda: self._client.put(name, content, mode=mode), is_conditional=True)["e_tag"] or ""
        except FileNotFoundError:
            raise Changed from None

    def delete(self, name: str) -> None:
        def delete() -> None:
            self.fence()
            self._client.delete(name)

        try:
            self._request(delete)
        except FileNotFoundError:
            return

    def children(self, folder: str) -> dict[str, Listed | None]:
        """By name. A folder has `None`."""
        found = self._request(lambda: self._client.list_with_delimiter(folder))
        entries = dict.fromkeys(found["common_prefixes"]) | {each["path"]: _listed(each) for each in found["objects"]}
        return {path.rpartition("/")[2]: listed for path, listed in entries.items() if path != folder}

    def below(self, folder: str) -> dict[str, Listed]:
        """All objects at any depth, by their whole names. That takes a request for each thousand."""
        found = self._request(lambda: self._client.list(folder).collect())
        # The web consoles make an empty object of a folder.
        folders = {each["path"].rpartition("/")[0] for each in found} | {folder}
        return {each["path"]: _listed(each) for each in found if each["path"] not in folders}

    def _request(self, send: Callable[[], T], is_conditional: bool = False) -> T:
        deadline = 0.0
        while True:
            try:
                result = send()
            except (BaseError, FileNotFoundError) as error:
                if is_conditional and isinstance(error, AlreadyExistsError | PreconditionError):
                    raise Changed from None
                said = str(error)
            else:
                self._has_answered = True
                return result
            status, code = (_found(pattern, said) for pattern in (r"status code: (\d{3})", r"<Code>(\w+)</Code>"))
            self._has_answered |= bool(status)
            deadline = deadline or time.monotonic() + PATIENCE_SECONDS  # from the failure, since an upload may be long
            self._raise_if_lasting(status, code, "redirect" in said)
            if not self._has_answered or time.monotonic() > deadline:
                cause = f"{self._server} " + (f"keeps failing ({code or status})" if status else "does not answer")
                remedy = "Check the network, AWS_ENDPOINT_URL and AWS_REGION. Nothing that was stored is lost."
                raise BucketError(self.address, cause, remedy)
            time.sleep(1)

    def _raise_if_lasting(self, status: str, code: str, is_redirect: bool) -> None:
        if code == "NoSuchBucket":
            cause = f"{self._server} has no bucket {self.address.bucket}"
            raise BucketError(self.address, cause, "Create it, or check its name.")
        if code in _PASSING_CODES or status in ("408", "409", "429"):
            return
        if status == "404":
            raise FileNotFoundError(errno.ENOENT, "there is no such object")
        if status == "507" or "Quota" in code or "StorageFull" in code:
            remedy = (
                "Raise its quota, or delete some of store/trainings/ with an S3 client: those are weights, and no "
                "scores. What had finished is kept."
            )
            raise BucketError(self.address, "the bucket has no room", remedy, errno.ENOSPC)
        if (is_redirect and not status) or code in ("PermanentRedirect", "AuthorizationHeaderMalformed"):
            raise BucketError(self.address, "the bucket is in another region", "Set AWS_REGION to that one.")
        if status.startswith("4") or status == "501":
            remedy = (
                "Check AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and any AWS_SESSION_TOKEN, and that the key may list, "
                "read, write and delete there."
            )
            raise BucketError(self.address, f"{self._server} refuses ({code or status})", remedy)

    @property
    def _server(self) -> str:
        return f"the server {urlsplit(self.endpoint).netloc}" if self.endpoint else "Amazon S3"


def _endpoint(address: S3Address) -> str:
    """Empty for Amazon's own. It also refuses variables with which the client would hang, crash or go astray."""
    variables = os.environ
    if not (any(map(variables.get, _KEY_SOURCES)) or variables.get("AWS_EC2_METADATA_DISABLED", "").lower() == "false"):
        raise BucketError(
            address,
            "there is no key for it",
            "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY. `aws configure export-credentials --format env` prints "
            "a profile's. To use an EC2 machine's own role, set AWS_EC2_METADATA_DISABLED=false.",
        )
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_REGION", "AWS_DEFAULT_REGION"):
        if not re.fullmatch(r"[!-~]*", variables.get(name, "")):
            raise BucketError(address, f"{name} has a space, a line break or a letter outside ASCII", "Remove it.")
    if variables.get("AWS_ACCESS_KEY_ID") and not variables.get("AWS_SECRET_ACCESS_KEY"):
        raise BucketError(address, "AWS_SECRET_ACCESS_KEY is missing", "Set it beside AWS_ACCESS_KEY_ID.")
    for name in ("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT"):
        if (url := variables.get(name)) is not None:
            if not re.fullmatch(r"https?://([a-zA-Z0-9_.-]+|\[[0-9a-fA-F:]+\])(:\d{1,5})?(/[!-~]*)?", url):
                remedy = "Give one such as https://s3.example.com:9000, with no key in it, or unset it for Amazon's."
                raise BucketError(address, f"{name} is not the address of a server", remedy)
            return url
    return ""


def _found(pattern: str, text: str) -> str:
    return match[1] if (match := re.search(pattern, text)) else ""


def _listed(meta: Any) -> Listed:
    return Listed(meta["size"], int(meta["last_modified"].timestamp()) * 10**9, meta["e_tag"] or "")
