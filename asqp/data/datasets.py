"""A dataset: three splits, by a built-in name or from a folder."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from asqp.data.benchmarks import BENCHMARKS, benchmark_folder
from asqp.data.quads import Example
from asqp.data.read import read_examples
from asqp.digests import digest
from asqp.errors import InputError, quoted, suggestion

SPLITS = ("train", "dev", "test")
BUILT_IN = (*BENCHMARKS, "sample")


@dataclass(frozen=True)
class Dataset:
    train: list[Example]
    dev: list[Example]
    test: list[Example]

    @cached_property
    def digests(self) -> dict[str, str]:
        """A key per split, which depends on the examples and not on the file's format."""
        return {split: digest([example.to_json() for example in getattr(self, split)]) for split in SPLITS}

    @cached_property
    def categories(self) -> list[str]:
        """The label set: every category of the training split, whatever fraction a run sees."""
        return sorted({quad.category for example in self.train for quad in example.quads})


def load_dataset(name: str, relative_to: Path = Path()) -> Dataset:
    if name == "sample":
        folder = Path(__file__).parent / "sample"
    elif name in BENCHMARKS:
        folder = benchmark_folder(name)
    else:
        folder = relative_to / Path(name).expanduser()
    if not folder.is_dir():
        raise InputError(
            f"{quoted(name)} is not a built-in dataset, and {folder} is not a folder. Use {', '.join(BUILT_IN)}, "
            f"or a folder with train.*, dev.* and test.*.{suggestion(name, BUILT_IN)}"
        )
    dataset = Dataset(*(read_examples(_split_file(folder, split)) for split in SPLITS))
    if not dataset.categories:
        raise InputError(f"{_split_file(folder, 'train')}: no sentence has a quad. Add labelled sentences.")
    return dataset


def _split_file(folder: Path, split: str) -> Path:
    found = sorted(folder.glob(f"{split}.*"))
    if len(found) != 1:
        names = " and ".join(path.name for path in found) or f"no {split}.* file"
        raise InputError(f"{folder} has {names}. A dataset needs exactly one each of train.*, dev.* and test.*.")
    return found[0]
