"""The cells and runs of all launches of a sweep. This decides which weights stay, and which model is exported.

`status.json` cannot: it shows one launch, and a launch may have only a few of the sweep's cells or seeds.
"""

import json
import math
import time
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from statistics import fmean
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel

from asqp.config.naming import completed, label, varying
from asqp.config.settings import Settings
from asqp.errors import InputError
from asqp.store.store import UNTUNED, Store
from asqp.store.sweeps import ORIGINS_FILE, STATUS_FILE, STATUS_FORMAT

FORMAT = 1
HISTORIES = "sweeps"


class RecordedRun(BaseModel):
    seed: int
    key: str
    training_key: str
    status: str
    #: At its end, once it has finished.
    dev_f1: float | None = None
    #: Whether the last launch has it.
    planned: bool = True
    fold: int | None = None
    #: The training keys of an ensemble's members.
    members: list[str] = []
    #: Those of the models that labelled for it.
    labellers: list[str] = []

    @property
    def models(self) -> list[str]:
        """The trainings whose weights an export of it has."""
        return self.members or [self.training_key]

    @property
    def tag(self) -> str:
        return run_tag(self.seed, self.fold)


class RecordedCell(BaseModel):
    #: The effective settings.
    settings: Annotated[dict[str, Any], AfterValidator(completed)]
    runs: list[RecordedRun]
    #: The backbone's `source` and `identity`.
    backbone: dict[str, str] | None = None
    #: The `name` and `identity` of each plugin that it uses, by the setting that names a class of it.
    plugins: dict[str, dict[str, Any]] = {}
    #: What the key `labels` calls it.
    name: str | None = None
    #: Whether an earlier launch took all of its seeds to their end.
    concluded: bool = False
    #: Whether its data, its backbone, its teacher or its plugins have changed since.
    outdated: bool = False

    @property
    def finished(self) -> list[RecordedRun]:
        """Under cross-validation, those of the seeds whose folds have all finished."""
        seeds = self.scores
        return [run for run in self.runs if run.seed in seeds]

    @property
    def planned(self) -> bool:
        return any(run.planned for run in self.runs)

    @property
    def is_through(self) -> bool:
        """Whether its mean may be compared with other cells'."""
        ended = self.planned and all(run.status != "pending" for run in self.runs)
        return bool(self.finished) and (self.concluded or ended)

    @property
    def scores(self) -> dict[int, float]:
        """Dev F1 by seed."""
        return by_seed((run.seed, run.dev_f1) for run in self.runs)

    @property
    def mean(self) -> float:
        return fmean(self.scores.values())


class History(BaseModel):
    format: int = FORMAT
    name: str
    #: When the last launch began, in seconds since 1970.
    launched: float = 0
    #: Those of the last launch come first.
    cells: list[RecordedCell] = []
    #: For each dataset: its `categories`, `style`, `dev_sentences`, `warnings`, and perhaps `fold_categories`.
    datasets: dict[str, dict[str, Any]] = {}
    #: The trainings for which the last launch has a run or a trial left to do.
    unfinished: list[str] = []
    #: Whether a search has yet to choose the cells' settings.
    searching: bool = False

    def labels(self) -> list[str]:
        """One for each of `cells`."""
        names = varying([cell.settings for cell in self.cells])
        return [label(cell.settings, names) for cell in self.cells]

    def label(self, cell: RecordedCell) -> str:
        return label(cell.settings, varying([each.settings for each in self.cells]))

    def dev_sentences(self, settings: dict[str, Any]) -> float:
        """How many a cell is scored on. Scores on fewer of them do not compare with scores on more."""
        whole = self.datasets.get(settings["dataset"], {}).get("dev_sentences", math.inf)
        return float(min(settings.get("eval_limit") or math.inf, whole))

    def save(self, store: Store) -> None:
        with suppress(OSError):  # a full disk is for the tasks to report
            store.add_document(HISTORIES, self.name, self.model_dump())


def run_tag(seed: int, fold: int | None) -> str:
    """What tells a run from the others of its cell, such as `seed=5 fold=2`."""
    return f"seed={seed}" + f" fold={fold}" * bool(fold)


def by_seed(scores: Iterable[tuple[int, float | None]]) -> dict[int, float]:
    """For each seed whose folds all have a score, their mean."""
    folds = defaultdict(list)
    for seed, score in scores:
        folds[seed].append(math.nan if score is None else score)
    return {seed: mean for seed, its in folds.items() if not math.isnan(mean := fmean(its))}


def read_history(store: Store, name: str) -> History | None:
    """`None` for a sweep that was never launched here, or last by a release before 0.3."""
    if (stored := store.document(HISTORIES, name)) is None:
        history = _from_status(store, name)
    elif stored["format"] > FORMAT:
        raise InputError(f"{store.workdir}: a later version of asqp has launched the sweep {name}. Upgrade asqp.")
    else:
        history = History.model_validate(stored)
    # A launch that is under way, or was killed, has finished more runs than it has recorded.
    for run in (run for cell in history.cells for run in cell.runs) if history else ():
        if run.dev_f1 is None and run.status != "pruned" and (final := store.record(run.key).final) is not None:
            run.status, run.dev_f1 = "finished", final
    return history


def launched_sweeps(store: Store) -> set[str]:
    folders = (path.name for path in store.files.folder.glob("sweeps/*") if path.is_dir())
    return {*store.documents(HISTORIES), *folders}


def identity_of(settings: dict[str, Any]) -> str:
    """Equal for cells with the same effective settings."""
    return json.dumps(settings, sort_keys=True)


def _from_status(store: Store, name: str) -> History | None:
    """Releases 0.3 and 0.4 kept only their last launch, in `status.json` and `origins.json`."""
    folder, origins = store.sweep_folder(name), {"backbones": {}, "datasets": {}}  # type: ignore[var-annotated]
    with suppress(OSError, ValueError, TypeError):
        origins |= json.loads((folder / ORIGINS_FILE).read_bytes())
    try:
        status = json.loads((folder / STATUS_FILE).read_bytes())
        if status["format"] > STATUS_FORMAT:
            return None
        cells = [
            RecordedCell(
                settings=Settings(**cell["settings"]).effective(),
                runs=list(map(_run_in_status, cell["runs"])),
                backbone=origins["backbones"].get(cell["settings"]["backbone"]),
            )
            for cell in status["cells"]
        ]
        trials = [run for study in status["searches"] for trial in study["trials"] for run in trial["runs"]]
        runs = [*map(_run_in_status, trials), *(run for cell in cells for run in cell.runs)]
        searching = any(run.key.startswith(UNTUNED) for run in runs)
        return History(
            name=name,
            launched=status["started"] or time.time(),
            cells=[] if searching else cells,
            datasets=origins["datasets"],
            unfinished=[run.training_key for run in runs if run.status in ("pending", "failed")],
            searching=searching,
        )
    except (OSError, ValueError, KeyError, TypeError):
        return None


def _run_in_status(run: dict[str, Any]) -> RecordedRun:
    return RecordedRun(
        seed=run["seed"],
        key=run["key"],
        training_key=run["training_key"],
        status="pending" if run["status"] == "running" else run["status"],
        dev_f1=run["dev_f1"][-1][1] if run["status"] == "finished" and run["dev_f1"] else None,
        fold=run.get("fold"),
    )
