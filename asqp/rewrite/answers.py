"""What a model has answered, kept on disk so that no question is put twice."""

import json
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from asqp.errors import InputError
from asqp.files import publish


class Answers:
    """One file per answer, written as it arrives. Safe among threads."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._locks: dict[str, threading.Lock] = {}

    def get(self, key: str) -> dict[str, Any] | None:
        path = self._folder / f"{key}.json"
        try:
            return dict(json.loads(path.read_bytes()))
        except (FileNotFoundError, NotADirectoryError):
            return None
        except (ValueError, TypeError):
            raise InputError(f"{path}: the file is damaged. Delete it, and the model is asked again.") from None

    def get_or_ask(self, key: str, ask: Callable[[], dict[str, Any]]) -> dict[str, Any]:
        with self._locks.setdefault(key, threading.Lock()):
            if (answer := self.get(key)) is not None:
                return answer
            try:
                self._folder.mkdir(parents=True, exist_ok=True)  # before an answer is paid for
                answer = ask()
                publish(self._folder / f"{key}.json", json.dumps(answer))
            except OSError as error:
                raise InputError(
                    f"{self._folder}: cannot be written ({error.strerror}). Make room, or give another --workdir."
                ) from None
            return answer
