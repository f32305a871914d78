"""What a sweep file says, once its profile is applied and every value is checked."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any
from unicodedata import normalize

from asqp.config.nodes import Node
from asqp.config.ranges import Range, read_range
from asqp.config.settings import DEFAULTS, checked_setting
from asqp.data.datasets import BUILT_IN
from asqp.data.labels import MEANINGS
from asqp.engines import ENGINES

#: Settings with the values that each may have.
Choices = dict[str, list[Any]]
#: Of a sweep that has `prune`. docs/performance.md has the reason.
DEFAULT_RUNGS = (0.25, 0.5)


def matches(selector: Choices, settings: Mapping[str, Any]) -> bool:
    """`settings` are a cell's effective ones, so `top_k: 3` never selects a `paraphrase` cell."""
    return all(settings.get(name) in values for name, values in selector.items())


@dataclass(frozen=True)
class Override:
    when: Choices
    set: dict[str, Any]


@dataclass(frozen=True)
class Prune:
    rungs: tuple[float, ...] = ()
    keep: float = 0.5
    never: tuple[Choices, ...] = ()
    within: tuple[str, ...] = ("dataset", "fraction", "backbone", "augment")
    bracket: int = 16


@dataclass(frozen=True)
class Resources:
    """What one run takes. `None` leaves it to the hardware."""

    cpu: int | None = None
    gpu: float | None = None
    #: Each sets `cpu`, `gpu` or both for some cells.
    overrides: tuple[Override, ...] = ()

    def of(self, settings: Mapping[str, Any]) -> "Resources":
        """For the cell with these effective settings."""
        found = Resources(self.cpu, self.gpu)
        for override in self.overrides:
            if matches(override.when, settings):
                found = replace(found, **override.set)
        return found


@dataclass(frozen=True)
class Wandb:
    project: str | None = None
    entity: str | None = None
    mode: str | None = None


@dataclass(frozen=True)
class Search:
    ranges: dict[str, Range]
    trials: int = 12
    #: `cell` or `backbone`.
    per: str = "cell"
    #: Under `per: backbone`, selects the cell that the trials train.
    tune_on: Choices | None = None
    #: How many trials of a study are proposed at a time.
    parallel: int = 4
    #: Empty for the sweep's first.
    seeds: tuple[int, ...] = ()
    rungs: tuple[float, ...] = (0.5,)
    keep: float = 0.5


@dataclass(frozen=True)
class Spec:
    name: str
    base: dict[str, Any] = field(default_factory=dict)
    axes: Choices = field(default_factory=dict)
    overrides: tuple[Override, ...] = ()
    exclude: tuple[Choices, ...] = ()
    include: tuple[Choices, ...] = ()
    seeds: tuple[int, ...] = (5, 10, 15, 20, 25)
    baseline: Choices | None = None
    prune: Prune = Prune()
    resources: Resources = Resources()
    fallback_dataset: str | None = None
    keep_weights: str = "best"
    log_text: bool = True
    wandb: Wandb = Wandb()
    #: Where each key of the file stands, and each (setting, value).
    places: dict[object, str] = field(default_factory=dict)
    search: Search | None = None
    #: How often a launch tries a failed run again.
    retries: int = 3
    #: `None` saves by time alone.
    checkpoint_minutes: float | None = None
    #: What the data's other polarities stand for.
    polarities: dict[str, str] = field(default_factory=dict)
    engine: str = "auto"
    #: Files or module names.
    plugins: tuple[str, ...] = ()


