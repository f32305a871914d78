"""What sweeps have computed and kept, behind one interface. No other package builds a path of the store."""

import importlib.util
from pathlib import Path

from asqp.addresses import S3Address, Workdir, is_s3, workdir_of
from asqp.errors import InputError
from asqp.store.folder import FolderStore
from asqp.store.store import Store
from asqp.store.sweep_files import SweepFiles


def open_store(workdir: Workdir | str) -> Store:
    """The store of a work directory. Nothing is written until it is locked or added to."""
    if not isinstance(place := workdir_of(workdir), S3Address):
        return FolderStore(place)
    if importlib.util.find_spec("obstore") is None:
        raise InputError(f"{place}: an object store needs asqp's extra `s3`. In the checkout, run: pip install '.[s3]'")
    from asqp.store.s3.store import S3Store

    return S3Store(place)


def files_of(source: Workdir | str) -> SweepFiles:
    """Of a work directory, or of any other folder with W&B logs."""
    return open_store(source).files if is_s3(source) else SweepFiles(Path(str(source)).expanduser())
