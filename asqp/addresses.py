"""Addresses such as `s3://bucket/runs`: reading a work directory's, and refusing one where only a path will do."""

import re
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from asqp.errors import InputError, quoted

#: One letter would be a Windows drive.
_SCHEME = re.compile(r"[a-zA-Z][a-zA-Z0-9+.-]+:")
_BUCKET = re.compile(r"[a-zA-Z0-9][a-zA-Z0-9._-]{1,254}")


@dataclass(frozen=True)
class S3Address:
    bucket: str
    #: With no slash at either end. It may be empty.
    prefix: str

    def __str__(self) -> str:
        return f"s3://{self.bucket}/{self.prefix}".removesuffix("/")

    def __truediv__(self, name: str) -> "S3Address":
        return S3Address(self.bucket, f"{self.prefix}/{name}".strip("/"))


Workdir = Path | S3Address


def is_address(text: str) -> bool:
    scheme, slashes, _ = text.partition("//")
    return bool(slashes and _SCHEME.fullmatch(scheme))


def is_s3(value: object) -> bool:
    """As for `workdir_of`, one slash will do."""
    text = str(value)
    return text.lower().startswith("s3:/") and (is_address(text) or not Path(text).exists())


def address_error(text: str, place: str, takes_s3: bool = False) -> InputError:
    """Only the scheme is shown, since the rest of an address may hold a password."""
    return InputError(
        f"{place}: {quoted(text.partition(':')[0] + '://')} addresses are not supported. "
        "Give a path on this machine, or on a file system that it mounts."
        + " For a store that speaks S3, give s3://BUCKET/PREFIX and set AWS_ENDPOINT_URL."
        * takes_s3
    )


def workdir_of(value: str | PathLike[str] | S3Address, place: str = "--workdir") -> Workdir:
    """`Path` makes `s3:/bucket` of `s3://bucket`, so that counts too, unless a folder really has the name."""
    if isinstance(value, S3Address):
        return value
    path = Path(value)
    if not (is_address(str(value)) or (path.parts and _SCHEME.fullmatch(path.parts[0]) and not path.exists())):
        return path.expanduser()
    scheme, bucket, *names = path.parts if len(path.parts) > 1 else (*path.parts, "")
    if scheme.lower() != "s3:":
        raise address_error(scheme, place, takes_s3=True)
    if not _BUCKET.fullmatch(bucket):  # it is not shown, since it may be a key
        raise InputError(
            f"{place}: what follows s3:// is not the name of a bucket. Give s3://BUCKET/PREFIX. Keys go into "
            "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and a server into AWS_ENDPOINT_URL."
        )
    if ".." in names or "?" in (prefix := "/".join(names)) or not prefix.isprintable():
        raise InputError(f"{place}: the prefix has `..`, `?` or a control character. Give one such as team/runs.")
    return S3Address(bucket, prefix)


def refuse_address(path: Path, place: str) -> None:
    if isinstance(address := workdir_of(path, place), S3Address):
        raise address_error(str(address), place)
