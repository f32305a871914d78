"""Adaptive Bi-SADA and the Multi-Surgical attack: which rewrites each sentence gets."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from asqp.data.quads import Example
from asqp.digests import shuffled
from asqp.rewrite.gate import Gate, Rejected
from asqp.rewrite.teachers import PROBES, Teacher, Unusable

MODES = ("bisada", "hard", "normal", "attack")
#: The most rewrites that a sentence gets. The attack needs its third probe only if another fails.
PER_SENTENCE = 2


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


@dataclass(frozen=True)
class Rejection:
    source: str
    kind: str
    text: str
    reason: str
    #: The word at fault, if there is one.
    detail: str | None = None


@dataclass
class Rewriting:
    """What came of rewriting some sentences."""

    accepted: list[Rewrite] = field(default_factory=list)
    #: By reason.
    rejected: Counter[str] = field(default_factory=Counter)
    #: How many sentences have at least one accepted rewrite.
    covered: int = 0
    rejections: list[Rejection] = field(default_factory=list)
    #: How many sentences went without a rewrite, by its kind, or under `attack` by `one probe` and `both probes`.
    missing: Counter[str] = field(default_factory=Counter)


def rewrite_all(
    examples: Sequence[Example], mode: str, teacher: Teacher, tau: int = 15, gate: Gate | None = None
) -> Rewriting:
    """The verified rewrites of the examples, without the originals."""
    outcome = Rewriting()
    for index, example in enumerate(examples):
        rewritten, rejections = rewrite_one(example, mode, teacher, tau, gate or Gate())
        outcome.accepted += [Rewrite(found, example, kind, index) for kind, found in rewritten.items()]
        outcome.covered += bool(rewritten)
        outcome.rejections += rejections
        outcome.rejected.update(rejection.reason for rejection in rejections)
        if mode != "attack":
            outcome.missing.update(kind for kind in kinds_for(example, mode, tau) if kind not in rewritten)
        elif len(rewritten) < PER_SENTENCE:
            outcome.missing["one probe" if rewritten else "both probes"] += 1
    return outcome


def rewrite_one(
    example: Example, mode: str, teacher: Teacher, tau: int, gate: Gate
) -> tuple[dict[str, Example], list[Rejection]]:
    """A sentence's rewrites by kind. The teacher is asked for no more candidates than it takes."""
    rewritten: dict[str, Example] = {}
    rejections = []
    for kind in kinds_for(example, mode, tau):
        if isinstance(candidates := teacher.candidates(example, kind), str):
            raise TypeError(f"{type(teacher).__name__}.candidates gave one string. Give a list of rewrites")
        for candidate in candidates or ():
            if isinstance(candidate, Unusable):
                rejections.append(Rejection(example.text, kind, *candidate))
                continue
            try:
                rewritten[kind] = gate.admit(example, candidate, kind)
                break
            except Rejected as reason:
                rejections.append(Rejection(example.text, kind, candidate, str(reason), reason.detail))
        if len(rewritten) == PER_SENTENCE:
            break
    return rewritten, rejections


def kinds_for(example: Example, mode: str, tau: int) -> list[str]:
    if mode == "attack":
        return shuffled(PROBES, example.text)
    harden = ["harden"] if len(example.text.split()) < tau else []
    return {"hard": harden, "normal": ["normalize"], "bisada": [*harden, "normalize"]}[mode]
