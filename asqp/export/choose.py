"""Which run of a work directory is exported, and all that is known of it."""

import json
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

from asqp.data.style import Style
from asqp.errors import InputError, quoted
from asqp.model.locate import locate
from asqp.monitor.status import read_status
from asqp.settings import Settings
from asqp.sweep.origins import ORIGINS_FILE
from asqp.sweep.store import END, Store


@dataclass(frozen=True)
class Choice:
    sweep: str
    label: str
    settings: Settings
    seed: int
    #: The backbone's hub name or folder.
    source: str
    weights: Path
    categories: list[str]
    style: Style
    #: The run's final measurement.
    measurement: dict[str, Any]
    #: Of each finished seed of the cell.
    scores: dict[int, dict[str, float]]
    #: The sweep's runs that have yet to end.
    unfinished: int


def choose(workdir: Path, sweep: str | None = None, dataset: str | None = None) -> Choice:
    """The cell with the best mean dev F1, and of its seeds the one with the best."""
    status, store = read_status(workdir, sweep), Store(workdir)
    name = status["name"]
    cells = [cell for cell in status["cells"] if _finished(cell) and not _unfinished(cell)]
    if not cells:
        raise InputError(f"{workdir}: no cell of the sweep {name} has finished. Run it to its end.")
    names = list(dict.fromkeys(cell["settings"]["dataset"] for cell in cells))
    if (dataset := dataset or (names[0] if len(names) == 1 else None)) not in names:
        raise InputError(f"--dataset: say which dataset of {name} the model is for: {', '.join(map(quoted, names))}.")
    cells = [cell for cell in cells if cell["settings"]["dataset"] == dataset]
    cell = max(cells, key=lambda cell: fmean(map(_dev_f1, _finished(cell))))
    run, settings = max(_finished(cell), key=_dev_f1), Settings(**cell["settings"])

    try:
        origins = json.loads((store.sweep_folder(name) / ORIGINS_FILE).read_bytes())
        backbone, data = origins["backbones"][settings.backbone], origins["datasets"][dataset]
        weights = store.checkpoint(run["training_key"], END)
    except (OSError, ValueError, KeyError):
        raise InputError(
            f"{workdir}: the sweep {name} has no record of its backbones and categories, as after asqp 0.2. "
            "Launch it again, which trains nothing that is finished."
        ) from None
    if not weights.exists():
        raise InputError(
            f"{workdir}: the weights of the best cell, {cell['label']}, were not kept. "
            "Run that cell in another --workdir with --set keep_weights=best."
        )
    if locate(backbone["source"]).identity != backbone["identity"]:
        raise InputError(f"{backbone['source']}: the backbone has changed since the sweep. Put the old one back.")
    ends = {each["seed"]: store.measurements(each["key"])[END] for each in _finished(cell)}
    return Choice(
        sweep=name,
        label=cell["label"],
        settings=settings,
        seed=run["seed"],
        source=backbone["source"],
        weights=weights,
        categories=data["categories"],
        style=Style(**data["style"]),
        measurement=ends[run["seed"]],
        scores={seed: end["scores"] for seed, end in ends.items()},
        unfinished=sum(map(_unfinished, status["cells"])),
    )


def _finished(cell: dict[str, Any]) -> list[dict[str, Any]]:
    return [run for run in cell["runs"] if run["status"] == "finished"]


def _unfinished(cell: dict[str, Any]) -> int:
    return sum(run["status"] in ("pending", "running") for run in cell["runs"])


def _dev_f1(run: dict[str, Any]) -> float:
    return float(run["dev_f1"][-1][1])
