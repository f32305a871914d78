"""The keys of a sweep file. Each is declared here, and its checks, the schema and the docs' tables follow."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Annotated, Any
from unicodedata import normalize

from pydantic import AfterValidator, BeforeValidator, Field, StrictBool, StrictFloat, StrictInt, StrictStr, TypeAdapter

from asqp.config.choices import Axes, Selector, Selectors, SettingName, Values
from asqp.config.nodes import Node
from asqp.config.ranges import Ranges
from asqp.config.settings import setting_fields
from asqp.config.validation import Key, Refusal, must, one_of, read_as, section, takes, validated
from asqp.data.datasets import BUILT_IN, SHARES
from asqp.data.labels import MEANINGS
from asqp.engines import ENGINES

#: Settings with the values that each may have.
Choices = dict[str, list[Any]]
#: Of a sweep that has `prune`. docs/performance.md has the reason.
DEFAULT_RUNGS = (0.25, 0.5)
#: Before the half, a slow starter is often clearly behind and still wins.
WILCOXON_RUNGS = (0.5, 0.75)


def matches(selector: Choices, settings: Mapping[str, Any]) -> bool:
    """`settings` are a cell's effective ones, so `top_k: 3` never selects a `paraphrase` cell."""
    return all(settings.get(name) in values for name, values in selector.items())


_NAME = "a name, not a path: up to 60 letters, digits, spaces and ._+- (quote a bare number)"
_LABEL = "a name of up to 128 letters, digits, spaces and ._+-"
_GPU = "a share of one GPU from 0.01 to 1, or 0 for none: a run uses one GPU at most"
_OVERRIDE = "{when: {order: paraphrase}, set: {lr: 3e-4}}"
_AMOUNTS_OVERRIDE = "{when: {backbone: Qwen/Qwen2.5-7B-Instruct}, set: {gpu: 1}}"
_SEARCH = "{trials: 12, ranges: {lr: {low: 1e-5, high: 1e-3, log: true}, batch_size: [8, 16]}}"
_THREE_SHARES = "the shares of train, dev and test, which add up to 1, such as [0.7, 0.1, 0.2]"
_NAMING = "{when: {order: ilo}, name: ILO (ours)}"
_BOTH = "an override needs both when and set"

# fmt: off
Name = Annotated[
    StrictStr, takes(_NAME), AfterValidator(lambda name: normalize("NFC", name)),
    must(re.compile(r"\w([\w .+-]{0,58}\w)?").fullmatch, _NAME),
]
Plugins = Annotated[
    tuple[Annotated[StrictStr, Field(pattern=r"^[^\x00-\x1f]+$"), takes("a Python file or a module's name")], ...],
    takes("a list, such as [mine.py]"),
]
_Label = Annotated[StrictStr, takes(_LABEL), must(re.compile(r"\w[\w .+-]{0,127}").fullmatch, _LABEL)]
_Keep = Annotated[StrictFloat, Field(ge=1e-9, le=1), takes("a share above 0 and up to 1")]
_Rung = Annotated[StrictFloat, Field(ge=1e-6, le=1 - 1e-6), takes("a share of training above 0 and below 1")]
_Rungs = Annotated[
    tuple[_Rung, ...], takes("a list, such as [0.25, 0.5]"),
    must(lambda rungs: len(rungs) <= 20 and list(rungs) == sorted(set(rungs)), "up to 20 rungs, in rising order"),
]
_Seeds = Annotated[
    tuple[Annotated[StrictInt, Field(ge=0, le=2**32), takes("a whole number from 0 up")], ...],
    Field(json_schema_extra={"uniqueItems": True, "minItems": 1}), takes("a list, such as [5, 10]"),
    must(lambda seeds: 0 < len(seeds) == len(set(seeds)), "at least one seed, and each seed once"),
]
_Line = Annotated[StrictStr, Field(pattern=r"^[^\x00-\x1f]*\S[^\x00-\x1f]*$", max_length=1000)]
_Shares = Annotated[
    tuple[Annotated[StrictFloat, Field(gt=0, lt=1), takes("a share above 0 and below 1")], ...], takes(_THREE_SHARES),
    must(lambda shares: len(shares) == 3 and abs(sum(shares) - 1) < 0.011, _THREE_SHARES),
]
_Cpu = Annotated[StrictInt, Field(ge=1, le=10**9), takes("a whole number of cores from 1 up")]
_Gpu = Annotated[StrictFloat, Field(ge=0, le=1), takes(_GPU), must(lambda gpu: gpu == 0 or gpu >= 0.01, _GPU)]


