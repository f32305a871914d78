"""A sweep's plan: its cells, their runs and the keys of those."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from asqp.addresses import Workdir
from asqp.config.naming import label, varying
from asqp.config.settings import DEFAULTS, OUTSIDE, REGISTRY_OF, REST, Settings, is_option
from asqp.config.spec import Choices, Spec, matches
from asqp.config.sweep_file import SweepFile
from asqp.data.benchmarks import BENCHMARKS, MissingDataset
from asqp.data.datasets import BUILT_IN
from asqp.data.subsets import evaluation_subset
from asqp.plan.axes import tabulated
from asqp.plan.baseline_notes import baseline_notes
from asqp.plan.conditions import LABEL, meeting
from asqp.plan.defaults import cell_defaults
from asqp.plan.grid import Cell, Defaults, expand, varied
from asqp.plan.inputs import Inputs
from asqp.plan.keys import keys_for, member_keys
from asqp.plan.outside import PATH
from asqp.plan.rungs import own_rungs
from asqp.store import open_store
from asqp.store.history import run_tag
from asqp.store.identities import identity_in, pinned_models, with_first_seen
from asqp.store.store import Store


@dataclass(frozen=True, eq=False)
class Run:
    cell: Cell
    seed: int
    training_key: str
    key: str
    #: A search's trial, which is never scored on test.
    dev_only: bool = False
    #: Under cross-validation, from 1.
    fold: int | None = None
    #: The training keys of the models that vote for it, or that label for it.
    members: tuple[str, ...] = ()

    @property
    def models(self) -> tuple[str, ...]:
        """The trainings whose weights an export of it has."""
        return self.members if self.cell.settings.is_vote else (self.training_key,)

    @property
    def trainings(self) -> tuple[str, ...]:
        """All that it needs."""
        return tuple(dict.fromkeys((*self.members, *self.models)))

    @property
    def tag(self) -> str:
        return run_tag(self.seed, self.fold)

    @property
    def position(self) -> dict[str, int]:
        """Its seed, and its fold if it has one, as logs and status files name them."""
        return {"seed": self.seed} | ({"fold": self.fold} if self.fold else {})


@dataclass(frozen=True)
class Segment:
    """One training, taken as far as `stop`, and the runs that evaluate it."""

    runs: list[Run]
    stop: float
    #: Whether pruning decides on the scores at the rungs.
    ranked: bool = True
    #: Where dev is scored, if not at the sweep's own rungs.
    rungs: tuple[float, ...] | None = None
    #: Whether its runs have finished, and it is trained again for its weights.
    repeat: bool = False

    @property
    def training_key(self) -> str:
        return self.runs[0].training_key


@dataclass
class Plan:
    file: SweepFile
    inputs: Inputs
    runs_of: dict[Cell, list[Run]]
    #: What the user should know before it runs.
    notes: list[str] = field(default_factory=list)
    #: The missing benchmarks, with the dataset that is used for each.
    stand_ins: dict[str, str] = field(default_factory=dict)
    #: What the cells were expanded with.
    defaults: Defaults = lambda _: {}

    def varied(self, cell: Cell, changes: dict[str, Any]) -> Settings:
        """The settings that a cell has with some of them changed."""
        return _stood_in(varied(self.spec, cell, changes, self.defaults), self)

    def selects(self, selector: Choices, cell: Cell, changes: dict[str, Any]) -> bool:
        return matches(selector, self.as_selected(cell, changes))

    def as_selected(self, cell: Cell, changes: dict[str, Any]) -> dict[str, Any]:
        """The effective settings that selectors see. They name a benchmark, not its stand-in."""
        return varied(self.spec, cell, changes, self.defaults).effective()

    def runs_for(self, cell: Cell, seeds: tuple[int, ...]) -> list[Run]:
        keys = {fold: keys_for(cell.settings, seeds, self.inputs, fold) for fold in self.inputs.folds}
        members = {fold: member_keys(cell.settings, seeds, self.inputs, fold) for fold in keys}
        return [
            Run(cell, seed, *keys[fold][n], fold=fold, members=members[fold][n])
            for n, seed in enumerate(seeds)
            for fold in keys
        ]

    def at_hand(self, store: Store) -> list[Run]:
        """The runs whose sentences a launch prepares: all but the unbegun ones that `--only` leaves out."""
        return [run for run in self.runs if not run.cell.left_out or store.entries(run.key)]

    @property
    def spec(self) -> Spec:
        return self.file.spec

    @cached_property
    def runs(self) -> list[Run]:
        return [run for runs in self.runs_of.values() for run in runs]

    def rungs_of(self, cell: Cell) -> tuple[float, ...]:
        """The sweep's rungs, as shares of this cell's training."""
        return self._own_rungs.get(cell, self.spec.prune.rungs)

    @cached_property
    def _own_rungs(self) -> dict[Cell, tuple[float, ...]]:
        return own_rungs(self.runs_of, self.spec.prune, self.inputs)

    @cached_property
    def labels(self) -> dict[Cell, str]:
        settings = {cell: cell.settings.effective() for cell in self.runs_of}
        names = varying(list(settings.values()))
        return {cell: label(values, names) for cell, values in settings.items()}


def make_plan(file: SweepFile, workdir: Workdir | None = None) -> Plan:
    """Reads the data, for its keys. Loads no model and writes nothing to the work directory.

    A sweep that asqp 0.1 began in `workdir` goes on with that release's rewrites, so that its results stay its own.
    """
    plan = _plan(file, Inputs(file), as_first_release=False)
    return plan if workdir is None else fitted(plan, workdir)


def fitted(plan: Plan, workdir: Workdir) -> Plan:
    """The plan with the keys that an earlier release gave its runs, if that began `workdir`.

    Local models keep their identities. The data is read as it was then, and the gate stays `terms`, if `workdir` has
    more results of that.
    """
    store = open_store(workdir)
    if (pins := with_first_seen(pinned_models(store), plan.inputs.located())) != plan.inputs.pins:
        inputs, before = plan.inputs.with_pins(pins), plan.inputs.pins
        same = all(identity_in(pins, model) == identity_in(before, model) for model in inputs.located())
        plan = replace(plan, inputs=inputs) if same else _plan(plan.file, inputs, as_first_release=False)
    if pins is None or not (store.files.fetch() / "sweeps" / plan.spec.name).is_dir():
        return plan
    store.survey()
    best = _with_its_gate(plan, store, workdir)
    names = {cell.settings.dataset for cell in plan.runs_of} - set(BUILT_IN)
    unmended = Inputs(plan.file, as_published=True).with_pins(pins)
    if plan.inputs.as_published or all(unmended.dataset(name) == plan.inputs.dataset(name) for name in names):
        return best
    earlier = _with_its_gate(_plan(plan.file, unmended, as_first_release=False), store, workdir)
    note = (
        f"{workdir} has results of this sweep from before asqp 0.5, so its terms keep their own spacing and its texts "
        "their byte-order marks. Under another `name` these are mended, and the sweep trains again."
    )
    return _further(best, earlier, store, note)


def _with_its_gate(plan: Plan, store: Store, workdir: Workdir) -> Plan:
    if not store.begun_by_first_release():
        return plan
    note = (
        f"{workdir} has results of this sweep from asqp 0.1, so it goes on with `gate: terms`, which gives the same "
        "rewrites. `--set gate=full` takes the whole gate, and computes again what depends on rewrites."
    )
    return _further(plan, _plan(plan.file, plan.inputs, as_first_release=True), store, note)


def _further(plan: Plan, earlier: Plan, store: Store, note: str) -> Plan:
    """The plan, or else an earlier release's plan with the note, if the store has more results of that."""
    if _progress(earlier, store) <= _progress(plan, store):
        return plan
    earlier.notes.append(note)
    return earlier


