"""The digests by which a model's folder is known."""

import hashlib
import json
from contextlib import suppress
from pathlib import Path

from asqp.cache import cache_folder
from asqp.digests import digest
from asqp.files import publish

_SAMPLES, _SAMPLE_BYTES = 256, 16_384


def whole_digest(path: Path) -> str:
    """Of all of a file. That of a large one is remembered for as long as its size and its times stay the same."""
    stat = path.stat()
    if stat.st_size <= _SAMPLES * _SAMPLE_BYTES:
        return _read_digest(path, stat.st_size)
    # Unlike the time of the last change of content, `st_ctime` cannot be set back.
    stamp = [stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns]
    memo = cache_folder() / "digests" / f"{digest(str(path.resolve()))}.json"
    with suppress(OSError, ValueError, KeyError, TypeError):
        if (known := json.loads(memo.read_bytes()))["stamp"] == stamp:
            return str(known["digest"])
    found = _read_digest(path, stat.st_size)
    with suppress(OSError):  # without a cache, it is read again next time
        publish(memo, json.dumps({"stamp": stamp, "digest": found}))
    return found


def sampled_digest(path: Path) -> str:
    """As releases before 0.5 took it: of 4 MB, evenly spread. For a smaller file it equals `whole_digest`."""
    size = path.stat().st_size
    hashed = _hash_for(size)
    with path.open("rb") as file:
        for offset in range(0, size, max(_SAMPLE_BYTES, size // _SAMPLES)):
            file.seek(offset)
            hashed.update(file.read(_SAMPLE_BYTES))
    return hashed.hexdigest()


def _read_digest(path: Path, size: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: _hash_for(size)).hexdigest()


def _hash_for(size: int) -> "hashlib._Hash":
    return hashlib.sha256(str(size).encode())