@dataclass(frozen=True)
class Override:
    when: Annotated[Selector, Key("Selects the cells")]
    set: Annotated[Values, Key("The settings that they get")]


@dataclass(frozen=True)
class Label:
    when: Annotated[Selector, Key("Selects the cells")]
    name: Annotated[_Line, takes("a name on one line (quote a bare number)"), Key("What they are called")]


@dataclass(frozen=True)
class Split:
    shares: Annotated[_Shares, Key("Of train, dev and test. Under `folds`, only that of dev counts.")] = SHARES
    group_by: Annotated[Annotated[_Line, takes("a column's name")] | None, Key(
        "Sentences with the same value in this column stay on one side",
    )] = None


@dataclass(frozen=True)
class Prune:
    rungs: Annotated[_Rungs, Key(
        "Shares of training at which to prune",
        f"`{list(DEFAULT_RUNGS)}`, or `{list(WILCOXON_RUNGS)}` under `wilcoxon`",
    )] = ()
    keep: Annotated[_Keep, Key("The share of a stratum that goes on at each rung, rounded up. Ties go on too.")] = 0.5
    never: Annotated[Selectors, Key("Selectors of cells that always finish")] = ()
    within: Annotated[tuple[SettingName, ...], takes("a list, such as [dataset, fraction]"), Key(
        "The settings that define a **stratum**: the cells that are ranked against each other",
    )] = ("dataset", "fraction", "backbone", "augment")
    bracket: Annotated[StrictInt, Field(ge=2, le=256), takes("a number of cells from 2 to 256"), Key(
        "A stratum with more cells is dealt into brackets of at most this size, which bounds the paused runs on disk",
    )] = 16
    rule: Annotated[str, one_of("percentile", "halving", "wilcoxon"), Key(
        "Which of Optuna's pruners decides: `percentile`, `halving` or `wilcoxon`",
    )] = "percentile"
    p: Annotated[StrictFloat, Field(gt=0, le=0.5), takes("a probability above 0 and up to 0.5"), Key(
        "Under `wilcoxon`, a cell stops if the test's p-value is below this",
    )] = 0.01
    by: Annotated[str, one_of("share", "updates"), Key(
        "What a stratum's cells have in common at a rung: the `share` of their own training, or their `updates`",
    )] = "share"


@dataclass(frozen=True)
class _Amounts:
    cpu: Annotated[_Cpu | None, Key("Cores for one run")] = None
    gpu: Annotated[_Gpu | None, Key("The share of a GPU for one run")] = None


@dataclass(frozen=True)
class _AmountsOverride:
    when: Annotated[Selector, Key("Selects the cells")]
    set: Annotated[_Amounts, section(_Amounts, "{gpu: 0.5, cpu: 4}"), Key("What each of their runs takes")]

    def override(self) -> Override:
        return Override(self.when, {name: amount for name, amount in vars(self.set).items() if amount is not None})


@dataclass(frozen=True)
class Resources(_Amounts):
    """What one run takes. `None` leaves it to the hardware."""

    overrides: Annotated[
        tuple[Annotated[
            Override, read_as(_AmountsOverride), section(_AmountsOverride, _AMOUNTS_OVERRIDE, _BOTH),
            AfterValidator(_AmountsOverride.override),
        ], ...],
        takes(f"a list, such as [{_AMOUNTS_OVERRIDE}]"), Key("Each sets `cpu`, `gpu` or both for some cells"),
    ] = ()

    def of(self, settings: Mapping[str, Any]) -> "Resources":
        """For the cell with these effective settings."""
        found = Resources(self.cpu, self.gpu)
        for override in self.overrides:
            if matches(override.when, settings):
                found = replace(found, **override.set)
        return found


@dataclass(frozen=True)
class Wandb:
    project: Annotated[_Label | None, Key("The W&B project")] = None
    entity: Annotated[_Label | None, Key("The W&B user or team")] = None
    mode: Annotated[str | None, one_of("online", "offline"), Key("Whether logs are sent as they are written")] = None


