"""Another system's output, as a method that trains nothing and looks each sentence up."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from asqp.config.options import Options as BaseOptions
from asqp.config.settings import OUTSIDE
from asqp.data.quads import Answer, Example, Quad
from asqp.methods.method import DetailedMethod
from asqp.registry import register


@register(OUTSIDE)
class Predictions(DetailedMethod):
    class Options(BaseOptions):
        #: `{seed}` in it stands for the run's seed.
        path: Annotated[str, Field(pattern=r"^[^\x00-\x1f]+$", max_length=1000)]

    #: The plan has paired the file with the sentences that are scored. Each row has a `text` and its `quads`.
    given: Sequence[dict[str, Any]] = ()

    def train(self, examples: Sequence[Example], until: float) -> None:
        """It was trained elsewhere."""

    def predict_in_detail(self, texts: Sequence[str]) -> list[Answer]:
        """The copies of a repeated sentence get their rows in turn."""
        copies, seen = defaultdict(list), Counter[str]()
        for row in self.given:
            copies[row["text"]].append([quad and Quad(*quad) for quad in row["quads"]])
        answers = []
        for text in texts:
            answers.append(Answer(copies[text][seen[text]], cut_off=False))
            seen[text] += 1
        return answers

    def save(self, folder: Path) -> None:
        """The store has its rows already."""

    def load(self, folder: Path) -> None:
        """Each task is given the rows anew."""
