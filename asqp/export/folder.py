"""Writing the chosen run as a Hugging Face folder."""

import shutil
import uuid
from pathlib import Path, PurePath
from typing import Any

import torch
from transformers import GenerationConfig

from asqp import __version__
from asqp.data.quads import Quad
from asqp.errors import InputError
from asqp.export.card import card
from asqp.export.choose import Choice
from asqp.model.load import load
from asqp.model.train import adapt
from asqp.predict.manifest import MANIFEST_FILE, Manifest
from asqp.tasks.checkpoints import read_checkpoint

_MAY_BE_PATHS = ("dataset", "backbone", "scorer", "fluency", "teacher", "attack")


def check_free(folder: Path) -> None:
    try:
        if folder.exists() and not (folder.is_dir() and next(folder.iterdir(), None) is None):
            raise InputError(f"--to: {folder} exists already. Give a new folder, or remove this one.")
    except OSError as error:
        raise InputError(f"--to: {folder} cannot be used ({error.strerror}). Give another folder.") from None


def export(choice: Choice, folder: Path) -> None:
    """The folder appears whole or not at all."""
    check_free(folder)
    if (state := read_checkpoint(choice.weights)) is None:
        raise InputError(f"{choice.weights}: the weights are damaged. Launch the sweep again, which mends them.")
    manifest = _manifest(choice)
    backbone = load(choice.source, device="cpu", engine="plain")
    codec = manifest.codec(backbone)
    with torch.no_grad():
        for name, weight in adapt(backbone, codec, choice.settings).items():
            weight.copy_(state["weights"][name])
    if choice.settings.lora:
        _merge_adapters(backbone.model)
    backbone.model.generation_config = _generation(backbone.model.generation_config, backbone.end)
    quads = [
        Quad("sushi", choice.categories[0], "great", "positive"),
        Quad(None, choice.categories[-1], None, "negative"),
    ]
    example = backbone.tokenizer.decode(codec.target(quads, manifest.orders[0]))
    hub_name = None if Path(choice.source).is_absolute() else choice.source

    partial = (folder := folder.resolve()).with_name(f".{folder.name}.{uuid.uuid4().hex}.partial")
    try:
        partial.mkdir(parents=True)
        backbone.model.save_pretrained(partial)
        backbone.tokenizer.save_pretrained(partial)
        (partial / MANIFEST_FILE).write_text(manifest.model_dump_json(indent=2), encoding="utf-8")
        text = card(manifest, hub_name, choice.scores, example, choice.warnings)
        (partial / "README.md").write_text(text, encoding="utf-8")
        for path in partial.iterdir():  # safetensors makes its files private
            shutil.copymode(partial / MANIFEST_FILE, path)
        partial.replace(folder)
    except Exception as error:  # safetensors has errors of its own for a full disk
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"--to: {folder} cannot be written ({cause}). Give another folder.") from None
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def _generation(own: GenerationConfig, end: int) -> GenerationConfig:
    """Greedy search. A backbone's sampling, penalties and least length suit chat or summaries, and spoil quads."""
    tokens = {name: getattr(own, name) for name in ("bos_token_id", "pad_token_id", "decoder_start_token_id")}
    return GenerationConfig(do_sample=False, num_beams=1, max_new_tokens=512, eos_token_id=end, **tokens)


def _manifest(choice: Choice) -> Manifest:
    settings, shown = choice.settings, choice.settings.effective()
    for name in shown.keys() & _MAY_BE_PATHS:  # a model may be published, and its author's folders should not be
        if shown[name].startswith((".", "/", "~", "file:")) or (name == "dataset" and "/" in shown[name]):
            shown[name] = "file:" * shown[name].startswith("file:") + PurePath(shown[name].removeprefix("file:")).name
    return Manifest(
        version=__version__,
        template=settings.template,
        fast=settings.recipe == "fast",
        categories=choice.categories,
        orders=list(choice.measurement["orders"]),
        beams=settings.beams,
        constrained=settings.constrained,
        views=settings.voters,
        vote_share=settings.vote_share,
        style=choice.style,
        adapted=bool(settings.lora),
        settings=shown,
        seed=choice.seed,
        scores=choice.measurement["scores"],
    )


def _merge_adapters(model: Any) -> None:
    from peft.tuners.lora import LoraLayer

    for name, module in list(model.named_modules()):
        if isinstance(module, LoraLayer):
            module.merge()
            model.set_submodule(name, module.get_base_layer())
    del model.peft_config
