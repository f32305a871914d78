"""An exported model, ready for text."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from itertools import islice
from os import PathLike
from pathlib import Path

from asqp.config.plugins import plugin_of, using
from asqp.config.settings import Settings
from asqp.data.quads import Answer
from asqp.data.style import Style
from asqp.data.texts.pieces import Piece, pieces
from asqp.errors import InputError, quoted
from asqp.hardware import local_hardware
from asqp.methods.method import Method
from asqp.metrics.votes import ensemble_answer
from asqp.plugin_errors import blamed
from asqp.predict.containers import texts_of
from asqp.predict.manifest import EnsembleManifest, Manifest, MethodManifest, member_folder, read_manifest
from asqp.predict.review import Found, Review, check_confidence
from asqp.registry import METHODS, TEMPLATES

#: Texts at a time. Larger batches are no quicker on a CPU.
BATCH = 128


class Model:
    def __init__(self, folder: Path, device: str | None = None, plugins: Sequence[str | PathLike[str]] = ()) -> None:
        self.manifest = read_manifest(folder)
        #: What the user should know.
        self.notes: list[str] = []
        if not re.fullmatch(r"cpu|cuda(:\d+)?", device or "cpu"):
            raise ValueError(f"there is no device {device!r}. Give cpu, cuda or cuda:N.")
        with using(plugins, installed=bool(self.manifest.plugins)):
            numbers = range(1, self.manifest.members + 1) if isinstance(self.manifest, EnsembleManifest) else ()
            folders = [member_folder(folder, number) for number in numbers] or [folder]
            #: Each with the settings that it decodes by. Only an ensemble has several.
            self._members = [self._load(each, device or _default_device()) for each in folders]
        self._method = self._members[0][0]

    def _load(self, folder: Path, device: str) -> tuple[Method, Settings]:
        manifest = read_manifest(folder)
        attributes = manifest.attributes()
        self._check_plugins(folder, manifest, (settings := attributes["settings"]).template)
        kind = METHODS[manifest.method]
        attributes |= {"settings": kind.visible_settings(settings), "options": settings.options("method")}
        try:
            with blamed(manifest.method) if manifest.plugins else nullcontext():
                method: Method = kind.create(**attributes, device=device)
                method.load(folder)
        except Exception as error:  # transformers, safetensors and torch share no base class
            cause = " ".join(str(error).split())[:300]
            raise InputError(f"{folder}: the model cannot be loaded ({cause}). Export it again.") from None
        return method, settings

    def _check_plugins(self, folder: Path, manifest: MethodManifest, template: str) -> None:
        names, trained_with = [plugin.name for plugin in manifest.plugins], manifest.plugins
        for registry, name in [(METHODS, manifest.method), *[(TEMPLATES, template)] * isinstance(manifest, Manifest)]:
            if name not in registry and not names:
                raise InputError(f"{folder}: this asqp has no {registry.kind} {quoted(name)}. Upgrade asqp.")
            if name not in registry:
                raise InputError(
                    f"{folder}: the {registry.kind} {quoted(name)} is that of the plugin {' and '.join(names)}, and a "
                    "model runs no code by itself. Give it with `--plugin FILE`, or asqp.load(..., plugins=[FILE])."
                )
            if (plugin := plugin_of(registry, name)) and plugin.identity not in (p.identity for p in trained_with):
                note = f"{plugin.name} is not the code that the model was trained with, so it may differ."
                self.notes += [note] * (note not in self.notes)

    def predict(
        self, texts: Iterable[str], *, constrained: bool = False, as_is: bool = False, min_confidence: float = 0
    ) -> list[Review]:
        """One `Review` for each text, in order. Of a data frame, the texts are those of its column `text`.

        `constrained` decodes within the grammar even if the sweep did not. `as_is` changes no text, and splits
        only those that are longer than any in the sweep's data. Quads below `min_confidence` are dropped.
        """
        return list(
            self.stream(list(texts_of(texts)), constrained=constrained, as_is=as_is, min_confidence=min_confidence)
        )

    def stream(
        self, texts: Iterable[str], *, constrained: bool = False, as_is: bool = False, min_confidence: float = 0
    ) -> Iterator[Review]:
        """As `predict`, taking and giving a batch at a time."""
        method, left = self._method, texts_of(texts)
        check_confidence(min_confidence, "min_confidence")
        if constrained and "constrained" not in method.uses:
            raise InputError(f"--constrained: the method {self.manifest.method} has no grammar. Leave the option out.")
        style = Style(longest=self.manifest.style.longest) if as_is else self.manifest.style
        while batch := list(islice(left, BATCH)):
            parts = [pieces(text, style) for text in batch]
            with blamed(self.manifest.method) if self.manifest.plugins else nullcontext():
                answers = iter(self._answers([piece.text for its in parts for piece in its], constrained))
            for text, its in zip(batch, parts, strict=True):
                review = Review(text, pieces=len(its))
                for piece in its:
                    self._add(review, piece, next(answers), min_confidence)
                yield review

    def _answers(self, texts: list[str], constrained: bool) -> list[Answer]:
        for method, own in self._members:
            method.settings = method.visible_settings(
                own.model_copy(update={"constrained": constrained or own.constrained})
            )
        if not isinstance(self.manifest, EnsembleManifest):
            return self._method.predict_with_confidence(texts)
        votes = zip(*(method.predict_in_detail(texts) for method, _ in self._members), strict=True)
        return [ensemble_answer(its, self.manifest.ensemble_share) for its in votes]

    def _add(self, review: Review, piece: Piece, answer: Answer, least: float) -> None:
        review.cut_off |= answer.cut_off
        kept = [pair for pair in zip(answer.quads, answer.confidence or (), strict=True) if pair[1] >= least]
        for n, (quad, confidence) in enumerate(kept):
            if quad and any(quad == other for other, _ in kept[:n]):
                continue
            if quad and quad.category in self.manifest.categories and (spans := piece.spans(quad.aspect, quad.opinion)):
                aspect, opinion = (span and review.text[span[0] : span[1]] for span in spans)
                found = Found(aspect or None, quad.category, opinion or None, quad.polarity, *spans, confidence)
                review.quads += [found] * all(found[:6] != other[:6] for other in review.quads)
            else:
                review.rejected.append(quad)


def _default_device() -> str:
    if not local_hardware().gpus:
        return "cpu"
    import torch

    return "cuda" if torch.cuda.is_available() else "cpu"
