"""Which run of a work directory is exported, and all that is known of it."""

import shlex
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from asqp.addresses import Workdir
from asqp.config.settings import OUTSIDE, Settings
from asqp.data.style import Style
from asqp.errors import InputError, quoted, suggestion
from asqp.metrics.f1 import total
from asqp.model.locate import locate
from asqp.plan.axes import tabulated
from asqp.plan.conditions import LABEL, meeting
from asqp.store import open_store
from asqp.store.best import Best, best_run
from asqp.store.checksums import DamagedFile, StoredFile
from asqp.store.history import History, RecordedCell, launched_sweeps, read_history
from asqp.store.identities import identity_in, pinned_models
from asqp.store.store import END, Store
from asqp.store.sweeps import sweep_folders


@dataclass(frozen=True)
class Choice:
    sweep: str
    label: str
    settings: Settings
    seed: int
    #: The backbone's hub name or folder. It is empty for a method that has none.
    source: str
    weights: StoredFile
    categories: list[str]
    style: Style
    #: The final measurement of these weights.
    measurement: dict[str, Any]
    #: Of each finished seed of the cell.
    scores: dict[int, dict[str, float]]
    #: The sweep's runs that have yet to end.
    unfinished: int
    #: What the user should know of the choice.
    notes: tuple[str, ...] = ()
    #: What is wrong with the data, without any of its text.
    warnings: tuple[str, ...] = ()
    #: The cell's effective settings and its plugins as the sweep recorded them, since no plugin is loaded here.
    effective: dict[str, Any] = field(default_factory=dict)
    plugins: dict[str, dict[str, Any]] = field(default_factory=dict)
    #: Under cross-validation, the run's fold. Each seed's `scores` are then only its test F1 over all folds.
    fold: int | None = None
    #: The weights of each member, if the run is an ensemble.
    members: Sequence[StoredFile] = ()


def choose(
    workdir: Workdir,
    sweep: str | None = None,
    dataset: str | None = None,
    last_launch: bool = False,
    where: Sequence[str] = (),
) -> Choice:
    """The cell with the best mean dev F1 over the sweep's launches, and of its runs the one with the best.

    `where` are conditions on the cell, such as `order=dlo`.
    """
    (store := open_store(workdir)).files.fetch()
    store.survey()
    history = _history(store, workdir, sweep)
    cells = _candidates(history, workdir, where)
    name, dataset, chosen = history.name, _dataset(history, cells, dataset), set(map(id, cells))
    if (best := best_run(history, store, dataset, last_launch, lambda cell: id(cell) in chosen)) is None:
        raise InputError(f"{workdir}: no cell of the sweep {name} has finished and has weights. Run it to its end.")
    cell, run, label = best.cell, best.run, history.label(best.cell)
    if not ((cell.backbone or "backbone" not in cell.settings) and (data := history.datasets.get(dataset))):
        raise _no_record(workdir, name)
    if not all(map(store.has_weights, run.models)):
        only = "".join(f" --only {shlex.quote(condition)}" for condition in where)
        raise InputError(
            f"{workdir}: the weights of the best cell, {label}, were not kept. "
            f"Launch the sweep again{only and f' with{only}'}, which trains "
            "that one run. If it has `keep_weights: none`, add --set keep_weights=best."
        )
    source = cell.backbone["source"] if cell.backbone else ""
    if cell.backbone and "method" not in cell.plugins:
        if Path(source).is_absolute() and (copy := store.model(cell.backbone["identity"])):
            source = str(copy)
        elif identity_in(pinned_models(store), locate(source)) != cell.backbone["identity"]:
            raise InputError(f"{source}: the backbone has changed since the sweep. Put the old one back.")
    ends = {each.key: end for each in cell.finished if (end := store.measurements(each.key).get(END))}
    if run.key not in ends:
        raise InputError(f"{workdir}: the scores of {label} are damaged. Launch the sweep again, which mends them.")
    first, ends[run.key] = ends[run.key], store.repeat(run.key) or ends[run.key]
    return Choice(
        sweep=name,
        label=label,
        settings=Settings.unchecked(cell.settings),
        effective=cell.settings,
        plugins=cell.plugins,
        seed=run.seed,
        source=source,
        weights=store.checkpoint(run.models[0], END),
        members=[store.checkpoint(key, END) for key in run.members],
        fold=run.fold,
        categories=data["fold_categories"][run.fold - 1] if run.fold else data["categories"],
        style=Style(**data["style"]),
        measurement=ends[run.key],
        scores=_pooled(cell, store)
        if run.fold
        else {each.seed: ends[each.key]["scores"] for each in cell.finished if each.key in ends},
        unfinished=sum(each.status == "pending" for past in history.cells for each in past.runs),
        notes=(*_notes(history, best, first["scores"], ends[run.key]["scores"]), *_left_out(history, store)),
        warnings=tuple(
            warning["plain"]
            for warning in data.get("warnings", ())
            if warning["backbone"] in (None, cell.settings.get("backbone"))
        ),
    )