@dataclass(frozen=True)
class Search:
    ranges: Annotated[Ranges, Key("For each setting, a list of values, or `low` and `high` with or without `log`")]
    trials: Annotated[StrictInt, Field(ge=1, le=1000), takes("a number of trials from 1 to 1000"), Key(
        "Trials in each study",
    )] = 12
    per: Annotated[str, one_of("cell", "backbone"), Key("Whether each cell or each backbone has a study")] = "cell"
    tune_on: Annotated[Selector | None, Key("Under `per: backbone`, selects the cell that the trials train")] = None
    parallel: Annotated[StrictInt, Field(ge=1, le=256), takes("a number of trials from 1 to 256"), Key(
        "How many trials of a study are proposed at a time",
    )] = 4
    seeds: Annotated[_Seeds, Key("A trial's score is the mean over these, or else that of the sweep's first")] = ()
    rungs: Annotated[_Rungs, Key("Shares of training at which to prune trials")] = (0.5,)
    keep: Annotated[_Keep, Key("The share of the trials that goes on at each rung")] = 0.5


def _with_default_rungs(given: Any) -> Any:
    return {"rungs": WILCOXON_RUNGS if given.get("rule") == "wilcoxon" else DEFAULT_RUNGS} | given


def _tunes_on_a_cell(search: Search) -> Search:
    if search.tune_on and search.per == "cell":
        raise Refusal("each cell is tuned on itself. Add `per: backbone`, or remove this key.", "tune_on")
    return search


@dataclass(frozen=True)
class Spec:
    """What a sweep file says, once its profile is applied and every value is checked."""

    name: Annotated[Name, Key(
        "Names the report's folder and the W&B groups. Up to 60 letters, digits, spaces and `._+-`.",
    )]
    base: Annotated[Values, Key("Settings that all cells share")] = field(default_factory=dict)
    axes: Annotated[Axes, Key(
        "Settings with a list of values each. Every combination is a cell.",
    )] = field(default_factory=dict)
    overrides: Annotated[
        tuple[Annotated[Override, section(Override, _OVERRIDE, _BOTH)], ...], takes(f"a list, such as [{_OVERRIDE}]"),
        Key("`{when: selector, set: settings}`, applied in order"),
    ] = ()
    exclude: Annotated[Selectors, Key("Selectors of cells to leave out")] = ()
    include: Annotated[Selectors, Key(
        "More cells, over `base`. A list gives one cell per value. What an entry states is not overridden.",
    )] = ()
    seeds: Annotated[_Seeds, Key("Each cell has one run for each")] = (5, 10, 15, 20, 25)
    baseline: Annotated[Selector | None, Key(
        "A selector of cells that are never pruned, and that [the others are compared with](reports.md#statistics)",
        "None",
    )] = None
    prune: Annotated[Prune, BeforeValidator(_with_default_rungs), section(Prune, "{rungs: [0.5], keep: 0.5}"), Key(
        "[When weak cells stop](#pruning), and which share goes on", "No pruning",
    )] = Prune()
    resources: Annotated[Resources, section(Resources, "{gpu: 0.5, cpu: 4}"), Key(
        "[What one run takes](#resources)", "To suit the machine",
    )] = Resources()
    fallback_dataset: Annotated[str | None, one_of(*BUILT_IN), Key(
        "[Stands in](#profiles) for a benchmark that is missing",
    )] = None
    keep_weights: Annotated[str, one_of("best", "all", "none"), Key(
        "Whose final weights stay on disk: `best` (each stratum's best cell), `all` or `none`. "
        "[What an earlier launch kept](workdir.md#weights) gives way only to better weights.",
    )] = "best"
    log_text: Annotated[StrictBool, takes("true or false"), Key(
        "`false` keeps sentences and quads out of the report, and of W&B logs from then on. Counts stay.",
    )] = True
    wandb: Annotated[Wandb, section(Wandb, "{project: asqp, mode: offline}"), Key(
        "Where the logs go: `project`, `entity`, and `mode` (`online` or `offline`)", "Project `asqp`",
    )] = Wandb()
    #: Where each key of the file stands, and each (setting, value). It is no key itself.
    places: dict[object, str] = field(default_factory=dict)
    search: Annotated[
        Annotated[Search, section(Search, _SEARCH, "ranges is missing. Say what to search")] | None,
        Key("[Settings that Optuna tunes](search.md) before the cells run", "No search"),
        AfterValidator(_tunes_on_a_cell),
    ] = None
    retries: Annotated[StrictInt, Field(ge=0, le=100), takes("a whole number from 0 to 100"), Key(
        "How often a launch [tries a failed run again](faults.md)",
    )] = 3
    checkpoint_minutes: Annotated[
        Annotated[StrictFloat, Field(ge=0, le=1e6), takes("a number of minutes, or 0 for every epoch")] | None,
        Key(
            "Save [checkpoints](faults.md#checkpoints) at the ends of epochs, at least so many minutes apart",
            "By time alone, about once a minute",
        ),
        AfterValidator(lambda minutes: float(minutes)),
    ] = None
    polarities: Annotated[
        dict[str, Annotated[str, one_of(*MEANINGS)]], takes("keys and values, such as {conflict: skip}"),
        Key("What the data's [other polarities](data.md#formats) stand for, such as `{conflict: skip}`"),
    ] = field(default_factory=dict)
    engine: Annotated[str, one_of(*ENGINES), Key(
        f"[How runs are computed](engines.md): `{'`, `'.join(ENGINES)}`. It changes no key.",
    )] = "auto"
    plugins: Annotated[Plugins, Key(
        "A list of Python files or module names that [add methods, losses and other classes](extending.md)",
    )] = ()
    split: Annotated[Annotated[Split, section(Split, "{shares: [0.7, 0.1, 0.2], group_by: review_id}")] | None, Key(
        "[How a single file is divided](evaluation.md#your-own-split): `shares` and `group_by`",
        "A tenth each for dev and test",
    )] = None
    folds: Annotated[Annotated[StrictInt, Field(ge=2, le=100), takes("a number of folds from 2 to 100")] | None, Key(
        "[Cross-validation](evaluation.md#cross-validation): so many runs a seed, which test each sentence once",
    )] = None
    test_on: Annotated[
        tuple[Annotated[_Line, takes("a benchmark, a folder or a file")], ...], takes("a list, such as [rest16]"),
        must(lambda names: len(set(names)) == len(names) <= 20, "up to 20 test sets, and each once"),
        BeforeValidator(lambda given: [given] if isinstance(given, str) else given),
        Key("[More test sets](evaluation.md#other-test-sets) for every run"),
    ] = ()
    categories: Annotated[
        dict[str, Annotated[_Line, takes("a category's name, or skip")]],
        takes("keys and values, such as {FOOD#QUALITY: food quality}"),
        Key("The data's [names of categories](data.md#categories), each with yours or with `skip`"),
    ] = field(default_factory=dict)
    fill_down: Annotated[StrictBool, takes("true or false"), Key(
        "Whether a table's row without a text has that of the row above",
    )] = False
    labels: Annotated[
        tuple[Annotated[Label, section(Label, _NAMING, "a label needs both when and name")], ...],
        takes(f"a list, such as [{_NAMING}]"),
        Key("`{when: selector, name: text}`: [what tables and figures call cells](reports.md#tables-for-a-paper)"),
    ] = ()
    dev_every: Annotated[Annotated[StrictInt, Field(ge=1, le=10**6), takes("a number of epochs from 1 up")] | None, Key(
        "Also score dev after every so many epochs, [for the curves alone](monitoring.md#live-curves)",
    )] = None
