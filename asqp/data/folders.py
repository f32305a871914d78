"""Which files of a folder are train, dev and test."""

import re
from collections.abc import Callable
from pathlib import Path

from asqp.errors import InputError

_WORDS = {
    "train": ("train", "training"),
    "dev": ("dev", "devel", "development", "val", "valid", "validation"),
    "test": ("test", "testing"),
}
_SPLITS = {word + tail: split for split, words in _WORDS.items() for word in words for tail in ("", "set", "data")}
#: Scripts, logs and editors' copies, which often lie beside the data.
_NO_DATA = re.compile(r"^[.~]|(~|\.(py|ipynb|sh|md|log|bak|ya?ml))$", re.IGNORECASE)


def split_files(folder: Path, note: Callable[[str], None]) -> list[Path]:
    """A file that is named for its split alone, as `Dev.json`, goes before one such as `laptop_dev.tsv`."""
    try:
        files = sorted(path for path in folder.iterdir() if not (_NO_DATA.search(path.name) or path.is_dir()))
    except OSError as error:
        raise InputError(f"{folder}: cannot be read ({error.strerror}). Give another folder.") from None
    return [_file(folder, split, files, note) for split in _WORDS]


def _file(folder: Path, split: str, files: list[Path], note: Callable[[str], None]) -> Path:
    exact = [path for path in files if _SPLITS.get(path.name.partition(".")[0].lower()) == split]
    others = [path for path in files if _split_of(path.name) == split and path not in exact]
    # `train.jsonl` is the split whatever else lies there, as it has always been. `dev` beside `valid` is unclear.
    if literal := [path for path in exact if path.name.startswith(f"{split}.")]:
        rivals = [path for path in exact if path in literal or path.name.lower().startswith("val")]
        exact, others = rivals, [*(path for path in exact if path not in rivals), *others]
    if not (found := exact or others):
        raise InputError(
            f"{folder} has no {split}.* file. A dataset needs one file each with train, dev and test in its name. "
            "To have a single file split for you, give that file."
        )
    if len(found) > 1:
        names = " and ".join(path.name for path in found[:5])
        raise InputError(f"{folder} has {names}, each of which could be {split}. Keep one, and move the rest away.")
    if exact and others:
        note(f"{folder}: {split} is {exact[0].name}. Not read: {', '.join(path.name for path in others[:5])}.")
    return found[0]


def _split_of(name: str) -> str | None:
    """By the last such word, for a prefix may have one of its own, as in `test_drives_train.csv`."""
    words = re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
    return next((_SPLITS[word] for word in reversed(words) if word in _SPLITS), None)
