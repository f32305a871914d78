"""Telling an error that many runs share from one run's bad luck, so that it is not tried again for each of them."""

import re
from dataclasses import dataclass, field

from asqp.config.naming import setting_names
from asqp.config.settings import ABOUT, Settings

#: An error counts as shared once so many trainings have met it, and trying again has not helped one of them.
_TRAININGS = 3


@dataclass
class _Sightings:
    error: str
    trainings: set[str] = field(default_factory=set)
    cells: set[Settings] = field(default_factory=set)
    #: Each setting with each of the values that the failed runs have.
    values: set[tuple[str, object]] = field(default_factory=set)
    #: Whether a training has used up its tries on it.
    lasting: bool = False


class SharedErrors:
    def __init__(self) -> None:
        self._seen: dict[str, _Sightings] = {}

    def failed(self, training: str, settings: Settings, error: str, final: bool) -> None:
        seen = self._seen.setdefault(_pattern(error), _Sightings(error))
        seen.trainings.add(training)
        seen.cells.add(settings)
        seen.values |= _values(settings)
        seen.lasting |= final

    def succeeded(self, settings: Settings) -> bool:
        """Forgets the errors that this run would have been expected to meet. Returns whether there were any."""
        before, values = len(self._seen), _values(settings)
        self._seen = {pattern: seen for pattern, seen in self._seen.items() if not values <= seen.values}
        return len(self._seen) < before

    def is_lasting(self, error: str) -> bool:
        return (seen := self._seen.get(_pattern(error))) is not None and seen.lasting

    def expected(self, settings: Settings) -> str | None:
        """The shared error that a run would meet too.

        A run is worth a try if it has a value that no failed run had, or if all of those are of one other cell.
        """
        for seen in self._seen.values():
            is_shared = seen.lasting and len(seen.trainings) >= _TRAININGS
            if is_shared and (settings in seen.cells or (len(seen.cells) > 1 and _values(settings) <= seen.values)):
                return seen.error
        return None


def _values(settings: Settings) -> set[tuple[str, object]]:
    effective = settings.effective()
    return {
        (name, effective.get(name))
        for name in setting_names([effective])
        if not (name in ABOUT and ABOUT[name].same_code)
    }


def _pattern(error: str) -> str:
    """Without the keys, sizes and steps in which one run's message differs from another's."""
    return re.sub(r"[0-9a-f]{12,}|\d+", "#", error)
