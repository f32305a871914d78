"""The records of a `.wandb` file. wandb has no public reader for them.

The file is a LevelDB-style log. After a 7-byte header come blocks of 32 KiB, filled with chunks. A chunk has a
checksum, a length and a type, and holds a whole protobuf record or its first, a middle or its last part.
"""

import struct
import zlib
from collections.abc import Iterator
from mmap import mmap
from typing import Any

from google.protobuf.message import DecodeError
from wandb.proto import wandb_internal_pb2

_HEADER = 7
_BLOCK = 32 * 1024
_CHUNK = struct.Struct("<IHB")
_WHOLE, _LAST = 1, 4


def records(data: bytes | mmap) -> Iterator[Any]:
    """The records up to the end of the file, or up to where it is torn."""
    position, parts = _HEADER, []
    while data[:4] == b":W&B":
        if (room := _BLOCK - position % _BLOCK) < _CHUNK.size:
            position += room
        if position + _CHUNK.size > len(data):
            return
        checksum, length, kind = _CHUNK.unpack_from(data, position)
        position += _CHUNK.size + length
        part = data[position - length : position]
        if zlib.crc32(bytes([kind]) + part) != checksum:
            return
        parts.append(part)
        if kind in (_WHOLE, _LAST):
            try:
                yield wandb_internal_pb2.Record.FromString(b"".join(parts))  # type: ignore[attr-defined]
            except DecodeError:
                return
            parts = []
