"""The four public benchmarks: found in `ASQP_DATA` or the cache, or else downloaded and checked."""

import hashlib
import http.client
import os
import urllib.request
from dataclasses import dataclass
from pathlib import Path

from asqp.cache import cache_folder
from asqp.errors import InputError
from asqp.files import publishing

_COMMIT = "549a2b79f9bc2966242e473777a21839411c3157"
_ROOT = f"https://raw.githubusercontent.com/ZubinGou/multi-view-prompting/{_COMMIT}/data"
_DOWNLOAD_LIMIT = 10_000_000


class MissingDataset(InputError):
    """A benchmark is not on this machine and cannot be fetched."""


@dataclass(frozen=True)
class Benchmark:
    address: str
    train_sentences: int
    sha256: dict[str, str]


BENCHMARKS = {
    "rest15": Benchmark(
        f"{_ROOT}/asqp/rest15",
        834,
        {
            "train": "8ce2f371dbcaeea632b06789370cc26505650bc608b3b20def1e606065004a47",
            "dev": "c041892e72e38d870854346acfd121f110e4aa5886c3840398d1902967ccce5c",
            "test": "80e694ed244e8731864df3ff18ba61c10ebf557f6357d6f8b4917c843560e05a",
        },
    ),
    "rest16": Benchmark(
        f"{_ROOT}/asqp/rest16",
        1264,
        {
            "train": "8706e9b597669f4743396c9a82cc90a5cc12064de646bfe64646f64317018e9e",
            "dev": "aa11dc6f4b75b2a3c624c853434c7495cf2cd160d3e897d99ba91662996528da",
            "test": "a090e7323c1c64daa95d524a00f5bf814cc4f5675c124724bb699c3a9bd842e1",
        },
    ),
    "acos-laptop": Benchmark(
        f"{_ROOT}/acos/laptop16",
        2934,
        {
            "train": "9d5e1f69cccf84f9468268d9848a0216ca9f92d69f9403501f7984ea311687d2",
            "dev": "f97814c4b4316f34e9ec90e9add5f593c60c52301b89d23026f5838df9fd66da",
            "test": "54a1ba24e467ac2ad2b40227bc21ab48eada99a687cdfb58ffa03827b4c2b0ec",
        },
    ),
    "acos-rest": Benchmark(
        f"{_ROOT}/acos/rest16",
        1530,
        {
            "train": "a57edfd16ad81efb721f21b372f99142394433743991b5e540571caaffb2358c",
            "dev": "e0133feca29ce2c818d0f9e8392b916a368450bd93fd3c73d9a86d71ad046d88",
            "test": "1fa68f0547da1047c19bdf2e170305f7aa703ec7833c512c1823385e6a4826bd",
        },
    ),
}
#: The sizes and digests of rest15's dev and rest16's train. Each has a term whose spaces differ from its sentence's,
#: and is read as published under any path and in any format.
SPACED_OTHERWISE = {209: "70716efb84f4c1d68523f5eb", 1264: "a69f02711db894724f5c1936"}


def benchmark_folder(name: str) -> Path:
    """The folder with a benchmark's files. A copy in `ASQP_DATA` is the user's own, and is not checked."""
    if (given := os.environ.get("ASQP_DATA")) and (folder := Path(given).expanduser() / name).is_dir():
        return folder
    folder = cache_folder() / "data" / name
    for split, checksum in BENCHMARKS[name].sha256.items():
        path = folder / f"{split}.txt"
        if not path.is_file() or hashlib.sha256(path.read_bytes()).hexdigest() != checksum:
            _download(name, split, path)
    return folder


def _download(name: str, split: str, path: Path) -> None:
    benchmark = BENCHMARKS[name]

    def missing(cause: str) -> MissingDataset:
        given = os.environ.get("ASQP_DATA")
        searched = f"ASQP_DATA ({given}) or the cache" if given else "the cache"
        return MissingDataset(
            f"{name} is not in {searched}, and {cause}. Put train.txt, dev.txt and test.txt from "
            f"{benchmark.address}/ into DIR/{name}/ and set ASQP_DATA=DIR."
        )

    if os.environ.get("ASQP_OFFLINE", "").lower() not in ("", "0", "false", "no"):
        raise missing("ASQP_OFFLINE forbids the download")
    try:
        with urllib.request.urlopen(f"{benchmark.address}/{split}.txt", timeout=10) as reply:
            data = reply.read(_DOWNLOAD_LIMIT)
    except (OSError, http.client.HTTPException) as error:
        raise missing(f"the download failed ({error})") from None
    if hashlib.sha256(data).hexdigest() != benchmark.sha256[split]:
        raise missing(f"the downloaded {split}.txt has the wrong SHA-256")
    try:
        with publishing(path) as file:
            file.write(data)
    except OSError as error:
        raise missing(f"the cache {path.parent} cannot be written ({error.strerror})") from None
