"""What words are made of, for regular expressions."""

from unicodedata import category

#: Accents and vowel signs, for a character class. Python's `\w` leaves them out.
MARKS = "".join(chr(code) for code in range(0x300, 0xFE30) if category(chr(code))[0] == "M")
