"""A file as a labeller. Its rows may be whole reviews, where the pool has their sentences in the dataset's style."""

from collections import defaultdict
from collections.abc import Sequence

from asqp.data.formats import Record
from asqp.data.quads import Answer, Quad, wording
from asqp.data.style import Style
from asqp.data.texts.pieces import pieces
from asqp.labelling.labels import Labelled, checked, labelled


class FileLabeller:
    def __init__(self, records: Sequence[Record], style: Style, categories: Sequence[str]) -> None:
        self._categories = categories
        #: By the wording of each row's text, and of each of its sentences.
        self._quads: dict[str, list[Quad | None]] = defaultdict(list)
        for record in records:
            self._quads[wording(record.text)] += record.quads
            if len(sentences := [piece.text for piece in pieces(record.text, style)]) > 1:
                places = [self._place(quad, sentences) for quad in record.quads]
                for n, sentence in enumerate(sentences):
                    self._quads[wording(sentence)] += [q for q, at in zip(record.quads, places, strict=True) if at == n]

    def has(self, text: str) -> bool:
        return wording(text) in self._quads

    def label(self, text: str) -> Labelled:
        """A sentence that the file lacks gets no quad."""
        return labelled(text, [Answer(self._quads.get(wording(text), []), cut_off=False)], self._categories)

    def _place(self, quad: Quad | None, sentences: Sequence[str]) -> int:
        """The first sentence that has the quad's terms. Without one it is the first of all, where it is rejected."""
        fitting = (n for n, text in enumerate(sentences) if isinstance(checked(quad, text, self._categories), Quad))
        return next(fitting, 0)
