"""A dataset: three splits, by a built-in name, from a folder or from one file."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from asqp.data.benchmarks import BENCHMARKS, benchmark_folder
from asqp.data.folders import split_files
from asqp.data.formats import other_task
from asqp.data.labels import is_null
from asqp.data.lengths import refuse_long
from asqp.data.quads import Example
from asqp.data.read import read_as_published, read_examples
from asqp.data.split import split as split_examples
from asqp.digests import digest
from asqp.errors import InputError, quoted, suggestion

SPLITS = ("train", "dev", "test")
BUILT_IN = (*BENCHMARKS, "sample")


@dataclass(frozen=True)
class Dataset:
    train: list[Example]
    dev: list[Example]
    test: list[Example]

    @property
    def splits(self) -> dict[str, list[Example]]:
        return {split: getattr(self, split) for split in SPLITS}

    @property
    def texts(self) -> list[str]:
        return [example.text for examples in self.splits.values() for example in examples]

    @cached_property
    def digests(self) -> dict[str, str]:
        """A key per split, which depends on the examples and not on the file's format."""
        return {split: digest([example.to_json() for example in getattr(self, split)]) for split in SPLITS}

    @cached_property
    def categories(self) -> list[str]:
        """The label set: every category of the training split, whatever fraction a run sees."""
        return sorted({quad.category for example in self.train for quad in example.quads})


def load_dataset(
    name: str,
    relative_to: Path = Path(),
    polarities: Mapping[str, str] | None = None,
    note: Callable[[str], None] = lambda _: None,
    as_published: bool = False,
) -> Dataset:
    """`polarities` and `note` are those of `read_examples`. For `as_published`, see `read_as_published`."""
    if name == "sample":
        path = Path(__file__).parent / "sample"
    elif name in BENCHMARKS:
        path = benchmark_folder(name)
    else:
        try:
            path = relative_to / (Path(name).expanduser() if name.startswith("~") else name)
        except RuntimeError as error:  # an unknown ~user
            raise InputError(f"the path cannot be used ({error}). Check it.") from None
    if not os.path.exists(path):  # noqa: PTH110 (never raises)
        raise InputError(
            f"{quoted(name)} is not a built-in dataset, and {path} is not a folder or a file. Use "
            f"{', '.join(BUILT_IN)}, a file, or a folder with train.*, dev.* and test.*.{suggestion(name, BUILT_IN)}"
        )
    files = split_files(path, note) if path.is_dir() else [path]
    reader = read_as_published if as_published or name in BENCHMARKS else read_examples
    read = [reader(file, polarities=polarities, note=note) for file in files]
    refuse_long(example for examples in read for example in examples)
    dataset = Dataset(*(read if path.is_dir() else split_examples(read[0])))
    if not dataset.train:
        raise InputError(f"{path}: train, dev and test need three different sentences at least. Add more.")
    if not dataset.categories:
        raise InputError(f"{files[0]}: no sentence has a quad among those for training. Add labelled sentences.")
    if all(map(is_null, dataset.categories)):
        raise other_task(str(files[0]), f"it has no categories for training but {quoted(dataset.categories[0])}", 3)
    return dataset
