"""What a user can say about how a file of labelled sentences is read, beside what its polarities mean."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from asqp.data.quads import likeness


@dataclass(frozen=True)
class ReadingOptions:
    #: The file's names of categories, each with the user's own or with `skip`.
    categories: Mapping[str, str] = field(default_factory=dict)
    #: Whether a table's row without a text has that of the row above.
    fill_down: bool = False
    #: The column that says which review a sentence is from.
    group_by: str | None = None
    #: The names of `categories` that the files read so far have had.
    met: set[str] = field(default_factory=set, compare=False)

    def entry_for(self, category: str) -> str | None:
        """The name in `categories` that is this one, or else that differs from it in case and spaces alone."""
        if not self.categories:
            return None
        return category if category in self.categories else self._alike.get(likeness(category))

    @cached_property
    def _alike(self) -> dict[str, str]:
        return {likeness(name): name for name in self.categories}

    def idle_notes(self) -> list[str]:
        """A misspelt name would otherwise map nothing without a word."""
        idle = ", ".join(repr(name) for name in self.categories if name not in self.met)
        return [f"These categories are mapped, and the data does not have them: {idle}."] if idle else []


PLAIN_READING = ReadingOptions()
