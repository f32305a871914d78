"""Which sentences a run trains on and is scored on."""

from collections.abc import Sequence

from asqp.data.quads import Example
from asqp.digests import shuffled


def training_subset(examples: Sequence[Example], fraction: float, seed: int, how: str = "random") -> list[Example]:
    """A share of the sentences, rounded down but at least one. A seed's smaller share lies inside its larger."""
    size = max(1, int(round(len(examples) * fraction, 6)))
    return list(examples[:size]) if how == "first" else _sample(examples, size, seed)


def evaluation_subset(examples: Sequence[Example], limit: int | None) -> list[Example]:
    """The same random `limit` sentences for every run."""
    return _sample(examples, limit or len(examples), "evaluation")


def _sample(examples: Sequence[Example], size: int, seed: object) -> list[Example]:
    return [examples[index] for index in sorted(shuffled(range(len(examples)), seed)[:size])]