# fmt: on


KEYS = tuple(each.name for each in fields(Spec) if each.name != "places")
#: A spec has one profile applied, so this key is none of its fields.
PROFILES = Key("[Smaller or different sweeps](#profiles) in the same file. `cpu` is used where there is no GPU.")
SPEC = TypeAdapter(Spec)


def read_spec(entries: Mapping[str, Node]) -> Spec:
    """Checks the nodes of a file's top level, with the plugins that are in use."""
    given = {key: node for key, node in entries.items() if node.value is not None or key == "name"}
    spec: Spec = validated(SPEC, Node(given, ""), KEYS)
    if spec.search and (both := [name for name in spec.search.ranges if name in spec.axes]):
        raise entries["search"].error(f"{both[0]} is an axis and has a range. Remove one of the two.")
    spec.places.update({key: node.place for key, node in entries.items()})
    given = {key: node for key, node in given.items() if key not in ("polarities", "categories")}  # the data's words
    for setting, place in _places(Node(given, ""), setting_fields()):
        spec.places.setdefault(setting, place)
    return spec


def label_of(spec: Spec, settings: Mapping[str, Any]) -> Label | None:
    """Of the labels that select a cell, the one that names the most settings, and of equals the last."""
    fitting = [label for label in spec.labels if matches(label.when, settings)]
    return max(reversed(fitting), key=lambda label: len(label.when), default=None)


def _places(node: Node, settings: Mapping[str, Any], name: str = "") -> Iterator[tuple[tuple[str, Any], str]]:
    """Each (setting, value) below a node that has been checked, with its place."""
    if isinstance(node.value, dict):
        for key, part in node.value.items():
            if not (name and key == "log"):
                yield from _places(part, settings, key if key in settings else name)
    elif isinstance(node.value, list):
        for item in node.value:
            yield from _places(item, settings, name)
    elif name:
        yield (name, node.value), node.place
