"""A model's labels as a sheet that a person can correct, and that a sweep can train on."""

from collections.abc import Iterable, Iterator

from asqp.data.quads import MODEL_LABELLED, Quad
from asqp.data.write import csv_line
from asqp.labelling.labels import Labelled


def sheet_lines(sentences: Iterable[Labelled], labeller: str) -> Iterator[str]:
    """The least confident sentence comes first. Of equals, one with a rejected label does, since it may lack a quad."""
    yield csv_line(["text", *Quad._fields, "confidence", "rejected", "origin"])
    for sentence in sorted(sentences, key=lambda each: (each.confidence, not each.rejected)):
        remarks = ["; ".join(dict.fromkeys(sentence.rejected)), f"{MODEL_LABELLED} by {labeller}"]
        for quad, confidence in sentence.quads.items() or [((None,) * 4, sentence.confidence)]:
            yield csv_line([sentence.text, *quad, round(confidence, 3), *remarks])
