"""A template."""

import re

import asqp

WORDS = {"at": "target", "ac": "topic", "ot": "view", "sp": "rating"}


@asqp.register("keyed")
class Keyed(asqp.Template):
    """Writes `target = sushi topic = food quality view = fresh rating = great`."""

    def write_quad(self, values, order):
        return " ".join(f"{WORDS[element]} = {values[element]}" for element in order.split("-"))

    def readings(self, text):
        _, *parts = re.split(rf"\b({'|'.join(WORDS.values())}) =", text)
        found = dict(zip(parts[::2], parts[1::2], strict=True))
        if len(parts) == 8 and len(found) == 4:
            yield {element: found[word] for element, word in WORDS.items()}
