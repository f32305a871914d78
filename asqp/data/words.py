"""What words are made of, for regular expressions."""

from unicodedata import category

#: Accents and vowel signs, for a character class. Python's `\w` leaves them out.
MARKS = "".join(chr(code) for code in range(0x300, 0xFE30) if category(chr(code))[0] == "M")
#: Thai, Lao, Japanese and Chinese, which put no spaces between words.
UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff"
