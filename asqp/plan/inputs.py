"""The datasets, teachers and models that a sweep's cells name. Each is loaded once."""

import copy
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from asqp.config.settings import Settings
from asqp.config.sweep_file import SweepFile
from asqp.data.datasets import Dataset, load_dataset
from asqp.errors import InputError
from asqp.model.locate import Located, locate
from asqp.rewrite.teachers import Teacher, load_teacher
from asqp.store.identities import Pins, identity_in

T = TypeVar("T")


class Inputs:
    def __init__(self, file: SweepFile, as_published: bool = False) -> None:
        """With `as_published`, datasets are read as releases before 0.5 read them."""
        self._file, self.as_published = file, as_published
        self._loaded: dict[tuple[object, str], Any] = {}
        self._pinned: dict[str, Located] = {}
        #: What the datasets' reader passed over.
        self.notes: list[str] = []
        self._load_dataset = partial(
            load_dataset, polarities=file.spec.polarities, note=self.notes.append, as_published=as_published
        )
        self.pins: Pins = None

    def with_pins(self, pins: Pins) -> "Inputs":
        """The same inputs, with local models known as a work directory of an earlier release knows them."""
        inputs = copy.copy(self)
        inputs.pins = pins
        return inputs

    def located(self) -> list[Located]:
        """The models that have been looked up so far, each with the identity of its whole content."""
        return [model for (load, _), model in self._loaded.items() if load is locate]

    def dataset(self, name: str) -> Dataset:
        return self._once(self._load_dataset, "dataset", name)

    def teacher(self, name: str, setting: str = "teacher") -> Teacher:
        return self._once(load_teacher, setting, name)

    def writer(self, settings: Settings, setting: str, workdir: Path = Path("runs")) -> Teacher:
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
            place = self._file.spec.places.get((setting, value), f"{self._file.path}: {setting}")
            raise type(error)(f"{place}: {error}") from None

    def _once(self, load: Callable[..., T], setting: str, name: str) -> T:
        if (load, name) not in self._loaded:
            with self.blaming(setting, name):
                try:
                    self._loaded[load, name] = load(name, self._file.path.parent)
                except (
                    OSError,
                    RuntimeError,
                ) as error:  # a name too long, a folder not ours, an unknown ~user
                    raise InputError(f"the path cannot be used ({error}). Check it.") from None
        result: T = self._loaded[load, name]
        return result
