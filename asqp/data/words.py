"""What words are made of, and where they end."""

import re
from unicodedata import category

#: Accents and vowel signs, for a character class. Python's `\w` leaves them out.
MARKS = "".join(chr(code) for code in range(0x300, 0xFE30) if category(chr(code))[0] == "M")
#: Thai, Lao, Japanese and Chinese, which put no spaces between words.
UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff"
_IN_A_WORD = re.compile(rf"(?:[^\W{UNSPACED}]|[{MARKS}]){{2}}")


def cuts_a_word(text: str, start: int, end: int) -> bool:
    """Whether `text[start:end]` begins or ends inside a word of a script that has spaces."""
    return any(at > 0 and _IN_A_WORD.match(text, at - 1) for at in (start, end))
