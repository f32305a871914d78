"""An exported model, ready for text."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from asqp.data.style import Style
from asqp.errors import InputError
from asqp.model.load import load
from asqp.model.predict import Answer, DecodingOptions, predict
from asqp.predict.containers import texts_of
from asqp.predict.manifest import read_manifest
from asqp.predict.pieces import Piece, pieces
from asqp.predict.review import Found, Review

#: Texts at a time. Larger batches are no quicker on a CPU.
BATCH = 128


class Model:
    def __init__(self, folder: Path, device: str | None = None) -> None:
        self.manifest = manifest = read_manifest(folder)
        if not re.fullmatch(r"cpu|cuda(:\d+)?", device or "cpu"):
            raise ValueError(f"there is no device {device!r}. Give cpu, cuda or cuda:N.")
        try:
            self._backbone = load(str(folder.resolve()), device=device, frozen=manifest.adapted)
        except Exception as error:  # transformers, safetensors and torch share no base class
            cause = " ".join(str(error).split())[:300]
            raise InputError(f"{folder}: the model cannot be loaded ({cause}). Export it again.") from None
        self._codec = manifest.codec(self._backbone)
        self._method = DecodingOptions(
            manifest.orders, manifest.beams, manifest.constrained, manifest.views, manifest.vote_share
        )

    def predict(self, texts: Iterable[str], *, constrained: bool = False, as_is: bool = False) -> list[Review]:
        """One `Review` for each text, in order. Of a data frame, the texts are those of its column `text`.

        `constrained` decodes within the grammar even if the sweep did not. `as_is` changes no text, and splits
        only those that are longer than any in the sweep's data.
        """
        return list(self.stream(list(texts_of(texts)), constrained=constrained, as_is=as_is))

    def stream(self, texts: Iterable[str], *, constrained: bool = False, as_is: bool = False) -> Iterator[Review]:
        """As `predict`, taking and giving a batch at a time."""
        method, left = self._method._replace(constrained=constrained or self._method.constrained), texts_of(texts)
        style = Style(longest=self.manifest.style.longest) if as_is else self.manifest.style
        while batch := list(islice(left, BATCH)):
            parts = [pieces(text, style) for text in batch]
            answers = iter(predict(self._backbone, self._codec, [piece.text for its in parts for piece in its], method))
            for text, its in zip(batch, parts, strict=True):
                review = Review(text, pieces=len(its))
                for piece in its:
                    self._add(review, piece, next(answers))
                yield review

    def _add(self, review: Review, piece: Piece, answer: Answer) -> None:
        review.cut_off |= answer.cut_off
        for n, quad in enumerate(answer.quads):
            if quad and quad in answer.quads[:n]:
                continue
            if quad and quad.category in self.manifest.categories and (spans := piece.spans(quad.aspect, quad.opinion)):
                aspect, opinion = (span and review.text[span[0] : span[1]] for span in spans)
                confidence = answer.confidence[n] if answer.confidence else None
                found = Found(aspect or None, quad.category, opinion or None, quad.polarity, *spans, confidence)
                review.quads += [found] * all(found[:6] != other[:6] for other in review.quads)
            else:
                review.rejected.append(quad)
