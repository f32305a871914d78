"""What a model has answered, kept on disk so that no question is put twice."""

import json
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from asqp.digests import digest
from asqp.errors import InputError
from asqp.files import publish

Answer = dict[str, Any]


class Answers:
    """One file per answer, written as it arrives. Safe among threads.

    A file that is damaged, or whose answer `is_valid` turns down, counts as missing and is replaced.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._locks: dict[str, threading.Lock] = {}

    def get(self, key: str, is_valid: Callable[[Answer], bool] = lambda _: True) -> Answer | None:
        try:
            answer = json.loads(self._read(f"{key}.json"))
        except (ValueError, RecursionError):
            return None
        if not isinstance(answer, dict):
            return None
        checksum = answer.pop("checksum", None)  # asqp 0.4 and earlier wrote none
        return answer if checksum in (None, digest([key, answer])) and is_valid(answer) else None

    def get_or_ask(
        self, key: str, ask: Callable[[], Answer], is_valid: Callable[[Answer], bool] = lambda _: True
    ) -> Answer:
        with self._locks.setdefault(key, threading.Lock()):
            if (answer := self.get(key, is_valid)) is not None:
                return answer
            try:
                self._prepare()  # before an answer is paid for
                answer = ask()
                self._write(f"{key}.json", json.dumps(answer | {"checksum": digest([key, answer])}))
            except OSError as error:
                raise InputError(
                    f"{self._shown()}: cannot be written ({error.strerror}). Make room, or give another --workdir."
                ) from None
            return answer

    def _read(self, name: str) -> bytes:
        """Empty for a file that is missing."""
        try:
            return (path := self._folder / name).read_bytes()
        except (FileNotFoundError, NotADirectoryError):
            return b""
        except OSError as error:  # the answer may be whole, so it is not paid for again unasked
            raise InputError(
                f"{path}: cannot be read ({error.strerror}). Make it readable, or delete it to have it made again."
            ) from None

    def _write(self, name: str, text: str) -> None:
        publish(self._folder / name, text)

    def _prepare(self) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)

    def _shown(self) -> object:
        return self._folder
