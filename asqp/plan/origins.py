"""What a launch says and records of its datasets and backbones."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from asqp.data.check import Problem, problems, unreadable
from asqp.data.datasets import BUILT_IN
from asqp.data.style import style_of
from asqp.files import publish
from asqp.model.coverage import unknown_characters
from asqp.model.positions import too_long
from asqp.plan.plan import Plan
from asqp.registry import METHODS
from asqp.store.sweeps import ORIGINS_FILE

#: From a message's first quotation to the end of its last one.
_QUOTATIONS = re.compile(r"(?:,? such as|:)? ['\"].*(?:['\"]|\.\.\.)", re.DOTALL)


def data_warnings(plan: Plan) -> Iterator[str]:
    """The serious problems of the user's own datasets."""
    return map(warning_text, found_warnings(plan))


def warning_text(warning: dict[str, Any]) -> str:
    return f"Warning: {warning['dataset']}: {warning['message']}"


def found_warnings(plan: Plan) -> list[dict[str, Any]]:
    """Each has its `dataset`, perhaps a `backbone`, its `kind`, its `message`, and as `plain` that without any text."""
    backbones: dict[str, dict[str, None]] = {}
    for cell in plan.runs_of:
        if cell.settings.dataset not in BUILT_IN:
            its = backbones.setdefault(cell.settings.dataset, {})
            its |= dict.fromkeys([cell.settings.backbone] * METHODS[cell.settings.method].generates_text)
    warnings = []
    for name, its in backbones.items():
        dataset = plan.inputs.dataset(name)
        found: list[tuple[str | None, Problem]] = [
            (None, problem) for problem in problems(dataset.splits, folds=len(plan.inputs.folds))
        ]
        for backbone in its:
            model, examples = plan.inputs.model(backbone), [*dataset.train, *dataset.dev, *dataset.test]
            found += [(backbone, problem) for problem in too_long(backbone, model, examples)]
            if unknown := unknown_characters(model, dataset.texts):
                found += [(backbone, problem) for problem in unreadable(backbone, *unknown)]
        warnings += [
            {"dataset": name, "backbone": backbone, "kind": problem.kind, "message": problem.message}
            | {"plain": _plain(problem.message, backbone)}
            for backbone, problem in found
            if problem.serious
        ]
    return warnings


def _plain(message: str, backbone: str | None) -> str:
    """For a model card or a log that must hold no sentence of the data, and no folder's path."""
    plain = _QUOTATIONS.sub("", message.replace(backbone, "the backbone", 1) if backbone else message)
    return plain[:1].upper() + plain[1:]


def origins_of(plan: Plan, backbones: set[str], warnings: list[dict[str, Any]]) -> dict[str, Any]:
    datasets = {name: plan.inputs.dataset(name) for name in {cell.settings.dataset for cell in plan.runs_of}}
    models = {name: plan.inputs.model(name) for name in backbones}
    return {
        "format": 1,
        "backbones": {name: {"source": model.source, "identity": model.identity} for name, model in models.items()},
        "datasets": {
            name: {"categories": dataset.categories, "style": style_of(dataset.texts).model_dump()}
            | {"dev_sentences": len(dataset.dev), "warnings": [each for each in warnings if each["dataset"] == name]}
            | (
                {"fold_categories": [plan.inputs.dataset(name, n).categories for n in plan.inputs.folds]}
                if plan.spec.folds
                else {}
            )
            for name, dataset in datasets.items()
        },
    }


def write_origins(origins: dict[str, Any], folder: Path) -> None:
    with suppress(OSError):  # a full disk is for the tasks to report
        publish(folder / ORIGINS_FILE, json.dumps(origins, sort_keys=True))
