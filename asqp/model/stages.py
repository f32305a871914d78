"""What a method tells the plan of its work, so that time, disk and memory can be estimated before it runs."""

from typing import NamedTuple


class Text(NamedTuple):
    """A dataset's mean training sentence. The defaults are about those of Rest15."""

    tokens: float = 19
    quads: float = 1.6
    categories: int = 13


class Stage(NamedTuple):
    """One of the models that a method trains and keeps."""

    #: Inputs in an update.
    batch_size: float
    #: Inputs for each sentence, in training and when predicting.
    rows: float = 1
    predicted_rows: float = 1
    #: The tokens that an input has beside its sentence, and those of its target. A tagger writes none.
    added_tokens: float = 0
    target_tokens: float = 0
    #: Whether a sentence's rows have the same input, which may then be read once.
    same_input: bool = False
    #: Its epochs or steps, as a share of those that the settings give.
    length: float = 1
