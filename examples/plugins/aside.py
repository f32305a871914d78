"""A teacher."""

import asqp

ASIDES = ("we went there on a tuesday , and", "as i told my sister afterwards ,", "for the record ,")


@asqp.register("aside")
class Aside(asqp.Teacher):
    """Buries a sentence behind words that hold no opinion."""

    def candidates(self, example, kind):
        return [f"{aside} {example.text}" for aside in ASIDES] if kind in ("harden", "embedding") else []
