"""An order strategy."""

import asqp


@asqp.register("as-written")
class AsWritten(asqp.OrderStrategy):
    """Of the orders that have aspect and opinion as the sentence has them, those with the lowest entropy."""

    scores = "all"

    def choose(self, examples, entropies):
        return [self.best(example, entropy) for example, entropy in zip(examples, entropies, strict=True)]

    def best(self, example, entropy):
        explicit = [quad for quad in example.quads if quad.aspect and quad.opinion]
        aspect_first = all(example.text.find(quad.aspect) < example.text.find(quad.opinion) for quad in explicit)

        def rank(order):
            return (order.index("at") < order.index("ot")) != aspect_first, entropy[order]

        return sorted(asqp.ORDERS, key=rank)[: self.top_k]
