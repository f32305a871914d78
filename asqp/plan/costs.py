"""About how long a cell's work takes on a reference machine, from the sizes of its model and its data alone.

`throughput.py` scales these figures to the hardware at hand, so their proportions matter more than their level.
"""

import math
from functools import cache
from statistics import fmean
from typing import NamedTuple

from asqp.config.settings import Settings
from asqp.plan.inputs import Inputs
from asqp.registry import ORDER_STRATEGIES


class Machine(NamedTuple):
    #: Of a forward and backward pass, per second.
    flops: float
    #: Seconds per update, for each layer and for each trained weight.
    layer: float
    weight: float
    #: Seconds to decode one token of a batch, for each layer.
    step: float
    decoding_flops: float


CORE = Machine(flops=8e10, layer=1e-3, weight=4e-9, step=1e-3, decoding_flops=3e10)
#: That core, with T5 unpadded.
PACKED = Machine(flops=9.5e10, layer=8e-4, weight=3.3e-9, step=7e-4, decoding_flops=4.2e10)
GPU = Machine(flops=2e14, layer=5e-3, weight=2e-11, step=5e-4, decoding_flops=2e13)
#: What numpy's matrix product reaches on that core.
CORE_PRODUCT_FLOPS = 1e11
BYTES_PER_SECOND = 5e8

_TOKENS_PER_WORD = 1.3
#: A rewrite is longer than its sentence by so much.
_LONGER = 1.4
_DECODING_BATCH = 100


class Cost(NamedTuple):
    """Of one run. Times are in seconds."""

    train: float
    dev: float
    #: The test and adversarial sentences.
    test: float
    #: Scoring the orders of one sentence.
    score: float
    #: The sentences whose orders are scored.
    scored: float
    epochs: float
    #: The bytes of the trained weights. A checkpoint before the end has three times as many.
    weights: int


class _Text(NamedTuple):
    words: float
    quads: float
    short: float


class Costs:
    def __init__(self, inputs: Inputs, engine: str = "auto") -> None:
        self._inputs, self.engine = inputs, engine
        self.of = cache(self._cost)
        self._text = cache(self._measure_text)

    def _cost(self, settings: Settings, gpu: bool = False) -> Cost:
        if "backbone" not in settings.models():  # nothing is known of such a method until its runs are timed
            return Cost(train=settings.fraction, dev=0.1, test=0.3, score=0, scored=0, epochs=1, weights=0)
        model = self._inputs.model(settings.backbone)
        machine = GPU if gpu else CORE if model.is_decoder_only() else PACKED
        data, text = self._inputs.dataset(settings.dataset), self._text(settings.dataset, settings.tau)
        fast, (layers, table), size = settings.recipe == "fast", model.shape(), model.parameters(generative=False)
        body = max(size - table, table / 100)
        trained = model.adapter_parameters(settings.lora) or (body if settings.freeze_embeddings else size)

        source = 1 + _TOKENS_PER_WORD * text.words
        target = text.quads * (14 if fast or settings.order == "paraphrase" else 28)
        decoder_only = model.is_decoder_only()
        shares_prefix = self.engine != "plain" and model.can_share_prefix()
        if decoder_only:  # the instruction lists the categories, and is read for every target or once a batch
            instruction = 30 + 4 * len(data.categories)
            source += instruction / settings.batch_size if shares_prefix else instruction
        reading = 2 * source * (body if decoder_only else 0.5 * body)
        writing = 2 * target * ((body if decoder_only else 0.5 * body) + (0 if fast else table))

        originals = max(1, int(len(data.train) * settings.fraction))
        rewrites = {"none": 0, "hard": text.short, "normal": 1, "bisada": 1 + text.short}[settings.augment]
        sentences = originals * (1 + rewrites)
        pairs = sentences * settings.views
        per_epoch = math.ceil(pairs / settings.batch_size)
        updates = settings.steps or settings.epochs * per_epoch
        shared = settings.views if fast and (shares_prefix or not decoder_only) else 1
        passes = (2 if settings.lora else 3) + settings.gradient_checkpointing
        flops = updates * pairs / per_epoch * passes * (reading / shared + writing)
        train = flops / machine.flops + updates * (layers * machine.layer + trained * machine.weight)

        def decoding(count: float, length: float = 1) -> float:
            rows = settings.beams * (settings.voters or 1)
            steps = math.ceil(count * rows / _DECODING_BATCH) * 3 * target
            work = count * length * (reading + rows * writing)
            return work / machine.decoding_flops + steps * layers * machine.step

        dev, test = (min(len(split), settings.eval_limit or math.inf) for split in (data.dev, data.test))
        attacked = 0 if settings.attack == "none" else 2 * test
        readings = decoder_only / 24 if shares_prefix else decoder_only
        scoring = 24 * (readings * reading + 2 * text.quads * 16 * ((1 if decoder_only else 0.5) * body + table))
        scores = ORDER_STRATEGIES[settings.order].scores if settings.scores_orders else None
        return Cost(
            train=train,
            dev=decoding(dev),
            test=decoding(test) + decoding(attacked, _LONGER),
            score=scoring / machine.flops + layers * machine.step,
            scored={"all": sentences, "originals": originals, None: 0}[scores],
            epochs=updates / per_epoch,
            weights=int(4 * trained),
        )

    def _measure_text(self, dataset: str, tau: int) -> _Text:
        examples = self._inputs.dataset(dataset).train
        words = [len(example.text.split()) for example in examples]
        return _Text(fmean(words), fmean(len(e.quads) for e in examples), fmean(count < tau for count in words))
