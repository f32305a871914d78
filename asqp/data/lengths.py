"""The limit on a text that a model is trained or scored on. `asqp predict` has none, for it reads in pieces."""

import re
from collections.abc import Iterable

from asqp.data.faults import passed_over
from asqp.data.quads import Example
from asqp.data.words import UNSPACED
from asqp.errors import InputError

WORD_LIMIT, CHARACTER_LIMIT = 2_000, 20_000
#: In a script without spaces, two characters count as a word.
_WORD = re.compile(rf"[{UNSPACED}]{{1,2}}|[^\s{UNSPACED}]+")
SHORTEN = "Split it into sentences, each with its own quads, or remove it."


def refuse_long(examples: Iterable[Example]) -> None:
    """Attention's memory grows with the square of a text's length, and some backbones have only so many positions."""
    long = [(example, excess) for example in examples if (excess := _excess(example.text))]
    for example, excess in long:
        place = f"{example.origin.place}: " if example.origin else ""
        said = f"{place}the text has {excess} for a labelled text. {SHORTEN} Such texts: {len(long):,}."
        passed_over(InputError(said))


def _excess(text: str) -> str | None:
    if len(text) <= WORD_LIMIT:
        return None
    if (words := len(_WORD.findall(text))) > WORD_LIMIT:
        return f"{words:,} words, over the limit of {WORD_LIMIT:,}"
    if len(text) > CHARACTER_LIMIT:
        return f"{len(text):,} characters, over the limit of {CHARACTER_LIMIT:,}"
    return None
