"""What the setting `method` names: a way to get from sentences to quads."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Sequence
from numbers import Real
from pathlib import Path
from typing import Any, BinaryIO, ClassVar, Protocol, TypeVar

from asqp.config.setting_check import checked_setting
from asqp.config.settings import DEFAULTS, METHOD_SETTINGS, Settings, used_by
from asqp.data.quads import Answer, Example, Quad, is_quad
from asqp.errors import InputError, WrongResult, quoted, suggestion
from asqp.methods.archives import archived, unpacked
from asqp.metrics.f1 import Counts, count_as_published
from asqp.model.batching import total_steps
from asqp.model.stages import Stage, Text
from asqp.registry import METHODS, Component

T = TypeVar("T")


class Supervisor(Protocol):
    """What a method can ask of the task that trains it."""

    #: The engine that the sweep asks for.
    engine: str

    def log(self, name: str, value: float) -> None: ...

    def note(self, text: str) -> None:
        """Tells the user."""

    def reached(self, share: float, ends_epoch: bool) -> None:
        """Shows progress, and may take a checkpoint. At the end of the time budget it does not return."""

    def wait_for_checkpoint(self) -> None: ...


class Method(Component):
    """Subclass this, write `train`, `predict`, `save` and `load`, and give it a name with `asqp.register`."""

    registry = METHODS
    #: The common settings that it reads, such as `("backbone", "lr", "epochs")`. Others have no effect on its cells.
    uses: ClassVar[Sequence[str]] = ()
    #: Its own values for some of those, where a sweep gives none, such as `{"lr": 2e-5}`.
    defaults: ClassVar[dict[str, Any]] = {}

    #: The cell's values of the settings in `uses`, and of those of the data.
    settings: Settings
    seed: int
    #: All categories of the training split, whatever fraction a run sees.
    categories: list[str]
    #: `cpu` or `cuda`.
    device: str
    #: How much of the training was done before this call of `train`, from 0 to 1.
    trained_share: float = 0.0
    #: If it uses `order`: for each training example, the orders that the cell's strategy has chosen.
    orders: Sequence[Sequence[str]]
    _supervisor: Supervisor | None = None

    @abstractmethod
    def train(self, examples: Sequence[Example], until: float) -> None:
        """Goes on to this share of the training: a rung, or 1.0. The examples are the same in every call."""

    @abstractmethod
    def predict(self, texts: Sequence[str]) -> Sequence[Sequence[Quad]]:
        """The quads of each text."""

    @abstractmethod
    def save(self, folder: Path) -> None:
        """Writes into an empty folder all that `load` needs."""

    @abstractmethod
    def load(self, folder: Path) -> None:
        """Brings a new instance to where `save` was called, so that it can predict or train on."""

    def confidence(self, texts: Sequence[str], quads: Sequence[Quad]) -> Sequence[float]:
        """For each of these predicted quads, with its text, a number from 0 to 1. You need not write this."""
        return [1.0] * len(quads)

    def log(self, name: str, value: float) -> None:
        """Adds a number to a curve in the run's W&B log."""
        if self._supervisor:
            self._supervisor.log(str(name), float(value))

    def report_progress(self, share: float) -> None:
        """Call this in a long `train` wherever `save` would work, with the share of the whole training that is done."""
        if self._supervisor:
            self._supervisor.reached(share, ends_epoch=True)

    # The rest is internal. Tasks and exported models call it, and a built-in method may do it in a way of its own.

    #: Whether its backbone writes the quads as text, and whether it must be a BERT-like encoder.
    generates_text: ClassVar[bool] = False
    tags_tokens: ClassVar[bool] = False
    #: The first updates, during which it cannot predict yet. A rung is a share of the rest.
    updates_before_rungs = 0
    #: Whether no training will go on from its next checkpoint, which then needs no optimiser.
    saves_weights_only = False

    @classmethod
    def check(cls, name: str) -> None:
        if not isinstance(cls.uses, tuple | list | set | frozenset):
            raise InputError(f'{name} has uses = {quoted(cls.uses)}. Write a tuple of settings, such as ("lr",).')
        for setting in cls.uses:
            if not isinstance(setting, str) or setting not in DEFAULTS:
                remedy = suggestion(setting, DEFAULTS) or f" It can use {', '.join(METHOD_SETTINGS)}."
                raise InputError(f"{name} uses {quoted(setting)}, and there is no such setting.{remedy}")
        if not isinstance(cls.defaults, dict):
            raise InputError(f'{name} has defaults = {quoted(cls.defaults)}. Write a dict, such as {{"lr": 2e-5}}.')
        for setting, value in cls.defaults.items():
            checked_setting(str(setting), value, f"the defaults of {name}")
            if setting not in METHOD_SETTINGS or setting not in used_by(cls):
                raise InputError(f"{name} has a default for {setting}, which is not its own to set or not in `uses`.")

    @classmethod
    def cell_defaults(cls) -> dict[str, Any]:
        return dict(cls.defaults)

    @classmethod
    def check_cell(cls, settings: Settings) -> None:
        """Raises `InputError` if it cannot run with these settings."""

    @classmethod
    def estimated_stages(cls, settings: Settings, text: Text) -> list[Stage]:
        """The models that it trains, if it has a backbone."""
        target = text.quads * (14 if settings.recipe == "fast" or settings.order == "paraphrase" else 28)
        rows = settings.beams * (settings.voters or 1)
        return [Stage(settings.batch_size, settings.views, rows, target_tokens=target, same_input=True)]

    @classmethod
    def planned_updates(cls, settings: Settings, sentences: int) -> int:
        """Those of which a rung is a share. Of several networks that train side by side, it counts the first."""
        return total_steps(settings, sentences)

    @classmethod
    def visible_settings(cls, settings: Settings) -> Any:
        return _UsedSettings(settings, cls)

    @classmethod
    def run_within_memory(cls, work: Callable[[str], T], engine: str, note: Callable[[str], None]) -> T:
        """`work` does a whole task on the engine that it is given."""
        return work(engine)

    def start_training(self, examples: Sequence[Example]) -> int | None:
        """Comes before any checkpoint is read. Gives the number of updates in the whole training, if that is known."""
        return None

    def epoch_share(self) -> float | None:
        """The share of its training that is one epoch, if `epochs` does not tell."""
        return None

    def take_checkpoint(self, record: dict[str, Any]) -> Callable[[BinaryIO], None]:
        """Gives a function that writes the checkpoint as a zip archive. `record` is JSON that is kept with it."""
        return archived(self.save, record)

    def restore_checkpoint(self, file: BinaryIO) -> dict[str, Any] | None:
        """Gives the checkpoint's record, or `None` if the file is damaged."""
        folder, record = unpacked(file)
        self._restored = folder  # `load` may go on reading its files, so it lasts as long as this instance
        self.load(Path(folder.name))
        return record

    def predict_in_detail(self, texts: Sequence[str]) -> list[Answer]:
        found, name = self.predict(list(texts)), type(self).__name__
        if not isinstance(found, Iterable) or len(found := list(found)) != len(texts):
            raise WrongResult(f"{name}.predict gave {quoted(found)} for {len(texts)} texts. Give one list for each.")
        for quads in found:
            if not (isinstance(quads, list | tuple | set | frozenset) and all(map(is_quad, quads))):
                raise WrongResult(f"{name}.predict gave {quoted(quads)} for a text. Give a list of asqp.Quad.")
        return [Answer([Quad(*quad) for quad in quads], cut_off=False) for quads in found]

    def predict_with_confidence(self, texts: Sequence[str]) -> list[Answer]:
        answers = self.predict_in_detail(texts)
        pairs = [(text, quad) for text, answer in zip(texts, answers, strict=True) for quad in answer.quads if quad]
        found = self.confidence(*map(list, zip(*pairs, strict=True))) if pairs else []
        values = list(found) if isinstance(found, Iterable) else []
        if len(values) != len(pairs) or not all(isinstance(value, Real) and 0 <= float(value) <= 1 for value in values):
            name = type(self).__name__
            raise WrongResult(f"{name}.confidence gave {quoted(found)} for {len(pairs)} quads. Give 0 to 1 for each.")
        left = map(float, values)
        return [answer._replace(confidence=[next(left) if q else 0.0 for q in answer.quads]) for answer in answers]

    def count_as_published(self, example: Example, answer: Answer) -> Counts:
        return count_as_published(example.quads, answer.quads)

    def training_figures(self) -> dict[str, Any]:
        """Entries for a measurement, which go before the task's own."""
        return {}

    def losses_so_far(self) -> Sequence[float] | None:
        """Of each update, as far as they are known without waiting for the device."""
        return None

    def engine_note(self) -> str | None:
        """Why it runs on another engine than the sweep asked for."""
        return None


class DetailedMethod(Method):
    """A built-in method that writes `predict_in_detail`, and has `predict` from that."""

    def predict(self, texts: Sequence[str]) -> list[list[Quad]]:
        return [list(filter(None, answer.quads)) for answer in self.predict_in_detail(texts)]


class _UsedSettings:
    """A setting outside `uses` is in no key and has its default, so reading one would spoil a sweep unnoticed."""

    def __init__(self, settings: Settings, method: type[Method]) -> None:
        vars(self).update({name: getattr(settings, name) for name in used_by(method)})

    def __getattr__(self, name: str) -> Any:
        remedy = "Add it to the method's `uses`." if name in DEFAULTS else "Its own options are in self.options."
        raise AttributeError(f"the method has no setting {quoted(name)}. {remedy}")
