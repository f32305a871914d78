"""The datasets, teachers and models that a sweep's cells name. Each is loaded once."""

import copy
import filecmp
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from os.path import expanduser, isfile
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from asqp.addresses import Workdir
from asqp.config.settings import REST, Settings
from asqp.config.spec import Spec, Split
from asqp.config.sweep_file import SweepFile
from asqp.data.datasets import BUILT_IN, Dataset, dataset_path, folds_of, load_dataset, read_files
from asqp.data.options import ReadingOptions
from asqp.data.quads import Example
from asqp.data.style import style_of
from asqp.data.texts.pool import Pool, Unlabelled, pool_of, read_unlabelled, sentences_of
from asqp.digests import digest
from asqp.errors import InputError
from asqp.metrics.sides import read_predicted
from asqp.model.locate import Located, locate
from asqp.plan.outside import PATH, OutsidePredictions
from asqp.rewrite.teachers import Teacher, load_teacher
from asqp.store.identities import Pins, identity_in

T = TypeVar("T")


class OtherTestSet(NamedTuple):
    examples: list[Example]
    digest: str


@dataclass(frozen=True, eq=False)
class _Reading:
    """How a sweep reads its files. Each method takes a name, and the folder that it is relative to."""

    spec: Spec
    options: ReadingOptions
    note: Callable[[str], None]
    as_published: bool

    def datasets(self, name: str, folder: Path) -> list[Dataset]:
        """One for each fold."""
        spec, split = self.spec, self.spec.split or Split()
        options = replace(self.options, group_by=None if name in BUILT_IN else split.group_by)
        own = name, folder, spec.polarities, self.note, self.as_published, options
        if spec.folds:
            return folds_of(read_files(*own), spec.folds, split.shares[1], bool(options.group_by))
        if spec.split and dataset_path(name, folder).is_dir():
            self.note(
                f"{spec.places['split']}: this has no effect on {name}, which has a train, a dev and a test file."
            )
        return [load_dataset(*own, shares=split.shares if spec.split else None)]

    def test_set(self, name: str, folder: Path) -> OtherTestSet:
        """A dataset's test file, or all of a single file."""
        *_, examples = read_files(name, folder, self.spec.polarities, self.note, False, self.options).values()
        return OtherTestSet(examples, digest([example.to_json() for example in examples]))

    def unlabelled(self, name: str, folder: Path) -> Unlabelled:
        return read_unlabelled(folder / Path(name).expanduser(), self.spec.polarities, self.note, self.options)

    def predictions(self, name: str, folder: Path) -> OutsidePredictions:
        path = folder / Path(name).expanduser()
        return OutsidePredictions(path, read_predicted(path, self.spec.polarities, self.note, self.options))


class Inputs:
    def __init__(self, file: SweepFile, as_published: bool = False) -> None:
        """With `as_published`, datasets are read as releases before 0.5 read them."""
        self._file, self.as_published = file, as_published
        self._loaded: dict[tuple[object, str], Any] = {}
        self._pinned: dict[str, Located] = {}
        self._pools: dict[tuple[str, str, int | None, bool], Pool] = {}
        #: What the datasets' reader passed over.
        self.notes: list[str] = []
        self.options = ReadingOptions(file.spec.categories, file.spec.fill_down)
        self._reading = _Reading(file.spec, self.options, self.notes.append, as_published)
        #: The folds that each seed has a run for, from 1.
        self.folds: list[int | None] = list(range(1, file.spec.folds + 1)) if file.spec.folds else [None]
        self.pins: Pins = None

    def with_pins(self, pins: Pins) -> "Inputs":
        """The same inputs, with local models known as a work directory of an earlier release knows them."""
        inputs = copy.copy(self)
        inputs.pins = pins
        return inputs

    def located(self) -> list[Located]:
        """The models that have been looked up so far, each with the identity of its whole content."""
        return [model for (load, _), model in self._loaded.items() if load is locate]

    def dataset(self, name: str, fold: int | None = None) -> Dataset:
        """Under cross-validation, the first fold stands for the others unless one is asked for."""
        return self._once(self._reading.datasets, "dataset", name)[(fold or 1) - 1]

    def test_sets(self) -> list[OtherTestSet]:
        """Those of `test_on`."""
        return [self._once(self._reading.test_set, "test_on", name) for name in self._file.spec.test_on]

    def predictions(self, settings: Settings, seed: int) -> OutsidePredictions:
        path = settings.options("method").path
        return self._once(self._reading.predictions, PATH, path.replace("{seed}", str(seed)), path)

    def pool(self, settings: Settings, fold: int | None = None) -> Pool:
        """The sentences of `unlabelled`. Those of a run's own subset are still among them."""
        name, data = str(settings.unlabelled), self.dataset(settings.dataset, fold)
        # The labels of the labeller's own file would be measured against themselves.
        paths = [self._file.path.parent / expanduser(each) for each in (name, settings.labeller.removeprefix("file:"))]  # noqa: PTH111
        is_own = settings.labeller.startswith("file:") and all(map(isfile, paths)) and filecmp.cmp(paths[0], paths[1])
        if (key := (name, settings.dataset, fold, is_own)) not in self._pools:
            if name == REST:
                self._pools[key] = pool_of([example.text for example in data.train], (), data)
            else:
                file, style = self._once(self._reading.unlabelled, "unlabelled", name), style_of(data.texts)
                self._pools[key] = pool_of(sentences_of(file.texts, style), () if is_own else file.known, data)
        return self._pools[key]

    def label_file(self, settings: Settings) -> OutsidePredictions:
        """That of `labeller: file:PATH`."""
        name = settings.labeller
        return self._once(self._reading.predictions, "labeller", name.removeprefix("file:"), name)

    def teacher(self, name: str, setting: str = "teacher") -> Teacher:
        return self._once(load_teacher, setting, name)

    def writer(self, settings: Settings, setting: str, workdir: Workdir = Path("runs")) -> Teacher:
        """A cell's `teacher` or `attack`, as the cell's other settings have it."""
        name = getattr(settings, setting)
        if name == "rules" or name.startswith("api:"):
            return load_teacher(name, workdir=workdir, tries=settings.tries, gate=settings.gate)
        return self.teacher(name, setting)

    def model(self, name: str, setting: str = "backbone") -> Located:
        model = self._once(locate, setting, name)
        if model.sampled and self.pins is not None:
            self.pins.setdefault(model.sampled, model.identity)
        if (identity := identity_in(self.pins, model)) != model.identity:
            return self._pinned.setdefault(name, replace(model, identity=identity))
        return model

    @contextmanager
    def blaming(self, setting: str, value: object) -> Iterator[None]:
        """Starts the message of any `InputError` with the place in the sweep file where the value stands."""
        try:
            yield
        except InputError as error:
            places = self._file.spec.places
            place = places.get((setting, value)) or places.get(setting, f"{self._file.path}: {setting}")
            raise type(error)(f"{place}: {error}") from None

    def _once(self, load: Callable[..., T], setting: str, name: str, written: str | None = None) -> T:
        """`written` is the name as the sweep file has it, if that is another."""
        if (load, name) not in self._loaded:
            with self.blaming(setting, written or name):
                try:
                    self._loaded[load, name] = load(name, self._file.path.parent)
                except (
                    OSError,
                    RuntimeError,
                ) as error:  # a name too long, a folder not ours, an unknown ~user
                    raise InputError(f"the path cannot be used ({error}). Check it.") from None
        result: T = self._loaded[load, name]
        return result
