"""Refusing an address, such as `s3://bucket/runs`, where only a path will do."""

import re
from pathlib import Path

from asqp.errors import InputError, quoted

#: One letter would be a Windows drive.
_SCHEME = re.compile(r"[a-zA-Z][a-zA-Z0-9+.-]+:")


def is_address(text: str) -> bool:
    scheme, slashes, _ = text.partition("//")
    return bool(slashes and _SCHEME.fullmatch(scheme))


def address_error(text: str, place: str) -> InputError:
    """Only the scheme is shown, since the rest of an address may hold a password."""
    return InputError(
        f"{place}: {quoted(text.partition(':')[0] + '://')} addresses are not supported. "
        "Give a path on this machine, or on a file system that it mounts."
    )


def refuse_address(path: Path, place: str) -> None:
    """`Path` makes `s3:/bucket` of `s3://bucket`. A folder that really has such a name is accepted."""
    if path.parts and _SCHEME.fullmatch(path.parts[0]) and not path.exists():
        raise address_error(path.parts[0], place)
