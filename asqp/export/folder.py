"""Writing the chosen run as a folder: a Hugging Face model for a generative method, or else what its `save` wrote."""

import json
import shutil
import uuid
from dataclasses import replace
from pathlib import Path, PurePath
from typing import Any

from asqp.config.settings import ABOUT, DEFAULTS
from asqp.errors import InputError
from asqp.export.card import card
from asqp.export.choose import Choice
from asqp.methods.archives import is_archive, unpack
from asqp.predict.manifest import MANIFEST_FILE, EnsembleManifest, Manifest, MethodManifest, NamedPlugin, member_folder
from asqp.registry import METHODS
from asqp.store.checksums import is_whole_checkpoint
from asqp.tasks.checkpoints import restore
from asqp.version import __version__


def check_free(folder: Path) -> None:
    try:
        if folder.exists() and not (folder.is_dir() and next(folder.iterdir(), None) is None):
            raise InputError(f"--to: {folder} exists already. Give a new folder, or remove this one.")
    except OSError as error:
        raise InputError(f"--to: {folder} cannot be used ({error.strerror}). Give another folder.") from None


def export(choice: Choice, folder: Path) -> None:
    """The folder appears whole or not at all. No plugin is run."""
    check_free(folder)
    partial = (folder := folder.resolve()).with_name(f".{folder.name}.{uuid.uuid4().hex}.partial")
    try:
        manifest, example = _write_ensemble(choice, partial) if choice.members else _write_model(choice, partial)
        hub_name = None if not choice.source or Path(choice.source).is_absolute() else choice.source
        thresholds = choice.measurement.get("dev_thresholds", ())
        text = card(manifest, hub_name, choice.scores, example, choice.warnings, choice.fold, thresholds)
        (partial / "README.md").write_text(text, encoding="utf-8")
        for path in filter(Path.is_file, partial.rglob("*")):  # safetensors makes its files private
            shutil.copymode(partial / MANIFEST_FILE, path)
        partial.replace(folder)
    except InputError:
        raise
    except Exception as error:  # safetensors has errors of its own for a full disk
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"--to: {folder} cannot be written ({cause}). Give another folder.") from None
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def _write_ensemble(choice: Choice, folder: Path) -> tuple[MethodManifest, str]:
    """Each member is an exported model in a folder of its own."""
    members = json.loads(choice.measurement["members"])
    for number, (weights, own) in enumerate(zip(choice.members, members, strict=True), 1):
        scores = {name: own[name] for name in ("dev_f1", "test_f1")}
        member = replace(choice, weights=weights, measurement={"orders": own["orders"], "scores": scores})
        _write_model(member, member_folder(folder, number))
    fields: dict[str, Any] = dict(_manifest(choice, is_generator=False)) | {"format": 3, "members": len(members)}
    return _written(EnsembleManifest(**fields, ensemble_share=choice.settings.ensemble_share), folder), ""


def _write_model(choice: Choice, folder: Path) -> tuple[MethodManifest, str]:
    """Gives a target as the model's tokens spell it, too."""
    model, record = None, {"example": ""} if is_whole_checkpoint(choice.weights) else None
    if record and not is_archive(choice.weights):
        settings = choice.settings.model_copy(update={"backbone": choice.source})
        own: dict[str, Any] = {"orders": [list(orders)]} if (orders := choice.measurement.get("orders")) else {}
        own |= {"settings": settings, "options": settings.options("method"), "categories": choice.categories}
        model = METHODS[settings.method].create(**own, device="cpu")
        record = restore(model, choice.weights)
    if record is None:
        raise InputError(f"{choice.weights}: the weights are damaged. Launch the sweep again, which mends them.")
    folder.mkdir(parents=True)
    if model:
        model.save(folder)
    else:
        with choice.weights.open("rb") as file:
            unpack(file, folder)
    return _written(_manifest(choice, choice.settings.method == DEFAULTS["method"]), folder), record["example"]


def _written(manifest: MethodManifest, folder: Path) -> MethodManifest:
    (folder / MANIFEST_FILE).write_text(manifest.model_dump_json(indent=2), encoding="utf-8")
    return manifest


def _manifest(choice: Choice, is_generator: bool) -> MethodManifest:
    settings, shown = choice.settings, dict(choice.effective or choice.settings.effective())
    for name, value in shown.items():  # a model may be published, and its author's folders should not be
        may_be_path = isinstance(value, str) and (name not in ABOUT or ABOUT[name].names)
        if may_be_path and (
            value.startswith(("./", "../", "/", "~", "file:")) or (name in ("dataset", "unlabelled") and "/" in value)
        ):
            shown[name] = "file:" * value.startswith("file:") + PurePath(value.removeprefix("file:")).name
    needed = [choice.plugins[name] for name in ("method", "template") if name in choice.plugins]
    common: dict[str, Any] = {
        "format": 1 if is_generator and not needed else 2,  # the earliest that can hold it
        "version": __version__,
        "method": settings.method,
        "plugins": list({plugin["name"]: NamedPlugin(**plugin) for plugin in needed}.values()),
        "categories": choice.categories,
        "style": choice.style,
        "settings": shown,
        "seed": choice.seed,
        "scores": choice.measurement["scores"],
    }
    if not is_generator:
        return MethodManifest(**common)
    return Manifest(
        **common,
        template=settings.template,
        fast=settings.recipe == "fast",
        orders=list(choice.measurement["orders"]),
        beams=settings.beams,
        constrained=settings.constrained,
        views=settings.voters,
        vote_share=settings.vote_share,
        adapted=bool(settings.lora),
    )
