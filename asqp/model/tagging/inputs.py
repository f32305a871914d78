"""What an encoder reads: a sentence's tokens between special ones, and perhaps a label as a second segment."""

from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

from asqp.data.quads import tidy
from asqp.targets.tags import Pair, Sentence


class Frame(NamedTuple):
    """The tokens around a sentence."""

    first: int
    after: tuple[int, ...]
    #: The segment of each token after the sentence.
    segments: tuple[int, ...]


class Row(NamedTuple):
    """One input of a network."""

    #: The sentence's tokens.
    source: list[int]
    frame: Frame
    #: In training, what the network's `predict` should give for it.
    target: Any = None
    #: For a network that classifies pairs of terms.
    pairs: Sequence[Pair] = ()

    @property
    def length(self) -> int:
        return 1 + len(self.source) + len(self.frame.after)


class Inputs:
    def __init__(self, tokenizer: Any, limit: int, labels: Sequence[str] = ()) -> None:
        """`limit` is the most tokens of an input, and `labels` are the second segments that one may have."""
        self.tokenizer, self.frame = tokenizer, cache(self._frame)
        self._room = limit - 1 - max(len(self.frame(label).after) for label in (None, *labels))
        if self._room < 1:
            raise ValueError(f"{limit} tokens leave no room for a sentence beside its label. Raise max_tokens.")

    def sentence(self, text: str) -> Sentence:
        """A review's own `[SEP]` is text."""
        options = {"add_special_tokens": False, "split_special_tokens": True, "verbose": False}
        found, room = self.tokenizer(text := tidy(text), return_offsets_mapping=True, **options), self._room
        return Sentence(text, found.input_ids[:room], found.offset_mapping[:room], len(found.input_ids) > room)

    def _frame(self, label: str | None = None) -> Frame:
        found = self.tokenizer("a", label, return_token_type_ids=True)
        own = [n for n, sequence in enumerate(found.sequence_ids()) if sequence == 0]
        if own[0] != 1 or own[-1] == len(found.input_ids) - 1:
            raise ValueError(
                "the tokenizer does not put a token such as [CLS] before a text. Use a BERT-like backbone."
            )
        return Frame(
            found.input_ids[0], tuple(found.input_ids[own[-1] + 1 :]), tuple(found.token_type_ids[own[-1] + 1 :])
        )
