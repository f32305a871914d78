"""The store of 0.4.0, which always was a folder."""

import time
from pathlib import Path

from asqp.store.folder import FolderStore


class Store(FolderStore):
    def training_folder(self, training: str) -> Path:
        return self._file("trainings", training)


def sees(marker: Path) -> bool:
    """As `Store.shows`, for a file in any folder."""
    for _ in range(10):
        if marker in marker.parent.glob("*"):
            return True
        time.sleep(0.2)
    return False