def _history(store: Store, workdir: Workdir, sweep: str | None) -> History:
    if not (names := launched_sweeps(store)):
        raise InputError(f"{workdir}: no sweep has been launched here. Give a sweep's work directory.")
    if sweep is not None and sweep not in names:
        remedy = f"Use {', '.join(sorted(names))}.{suggestion(sweep, names)}"
        raise InputError(f"--sweep: {workdir} has no sweep {quoted(sweep)}. {remedy}")
    if sweep is None and (folders := sweep_folders(store.files.folder)):
        sweep = folders[0].name
    histories = filter(None, (read_history(store, name) for name in ([sweep] if sweep else names)))
    if (history := max(histories, key=lambda history: history.launched, default=None)) is None:
        raise _no_record(workdir, sweep or min(names))
    return history


def _no_record(workdir: Workdir, sweep: str) -> InputError:
    return InputError(
        f"{workdir}: the sweep {sweep} has no record of its backbones and categories, as after asqp 0.2. "
        "Launch it again, which trains nothing that is finished."
    )


def _candidates(history: History, workdir: Workdir, where: Sequence[str]) -> list[RecordedCell]:
    """The finished cells with a model that meet the conditions."""
    cells = [cell for cell in history.cells if not cell.outdated]
    settings = tabulated([cell.settings | {LABEL: cell.name} for cell in cells])
    cells = [cells[position] for position in meeting(settings, where, "--where")]
    if cells and all(cell.settings["method"] == OUTSIDE for cell in cells):
        raise InputError(f"{workdir}: another system's predictions have no model to export. Choose a cell that trains.")
    if not (through := [cell for cell in cells if cell.is_through and cell.settings["method"] != OUTSIDE]):
        pruned = all(run.status == "pruned" for cell in cells for run in cell.runs) and bool(cells)
        raise InputError(
            f"{workdir}: no cell of the sweep {history.name}{' that meets --where' * bool(where)} has finished. "
            f"Run it to its end{', with --no-prune' * pruned}."
        )
    return through


def _pooled(cell: RecordedCell, store: Store) -> dict[int, dict[str, float]]:
    """The test F1 of each seed whose folds have all finished."""
    scores = {}
    for seed in cell.scores:
        with suppress(DamagedFile):
            rows = [row for run in cell.runs if run.seed == seed for row in store.predictions(run.key)]
            scores[seed] = {"test_f1": total(row["counts"] for row in rows if row["split"] == "test").f1}
    return scores


def _dataset(history: History, cells: Sequence[RecordedCell], asked: str | None) -> str:
    """The one that was asked for, or else the only one of the last launch."""
    names = list(dict.fromkeys(cell.settings["dataset"] for cell in cells))
    planned = {cell.settings["dataset"] for cell in cells if cell.planned} or set(names)
    if (dataset := asked or (planned.pop() if len(planned) == 1 else None)) not in names:
        raise InputError(
            f"--dataset: say which dataset of {history.name} the model is for: {', '.join(map(quoted, names))}."
        )
    return str(dataset)


def _notes(history: History, best: Best, first: dict[str, float], now: dict[str, float]) -> tuple[str, ...]:
    notes = []
    if not best.run.planned:
        notes.append(
            f"The best run is from an earlier launch of {history.name}, and its last launch does not have it. "
            "--last-launch takes the best of that launch."
        )
    peers = [cell for cell in history.cells if cell.is_through and not cell.outdated]
    if (own := len(best.cell.scores)) < (most := max(len(cell.scores) for cell in peers)):
        notes.append(
            f"Its cell has finished with fewer seeds than others, {own} against {most}, so it may lead by luck."
        )
    if other := best.passed_over:
        notes.append(
            f"{history.label(other)} of an earlier launch ranks higher, with a mean dev F1 of {other.mean:.2f}, "
            "and its weights are gone. A launch that has that cell brings them back."
        )
    if first != now:
        notes.append(
            "These weights were trained again, and score a little differently from the run in the report "
            f"(dev F1 {first['dev_f1']:.2f} there). The model card has their own scores."
        )
    return tuple(notes)


def _left_out(history: History, store: Store) -> list[str]:
    current = {
        key for cell in history.cells if not cell.outdated for run in cell.runs for key in (*run.models, *run.labellers)
    }
    kept = [key for key in set(store.trainings()) - current if history.name in store.claims(key)]
    if not (count := sum(map(store.has_weights, kept))):
        return []
    return [
        f"Models that {history.name} kept and that were not compared: {count}. Their data, backbone, teacher or plugin "
        "has changed since, or the record of their launch is from before asqp 0.5 or was damaged. In the last two "
        "cases, a launch that has their cells makes them count, and trains nothing."
    ]
