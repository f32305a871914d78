"""What sweeps have computed and kept, behind one interface. No other package builds a path of the store."""

from pathlib import Path

from asqp.store.folder import FolderStore
from asqp.store.store import Store


def open_store(workdir: Path) -> Store:
    """The store of a work directory. Nothing is written until it is locked or added to."""
    return FolderStore(workdir)