def _progress(plan: Plan, store: Store) -> int:
    return sum(store.entries(run.key) for run in plan.runs)


def _plan(file: SweepFile, inputs: Inputs, as_first_release: bool) -> Plan:
    plan = Plan(file, inputs, {})
    if file.reason:
        plan.notes.append(f"Profile {file.profile}: {file.reason}.")

    def cells_with(*on_sample: str) -> list[Cell]:
        plan.defaults = lambda own: cell_defaults(own, inputs, on_sample, as_first_release)
        return expand(file.spec, str(file.path), plan.defaults)

    _find_stand_ins(cells := cells_with("sample"), plan)
    if plan.stand_ins and file.spec.fallback_dataset == "sample":
        cells = cells_with("sample", *plan.stand_ins)
    for cell in cells:
        cell.settings = _stood_in(cell.settings, plan)
    cells = merged(cells)
    if file.spec.baseline and not any(cell.baseline for cell in cells):
        plan.notes.append(f"{file.spec.places['baseline']}: no cell matches, so the tables show no differences.")
    plan.runs_of = {cell: plan.runs_for(cell, file.spec.seeds) for cell in cells}
    # What a search chooses is not known yet, and nor is a label that goes by it.
    later = {*file.spec.search.ranges, LABEL} if file.spec.search else ()
    leave_out(cells, [condition for condition in file.only if condition.partition("=")[0].strip() not in later])
    plan.notes += [
        *_unused_options(file.spec, cells),
        *_unused_labelling(file.spec, cells),
        *_unused_labels(file.spec, cells),
        *baseline_notes(plan),
    ]
    plan.notes += dict.fromkeys([*_check_predictions(plan), *inputs.notes, *inputs.options.idle_notes()])
    return plan


