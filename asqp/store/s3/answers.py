"""A model's answers in the bucket."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cached_property

from asqp.store.answers import Answer, Answers
from asqp.store.s3.bucket import Bucket
from asqp.store.s3.local_copy import AT_ONCE


class S3Answers(Answers):
    """Thousands are looked up in a row, so those that are there at the first look are fetched together."""

    def __init__(self, bucket: Bucket, folder: str) -> None:
        self._bucket, self._place, self._locks = bucket, folder, {}

    @cached_property
    def _known(self) -> dict[str, bytes]:
        names = list(self._bucket.below(self._place))
        with ThreadPoolExecutor(AT_ONCE) as threads:
            return dict(zip(names, threads.map(self._bucket.read, names), strict=True))

    def get_or_ask(
        self, key: str, ask: Callable[[], Answer], is_valid: Callable[[Answer], bool] = lambda _: True
    ) -> Answer:
        if self.get(key, is_valid) is None:  # another cell's teacher or labeller may have asked since the first look
            name = f"{self._place}/{key}.json"
            with suppress(FileNotFoundError):
                self._known[name] = self._bucket.read(name)
        return super().get_or_ask(key, ask, is_valid)

    def _read(self, name: str) -> bytes:
        return self._known.get(f"{self._place}/{name}", b"")

    def _write(self, name: str, text: str) -> None:
        self._known[key := f"{self._place}/{name}"] = data = text.encode()
        self._bucket.write(key, data)

    def _prepare(self) -> None:
        if not self._known:
            self._bucket.write(probe := f"{self._place}/probe", b"")
            self._bucket.delete(probe)

    def _shown(self) -> object:
        return self._bucket.address / self._place
