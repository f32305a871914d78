"""Adaptive Bi-SADA and the Multi-Surgical attack: which rewrites each sentence gets."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from asqp.data.quads import Example
from asqp.digests import shuffled
from asqp.rewrite.gate import Rejected, verify
from asqp.rewrite.teachers import PROBES, Teacher

MODES = ("bisada", "hard", "normal", "attack")


@dataclass(frozen=True)
class Rewrite:
    example: Example
    source: Example
    kind: str
    #: The source's position among the sentences that were rewritten. Its text may occur more than once.
    source_index: int

    def to_json(self) -> dict[str, Any]:
        return {
            **self.example.to_json(),
            "source": self.source.text,
            "kind": self.kind,
            "source_index": self.source_index,
        }


@dataclass
class Rewriting:
    """What came of rewriting some sentences."""

    accepted: list[Rewrite] = field(default_factory=list)
    rejected: Counter[str] = field(default_factory=Counter)
    #: How many sentences have at least one accepted rewrite.
    covered: int = 0


def rewrite_all(examples: Sequence[Example], mode: str, teacher: Teacher, tau: int = 15) -> Rewriting:
    """The verified rewrites of the examples, without the originals."""
    outcome = Rewriting()
    for index, example in enumerate(examples):
        verified = _verified(example, _kinds(example, mode, tau), teacher, outcome.rejected)
        # The attack needs its third probe only if another fails.
        rewrites = [Rewrite(rewritten, example, kind, index) for kind, rewritten in islice(verified, 2)]
        outcome.accepted += rewrites
        outcome.covered += bool(rewrites)
    return outcome


def _kinds(example: Example, mode: str, tau: int) -> list[str]:
    if mode == "attack":
        return shuffled(PROBES, example.text)
    harden = ["harden"] if len(example.text.split()) < tau else []
    return {"hard": harden, "normal": ["normalize"], "bisada": [*harden, "normalize"]}[mode]


def _verified(
    example: Example, kinds: list[str], teacher: Teacher, rejected: Counter[str]
) -> Iterator[tuple[str, Example]]:
    for kind in kinds:
        for text in teacher.candidates(example, kind):
            try:
                rewritten = verify(example, text)
            except Rejected as reason:
                rejected[str(reason)] += 1
            else:
                yield kind, rewritten
                break
