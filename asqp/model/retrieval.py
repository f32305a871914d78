"""Finding the training sentences that are most like a sentence: the nearest in syntax, and of those in meaning."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sentence_transformers import SentenceTransformer

from asqp.model.locate import without_the_hub
from asqp.model.syntax import SyntaxSpace, parsed

#: How many of the nearest in syntax are ranked by their meaning.
_CANDIDATES = 10


class Vectors(NamedTuple):
    #: [sentences, width], of length 1.
    meaning: NDArray[Any]
    #: [sentences, subtrees]. Without a parser there are no subtrees.
    syntax: NDArray[Any]


class Retriever:
    def __init__(self, embedder: Any, space: SyntaxSpace | None, known: Vectors, device: str) -> None:
        self._embedder, self._space, self.known, self._device = embedder, space, known, device

    @staticmethod
    def of(texts: Sequence[str], embedder: str, parser: str, device: str) -> "Retriever":
        """Among these training sentences."""
        model = _embedder(without_the_hub(embedder, "modules.json"), device)
        trees = parsed(texts, device) if parser != "none" else None
        space = None if trees is None else SyntaxSpace.of(trees)
        syntax = space.vectors(trees or []) if space else np.zeros((len(texts), 0))
        return Retriever(model, space, Vectors(_embedded(model, texts), syntax), device)

    @staticmethod
    def load(folder: Path, parser: str, device: str) -> "Retriever":
        space = None if parser == "none" else SyntaxSpace(*json.loads((folder / "subtrees.json").read_text()))
        with np.load(folder / "vectors.npz") as vectors:
            known = Vectors(**vectors)
        return Retriever(_embedder(str(folder.resolve() / "embedder"), device), space, known, device)

    def save(self, folder: Path) -> None:
        self._embedder.save(str(folder / "embedder"), create_model_card=False)
        np.savez(folder / "vectors.npz", **self.known._asdict())
        if self._space:
            (folder / "subtrees.json").write_text(json.dumps(self._space))

    def vectors(self, texts: Sequence[str]) -> Vectors:
        syntax = self._space.vectors(parsed(texts, self._device)) if self._space else np.zeros((len(texts), 0))
        return Vectors(_embedded(self._embedder, texts), syntax)


def nearest(known: Vectors, query: Vectors, candidates: NDArray[Any], count: int) -> list[int]:
    """The numbers of so many of the candidates, the nearest to the one sentence `query` first."""
    if query.syntax.size:
        distances = np.square(known.syntax - query.syntax).sum(1)[candidates]
        candidates = candidates[distances.argsort(kind="stable")[:_CANDIDATES]]
    return list(candidates[(-(known.meaning @ query.meaning)[candidates]).argsort(kind="stable")[:count]].tolist())


def _embedder(name: str, device: str) -> Any:
    return SentenceTransformer(name, device=device, model_kwargs={"use_kernels": False})


def _embedded(embedder: Any, texts: Sequence[str]) -> NDArray[Any]:
    return np.asarray(embedder.encode(list(texts), normalize_embeddings=True, show_progress_bar=False))
