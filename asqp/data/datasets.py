"""A dataset: three splits, by a built-in name, from a folder or from one file."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from asqp.data.benchmarks import BENCHMARKS, benchmark_folder
from asqp.data.faults import has_faults
from asqp.data.folders import split_files
from asqp.data.formats import other_task
from asqp.data.labels import is_null
from asqp.data.lengths import refuse_long
from asqp.data.options import PLAIN_READING, ReadingOptions
from asqp.data.quads import Example
from asqp.data.read import read_as_published, read_examples
from asqp.data.split import split as split_examples
from asqp.digests import digest
from asqp.errors import InputError, quoted, suggestion

SPLITS = ("train", "dev", "test")
BUILT_IN = (*BENCHMARKS, "sample")
#: Of train, dev and test, where `split` or `folds` is given without any.
SHARES = (0.8, 0.1, 0.1)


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
    options: ReadingOptions = PLAIN_READING,
    shares: Sequence[float] | None = None,
) -> Dataset:
    """`polarities`, `note` and `options` are those of `read_examples`. For `as_published`, see `read_as_published`.

    With `shares`, a single file is divided so that related sentences stay on one side.
    """
    path = dataset_path(name, relative_to)
    options = replace(options, group_by=None) if path.is_dir() else options
    read = read_files(name, relative_to, polarities, note, as_published, options)
    if path.is_dir():
        return checked(Dataset(*read.values()), path, next(iter(read)))
    if shares is None:
        return checked(Dataset(*split_examples(read[path])), path, path)
    return split_by_shares(path, read[path], shares, bool(options.group_by))


def split_by_shares(path: Path, examples: Sequence[Example], shares: Sequence[float], by_review: bool) -> Dataset:
    from asqp.data.grouped_split import by_shares  # which imports scipy

    with naming(path):
        parts = by_shares(examples, shares, by_review)
    return checked(Dataset(*parts), path, path)


def folds_of(files: Mapping[Path, Sequence[Example]], count: int, dev_share: float, by_review: bool) -> list[Dataset]:
    """Of all sentences of a dataset's files."""
    from asqp.data.grouped_split import by_folds

    first = next(iter(files))
    with naming(path := first.parent if len(files) > 1 else first):
        folds = by_folds([example for its in files.values() for example in its], count, dev_share, by_review)
    return [checked(Dataset(*parts), path, first) for parts in folds]


def read_files(
    name: str,
    relative_to: Path = Path(),
    polarities: Mapping[str, str] | None = None,
    note: Callable[[str], None] = lambda _: None,
    as_published: bool = False,
    options: ReadingOptions = PLAIN_READING,
) -> dict[Path, list[Example]]:
    """The sentences of a dataset's one file, or of its train, dev and test files."""
    path, reader = (
        dataset_path(name, relative_to),
        read_as_published if as_published or name in BENCHMARKS else read_examples,
    )
    files = split_files(path, note) if path.is_dir() else [path]
    read = {file: reader(file, polarities=polarities, note=note, options=options) for file in files}
    refuse_long(example for examples in read.values() for example in examples)
    return read


def dataset_path(name: str, relative_to: Path = Path()) -> Path:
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
    return path


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Starts the message of any `InputError` with the path."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def checked(dataset: Dataset, path: Path, training_file: Path) -> Dataset:
    """Raises `InputError` if a model could learn nothing from it."""
    if has_faults():  # what follows would speak of the rows that were passed over
        return dataset
    if not dataset.train:
        raise InputError(f"{path}: train, dev and test need three different sentences at least. Add more.")
    if not dataset.categories:
        raise InputError(f"{training_file}: no sentence has a quad among those for training. Add labelled sentences.")
    if all(map(is_null, dataset.categories)):
        lack = f"it has no categories for training but {quoted(dataset.categories[0])}"
        raise other_task(str(training_file), lack, 3)
    return dataset
