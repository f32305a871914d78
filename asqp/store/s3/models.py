"""Models' folders in the bucket, and in each node's cache."""

import json
import shutil
from pathlib import Path

from filelock import FileLock

from asqp.cache import cache_folder
from asqp.digests import digest
from asqp.model.locate import Located
from asqp.store.s3.bucket import Bucket, Listed

#: Weights for other libraries, and what a trainer leaves beside a model.
_UNUSED = (".h5", ".msgpack", ".onnx", ".ot", ".gguf", ".pt", ".pth")


def send_model(bucket: Bucket, model: Located) -> None:
    """Its list of files is written last, so a model that has one is whole."""
    place, folder = _place(model.identity), Path(model.source)
    files = {str(path.relative_to(folder)): path for path in sorted(folder.rglob("*")) if _is_part(path, folder)}
    sizes, there = {name: path.stat().st_size for name, path in files.items()}, bucket.below(place)
    if lacking := [name for name in files if there.get(f"{place}/{name}", (None,))[0] != sizes[name]]:
        for name in lacking:
            with files[name].open("rb") as file:
                bucket.write(f"{place}/{name}", file)
    if lacking or not bucket.head(f"{place}.json"):
        bucket.write(f"{place}.json", json.dumps(list(files)).encode())


def fetch_model(bucket: Bucket, identity: str) -> Path | None:
    """Workers that start together on a node download it once."""
    place, folder = _place(identity), cache_folder() / "models" / digest(identity)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        if folder.is_dir():
            return folder
        there, partial = bucket.below(place), folder.with_suffix(".partial")
        names = json.loads(bucket.read(f"{place}.json")) if bucket.head(f"{place}.json") else []
        files: dict[str, Listed] = {name: there[key] for name in names if (key := f"{place}/{name}") in there}
        if not names or len(files) < len(names):
            return None
        shutil.rmtree(partial, ignore_errors=True)
        for name, listed in files.items():
            (partial / name).parent.mkdir(parents=True, exist_ok=True)
            with (partial / name).open("wb") as file:
                bucket.download(f"{place}/{name}", listed, file)
        return partial.rename(folder)


def _place(identity: str) -> str:
    return f"store/models/{digest(identity)}"


def _is_part(path: Path, folder: Path) -> bool:
    """Hidden files may hold secrets, and a trainer's `checkpoint-N` folders are models of their own."""
    is_foreign = any(part.startswith((".", "checkpoint-")) for part in path.relative_to(folder).parts)
    return path.is_file() and path.suffix not in _UNUSED and not is_foreign
