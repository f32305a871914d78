"""What a launch says and records of its datasets and backbones."""

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from asqp.data.check import problems, unreadable
from asqp.data.datasets import BUILT_IN
from asqp.data.style import style_of
from asqp.files import publish
from asqp.model.coverage import unknown_characters
from asqp.sweep.plan import Plan

#: In the sweep's folder, for `asqp export`.
ORIGINS_FILE = "origins.json"


def data_warnings(plan: Plan) -> Iterator[str]:
    """The serious problems of the user's own datasets."""
    backbones: dict[str, dict[str, None]] = {}
    for cell in plan.runs_of:
        if cell.settings.dataset not in BUILT_IN:
            backbones.setdefault(cell.settings.dataset, {})[cell.settings.backbone] = None
    for name, its in backbones.items():
        dataset = plan.inputs.dataset(name)
        found = problems(dataset.splits)
        for backbone in its:
            if unknown := unknown_characters(plan.inputs.model(backbone), dataset.texts):
                found += unreadable(backbone, *unknown)
        yield from (f"Warning: {name}: {problem.message}" for problem in found if problem.serious)


def record_origins(plan: Plan, folder: Path, backbones: set[str]) -> None:
    datasets = {name: plan.inputs.dataset(name) for name in {cell.settings.dataset for cell in plan.runs_of}}
    models = {name: plan.inputs.model(name) for name in backbones}
    content = {
        "format": 1,
        "backbones": {name: {"source": model.source, "identity": model.identity} for name, model in models.items()},
        "datasets": {
            name: {"categories": dataset.categories, "style": style_of(dataset.texts).model_dump()}
            for name, dataset in datasets.items()
        },
    }
    with suppress(OSError):  # a full disk is for the jobs to report
        publish(folder / ORIGINS_FILE, json.dumps(content, sort_keys=True))
