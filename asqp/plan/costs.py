"""About how long a cell's work takes on a reference machine, from the sizes of its model and its data alone.

`throughput.py` scales these figures to the hardware at hand, so their proportions matter more than their level.
"""

import math
from functools import cache
from statistics import fmean
from typing import NamedTuple

from asqp.config.settings import REST, Settings
from asqp.model.stages import Stage, Text
from asqp.plan.inputs import Inputs
from asqp.registry import METHODS, ORDER_STRATEGIES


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
#: Of the sentences that a run labels for itself.
_SHARE_KEPT = 0.6


class Cost(NamedTuple):
    """Of one run, or of one member of its ensemble. Times are in seconds."""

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
    #: Predicting the unlabelled sentences.
    labelling: float = 0


class Costs:
    def __init__(self, inputs: Inputs, engine: str = "auto") -> None:
        self._inputs, self.engine = inputs, engine
        self._costs, self._text = cache(self._cost), cache(self._measure_text)

    def of(self, settings: Settings, gpu: bool = False) -> Cost:
        return self._costs(settings, gpu)

    def _cost(self, settings: Settings, gpu: bool) -> Cost:
        if "backbone" not in settings.models():  # nothing is known of such a method until its runs are timed
            return Cost(train=settings.fraction, dev=0.1, test=0.3, score=0, scored=0, epochs=1, weights=0)
        model = self._inputs.model(settings.backbone)
        tags = METHODS[settings.method].tags_tokens
        machine = GPU if gpu else CORE if model.is_decoder_only() or tags else PACKED
        data, (text, short) = self._inputs.dataset(settings.dataset), self._text(settings.dataset, settings.tau)
        fast, (layers, table), size = settings.recipe == "fast", model.shape(), model.parameters(generative=False)
        body = max(size - table, table / 100)
        trained = model.adapter_parameters(settings.lora) or (body if settings.freeze_embeddings else size)

        decoder_only, stages = model.is_decoder_only(), METHODS[settings.method].estimated_stages(settings, text)
        shares_prefix = self.engine != "plain" and model.can_share_prefix()
        #: The weights that a token of the input passes, and one of the target.
        reader = body if decoder_only or tags else 0.5 * body
        writer = reader + (0 if fast else table)
        source = text.tokens
        if decoder_only:  # the instruction lists the categories, and is read for every target or once a batch
            instruction = 30 + 4 * len(data.categories)
            source += instruction / settings.batch_size if shares_prefix else instruction

        originals = max(1, int(len(data.train) * settings.fraction))
        rewrites = {"none": 0, "hard": short, "normal": 1, "bisada": 1 + short}[settings.augment]
        pool = (
            len(self._inputs.pool(settings).texts) - originals * (settings.unlabelled == REST)
            if settings.self_trains
            else 0
        )
        kept = max(0, pool) * (_SHARE_KEPT if settings.teaches_itself else 1)
        sentences, passes = (
            originals * (1 + rewrites) + kept,
            (2 if settings.lora else 3) + settings.gradient_checkpointing,
        )

        def epochs(stage: Stage) -> float:
            per_epoch = math.ceil(sentences * stage.rows / stage.batch_size)
            return stage.length * (settings.steps / per_epoch if settings.steps else settings.epochs)

        def training(stage: Stage) -> float:
            rows, reading = sentences * stage.rows, 2 * (source + stage.added_tokens) * reader
            shared = stage.rows if stage.same_input and fast and (shares_prefix or not decoder_only) else 1
            flops = rows * passes * (reading / shared + 2 * stage.target_tokens * writer)
            updates = math.ceil(rows / stage.batch_size) * (layers * machine.layer + trained * machine.weight)
            return epochs(stage) * (flops / machine.flops + updates)

        def decoding(count: float, length: float = 1) -> float:
            seconds = 0.0
            for stage in stages:
                rows, reading = stage.predicted_rows, 2 * (source + stage.added_tokens) * reader
                work = (
                    count
                    * length
                    * (reading * (1 if stage.same_input else rows) + rows * 2 * stage.target_tokens * writer)
                )
                steps = math.ceil(count * rows / _DECODING_BATCH) * (3 * stage.target_tokens or 1)
                seconds += work / (machine.flops if tags else machine.decoding_flops) + steps * layers * machine.step
            return seconds

        dev, test = (min(len(split), settings.eval_limit or math.inf) for split in (data.dev, data.test))
        others = sum(min(len(each.examples), settings.eval_limit or math.inf) for each in self._inputs.test_sets())
        selections = epochs(stages[-1]) if settings.select == "best-dev" else 0
        attacked = 0 if settings.attack == "none" else 2 * test
        readings = decoder_only / 24 if shares_prefix else decoder_only
        scoring = 24 * 2 * (readings * source * reader + text.quads * 16 * (reader + table))
        scores = ORDER_STRATEGIES[settings.order].scores if settings.scores_orders else None
        return Cost(
            train=sum(map(training, stages)) + selections * decoding(dev),
            dev=decoding(dev),
            test=decoding(test + others) + decoding(attacked, _LONGER),
            score=scoring / machine.flops + layers * machine.step,
            scored={"all": sentences, "originals": originals, None: 0}[scores],
            epochs=epochs(stages[-1]),
            weights=int(4 * (size if tags else trained) * len(stages)),
            labelling=decoding(max(0, pool)),
        )

    def _measure_text(self, dataset: str, tau: int) -> tuple[Text, float]:
        """With the share of the sentences that are shorter than `tau`."""
        data = self._inputs.dataset(dataset)
        words, quads = [len(e.text.split()) for e in data.train], fmean(len(e.quads) for e in data.train)
        text = Text(1 + _TOKENS_PER_WORD * fmean(words), quads, len(data.categories))
        return text, fmean(count < tau for count in words)
