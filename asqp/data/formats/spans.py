"""From offsets to the words that they mark."""

from collections.abc import Callable, Sequence
from unicodedata import normalize

from asqp.errors import InputError, quoted


class Spans:
    """Cuts terms out of one file's sentences, and tells of the spans that it had to shorten."""

    def __init__(self) -> None:
        self._shortened: list[str] = []

    def words(self, start: int, end: int, sentence: str, place: str) -> str | None:
        """A span of words that ends too late is always an error, for the words were then counted otherwise."""
        return None if start == end == -1 else " ".join(_within(start, end, sentence.split(), "words", place))

    def characters(self, start: int, end: int, sentence: str, place: str) -> str | None:
        """A span may end one past the end, where a last space or line end was counted and then dropped."""
        if start == end == -1:
            return None
        if 0 <= start < len(sentence) == end - 1:
            self._shortened.append(
                f"{place}: the span {start},{end} ends one character past the sentence, "
                f"and is read as {quoted(sentence[start:])}."
            )
            end -= 1
        term = "".join(_within(start, end, sentence, "characters", place))
        if len(normalize("NFC", sentence[:end])) != end:
            raise InputError(
                f"{place}: accents stand apart from their letters, so the span {start},{end} can be counted in two "
                "ways. Save the file in Unicode's composed form, NFC."
            )
        return term

    def tell(self, note: Callable[[str], None]) -> None:
        if self._shortened:
            note(f"{self._shortened[0]} Such spans: {len(self._shortened):,}.")


def _within(start: int, end: int, units: Sequence[str], called: str, place: str) -> Sequence[str]:
    if not 0 <= start <= end <= len(units):
        raise InputError(
            f"{place}: the span {start},{end} is not within the sentence's {len(units)} {called}. "
            "Count from 0, and write -1,-1 for an implicit term."
        )
    return units[start:end]
