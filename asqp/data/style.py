"""How a dataset's text is written, so that new text can be written alike for a model that was trained on it."""

import re
from collections.abc import Sequence
from typing import Literal

from pydantic import BaseModel

#: After a sentence. Tokenised text has a space before its full stops, and so has none of these.
_SENTENCE_END = re.compile(
    r"(?<!\b[A-Z])(?<!\bMr)(?<!\bMrs)(?<!\bMs)(?<!\bDr)(?<!\bSt)(?<![\s.!?])[.!?]+[\"'”’)]*\s+(?=[\"'“‘(]?[A-ZÀ-Þ])"  # noqa: RUF001
    r"|(?<=\S)[^\S\n]*+\n\s*+(?=\S)"
    r"|[。！？]+(?=\S)"  # noqa: RUF001
)
_TOKENISED = re.compile(r"\s(?:[.,]|[.!?]+$|n't|'(?:[stmd]|re|ve|ll)|' [st]|``)(?:\s|$)")
_ATTACHED = re.compile(r"\w[.,](?:\s|$)|\wn['’]t\b|\w['’](?:[smd]|re|ve|ll)\b")  # noqa: RUF001


class Style(BaseModel, frozen=True):
    #: `words` is as in "It was n't $ 5 , sadly .", and `marks` as in "it wasn ' t".
    spacing: Literal["none", "words", "marks"] = "none"
    lower_case: bool = False
    #: Whether each text is a single sentence.
    sentences: bool = False
    #: In characters.
    longest: int = 500


def is_tokenised(text: str) -> bool:
    return text.endswith(" .") or len(_TOKENISED.findall(text)) > len(_ATTACHED.findall(text))


def sentence_ends(text: str) -> list[int]:
    """Where each sentence but the first begins."""
    return [match.end() for match in _SENTENCE_END.finditer(text)]


def style_of(texts: Sequence[str]) -> Style:
    sample = texts[:: 1 + len(texts) // 5000]
    joined, raw = "\n".join(sample), [text for text in sample if not is_tokenised(text)]
    # A model that has seen both kinds of text can take either as it is.
    tokenised = 2 * len(raw) < len(sample) and sum(bool(_ATTACHED.search(text)) for text in raw) <= 0.01 * len(sample)
    marks = joined.count(" ' ") > joined.count(" n't") + joined.count(" 's")
    return Style(
        spacing=("marks" if marks else "words") if tokenised else "none",
        lower_case=joined.islower(),
        sentences=sum(bool(sentence_ends(text)) for text in (raw if tokenised else sample)) <= 0.01 * len(sample),
        longest=max(map(len, texts)),
    )
