"""A reader."""

import asqp


@asqp.register("pipes")
class Pipes(asqp.Reader):
    """A sentence on a line, then `aspect | category | opinion | polarity` for each of its quads, then an empty line."""

    suffixes = (".pipes",)

    def read(self, path):
        for block in path.read_text(encoding="utf-8-sig").strip().split("\n\n"):
            text, *lines = block.splitlines()
            yield asqp.Example(text, [asqp.Quad(*line.split("|")) for line in lines])