class SpecReader:
    """Has one method for each key of a sweep file."""

    KEYS = tuple(name for name in Spec.__dataclass_fields__ if name != "places")

    def __init__(self) -> None:
        self._places: dict[object, str] = {}

    def read(self, entries: Mapping[str, Node]) -> Spec:
        self._places |= {key: node.place for key, node in entries.items()}
        given = {key: node for key, node in entries.items() if node.value is not None or key == "name"}
        spec = Spec(**{key: getattr(self, key)(node) for key, node in given.items()}, places=self._places)
        if spec.search and (both := [name for name in spec.search.ranges if name in spec.axes]):
            raise entries["search"].error(f"{both[0]} is an axis and has a range. Remove one of the two.")
        return spec

    def _setting(self, name: str, node: Node) -> Any:
        if name in self.KEYS or name == "seed":
            key = "seeds" if name == "seed" else name
            raise node.error(f"{name} is not a setting. Put `{key}:` at the top level of the file.")
        value = checked_setting(name, node.plain(), node.place)
        self._places.setdefault((name, value), node.place)
        return value

    def _choices(self, node: Node, example: str = "{order: [dlo, ilo], top_k: 3}") -> Choices:
        choices = {}
        for name, values in node.mapping(example).items():
            items = values.value if isinstance(values.value, list) else [values]
            if not items:
                raise values.error("the list is empty. Give it a value, or remove the key.")
            choices[name] = list(dict.fromkeys(self._setting(name, item) for item in items))
        return choices

    def _selector(self, node: Node) -> Choices:
        if not (choices := self._choices(node)):
            raise node.error("no setting is named, which would select every cell. Name one, as in {order: gas}.")
        return choices

    def _selectors(self, node: Node) -> tuple[Choices, ...]:
        return tuple(map(self._selector, node.items("[{order: gas}]")))

    exclude = include = _selectors
    baseline = _selector

    def name(self, node: Node) -> str:
        name = normalize("NFC", node.value) if isinstance(node.value, str) else ""
        if not re.fullmatch(r"\w([\w .+-]{0,58}\w)?", name):
            raise node.wrong("a name, not a path: up to 60 letters, digits, spaces and ._+- (quote a bare number)")
        return name

    def base(self, node: Node) -> dict[str, Any]:
        return {name: self._setting(name, value) for name, value in node.mapping("{epochs: 5}").items()}

    def axes(self, node: Node) -> Choices:
        example = "{top_k: [1, 3]}"
        for name, values in node.mapping(example).items():
            if name in DEFAULTS:
                values.items("[1, 3], or move a single value to base")
        return self._choices(node, example)

    def overrides(self, node: Node) -> tuple[Override, ...]:
        return self._overrides(node, "{when: {order: paraphrase}, set: {lr: 3e-4}}", self.base)

    def _overrides(self, node: Node, example: str, read: Callable[[Node], dict[str, Any]]) -> tuple[Override, ...]:
        overrides = []
        for item in node.items(f"[{example}]"):
            parts = item.mapping(example, ("when", "set"))
            if len(parts) < 2:
                raise item.error(f"an override needs both when and set, as in {example}.")
            overrides.append(Override(self._selector(parts["when"]), read(parts["set"])))
        return tuple(overrides)

    def seeds(self, node: Node) -> tuple[int, ...]:
        seeds = [seed.number("a whole number from 0 up", 0, 2**32, whole=True) for seed in node.items("[5, 10]")]
        if not seeds or len(set(seeds)) < len(seeds):
            raise node.wrong("at least one seed, and each seed once")
        return tuple(seeds)

    def prune(self, node: Node) -> Prune:
        example = "{rungs: [0.5], keep: 0.5}"
        parts = node.mapping(example, Prune.__dataclass_fields__)
        readers = {
            "rungs": self._rungs,
            "keep": self._keep,
            "never": self._selectors,
            "within": lambda part: tuple(item.word(DEFAULTS) for item in part.items("[dataset, fraction]")),
            "bracket": lambda part: part.number("a number of cells from 2 to 256", 2, 256, whole=True),
        }
        return replace(Prune(DEFAULT_RUNGS), **{key: readers[key](part) for key, part in parts.items()})

    def search(self, node: Node) -> Search:
        example = "{trials: 12, ranges: {lr: {low: 1e-5, high: 1e-3, log: true}, batch_size: [8, 16]}}"
        parts = node.mapping(example, Search.__dataclass_fields__)
        readers: dict[str, Callable[[Node], Any]] = {
            "ranges": self._ranges,
            "trials": lambda part: part.number("a number of trials from 1 to 1000", 1, 1000, whole=True),
            "per": lambda part: part.word(("cell", "backbone")),
            "tune_on": self._selector,
            "parallel": lambda part: part.number("a number of trials from 1 to 256", 1, 256, whole=True),
            "seeds": self.seeds,
            "rungs": self._rungs,
            "keep": self._keep,
        }
        if "ranges" not in parts:
            raise node.error(f"ranges is missing. Say what to search, as in {example}.")
        search = Search(**{key: readers[key](part) for key, part in parts.items()})
        if search.tune_on and search.per == "cell":
            raise parts["tune_on"].error("each cell is tuned on itself. Add `per: backbone`, or remove this key.")
        return search

    def _ranges(self, node: Node) -> dict[str, Range]:
        if not (parts := node.mapping("{lr: {low: 1e-5, high: 1e-3, log: true}}")):
            raise node.error("no setting is named. Name one, as in {batch_size: [8, 16]}.")
        return {name: read_range(name, part, self._setting) for name, part in parts.items()}

    @staticmethod
    def _keep(node: Node) -> Any:
        return node.number("a share above 0 and up to 1", 1e-9, 1)

    @staticmethod
    def _rungs(node: Node) -> tuple[float, ...]:
        wanted = "a share of training above 0 and below 1"
        rungs = [rung.number(wanted, 1e-6, 1 - 1e-6) for rung in node.items("[0.25, 0.5]")]
        if rungs != sorted(set(rungs)) or len(rungs) > 20:
            raise node.wrong("up to 20 rungs, in rising order")
        return tuple(rungs)

    def resources(self, node: Node) -> Resources:
        parts = node.mapping("{gpu: 0.5, cpu: 4}", Resources.__dataclass_fields__)
        example = "{when: {backbone: Qwen/Qwen2.5-7B-Instruct}, set: {gpu: 1}}"
        overrides = self._overrides(parts["overrides"], example, self._amounts) if "overrides" in parts else ()
        own = {key: part for key, part in parts.items() if key != "overrides"}
        return Resources(**self._amounts(replace(node, value=own)), overrides=overrides)

    @staticmethod
    def _amounts(node: Node) -> dict[str, Any]:
        parts = node.mapping("{gpu: 0.5, cpu: 4}", ("cpu", "gpu"))
        cpu, gpu = parts.get("cpu"), parts.get("gpu")
        if gpu and gpu.value != 0:
            gpu.number("a share of one GPU from 0.01 to 1, or 0 for none: a run uses one GPU at most", 0.01, 1)
        if cpu:
            cpu.number("a whole number of cores from 1 up", 1, 1e9, whole=True)
        if gpu:
            gpu.number("a number", 0, 1)
        return dict(node.plain())

    def plugins(self, node: Node) -> tuple[str, ...]:
        return tuple(item.value for item in node.items("[mine.py]"))

    def retries(self, node: Node) -> int:
        return int(node.number("a whole number from 0 to 100", 0, 100, whole=True))

    def checkpoint_minutes(self, node: Node) -> float:
        return float(node.number("a number of minutes, or 0 for every epoch", 0, 1e6))

    def engine(self, node: Node) -> str:
        return node.word(ENGINES)

    def polarities(self, node: Node) -> dict[str, str]:
        return {word: part.word(MEANINGS) for word, part in node.mapping("{conflict: skip}").items()}

    def fallback_dataset(self, node: Node) -> str:
        return node.word(BUILT_IN)

    def keep_weights(self, node: Node) -> str:
        return node.word(("best", "all", "none"))

    def log_text(self, node: Node) -> bool:
        if not isinstance(node.value, bool):
            raise node.wrong("true or false")
        return node.value

    def wandb(self, node: Node) -> Wandb:
        parts = node.mapping("{project: asqp, mode: offline}", Wandb.__dataclass_fields__)
        for key, part in parts.items():
            if key == "mode":
                part.word(("online", "offline"))
            elif not isinstance(part.value, str) or not re.fullmatch(r"\w[\w .+-]{0,127}", part.value):
                raise part.wrong("a name of up to 128 letters, digits, spaces and ._+-")
        return Wandb(**node.plain())