def leave_out(cells: Sequence[Cell], only: Sequence[str]) -> None:
    """Marks the cells that do not meet the conditions of `--only`."""
    if not only:
        return
    settings = tabulated([cell.settings.effective() | {LABEL: cell.label and cell.label.name} for cell in cells])
    chosen = set(meeting(settings, only, "--only"))
    for position, cell in enumerate(cells):
        cell.left_out = position not in chosen


def _check_predictions(plan: Plan) -> list[str]:
    """Raises `InputError` if another system's file lacks a test sentence."""
    notes, inputs = [], plan.inputs
    for cell in (cell for cell in plan.runs_of if cell.settings.method == OUTSIDE):
        settings = cell.settings
        tests = (inputs.dataset(settings.dataset, fold).test for fold in inputs.folds)
        test = [example for its in tests for example in evaluation_subset(its, settings.eval_limit)]
        for file in dict.fromkeys(inputs.predictions(settings, seed) for seed in plan.spec.seeds):
            with inputs.blaming(PATH, settings.options("method").path):
                notes += file.check(test, settings.dataset)
    return notes


def _unused_labels(spec: Spec, cells: Sequence[Cell]) -> list[str]:
    used = {cell.label.name for cell in cells if cell.label}
    searched = spec.search.ranges if spec.search else {}
    unused = dict.fromkeys(
        each.name for each in spec.labels if each.name not in used and each.when.keys().isdisjoint(searched)
    )
    return [f"{spec.places['labels']}: no cell gets the name {name!r}." for name in unused]


def _unused_options(spec: Spec, cells: Sequence[Cell]) -> list[str]:
    """A sweep that sets `focal.gamma` and forgets `loss: focal` would else run without a word."""
    stated = {key[0]: place for key, place in spec.places.items() if isinstance(key, tuple) and is_option(key[0])}
    used = {name for cell in cells for name in cell.settings.effective()} if stated else set()
    return [
        f"{place}: this has no effect, since no cell has `{setting}: {owner}`."
        for name, place in stated.items()
        for setting, registry in REGISTRY_OF.items()
        if name not in used and registry.takes_options and (owner := name.partition(".")[0]) in registry
    ]


def _unused_labelling(spec: Spec, cells: Sequence[Cell]) -> list[str]:
    if any(cell.settings.self_trains for cell in cells):
        return []
    return [
        f"{place}: this has no effect. Self-training needs a method that trains, and `unlabelled` with a file, or with "
        f"`{REST}` and a fraction below 1."
        for key, place in spec.places.items()
        if isinstance(key, tuple) and key[0] in ("unlabelled", "labeller") and key[1] != DEFAULTS[key[0]]
    ]


def _find_stand_ins(cells: Sequence[Cell], plan: Plan) -> None:
    fallback = plan.spec.fallback_dataset
    for name in dict.fromkeys(cell.settings.dataset for cell in cells):
        try:
            plan.inputs.dataset(name)
        except MissingDataset as error:
            if fallback is None:
                raise
            plan.stand_ins[name] = fallback
            plan.notes.append(
                f"{error}\nUsing the dataset {fallback} in place of {name}, with fractions scaled to keep the "
                f"number of training sentences. The results are labelled {fallback}."
            )


def _stood_in(settings: Settings, plan: Plan) -> Settings:
    """With `fallback_dataset` for a missing benchmark.

    Fractions are scaled to keep the number of sentences: 5% of a small stand-in would teach a model nothing.
    """
    if (stand_in := plan.stand_ins.get(settings.dataset)) is None:
        return settings
    scale = BENCHMARKS[settings.dataset].train_sentences / len(plan.inputs.dataset(stand_in).train)
    fraction = min(1.0, float(f"{settings.fraction * scale:.2g}"))
    return Settings(**settings.model_copy(update={"dataset": stand_in, "fraction": fraction}).effective())


def merged(cells: Sequence[Cell]) -> list[Cell]:
    """The first of each set of cells whose settings have become equal."""
    distinct: dict[object, Cell] = {}
    for cell in cells:
        distinct.setdefault((cell.settings, cell.fixed), cell)
    for cell in distinct.values():
        cell.twin = cell.twin and distinct[cell.twin.settings, cell.twin.fixed]
    return list(distinct.values())
