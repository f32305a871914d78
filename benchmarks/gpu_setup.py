"""What the parts of `gpu.py` share: the device, the sizes, and a run on an engine."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import synthetic
import torch

from asqp.config.settings import Settings
from asqp.data.quads import Example
from asqp.model.backbone import Backbone
from asqp.model.codec import Codec
from asqp.model.load import backbone_of, prepared_device
from asqp.model.train import Trainer
from asqp.targets.orders import ORDERS
from asqp.targets.templates import template_for

TEMPLATE, TOP_ORDERS = template_for("markers", "dlo"), ORDERS[::8]


class Run(NamedTuple):
    backbone: Backbone
    codec: Codec
    trainer: Trainer


@dataclass(frozen=True)
class Bench:
    #: Whether models and amounts are cut down to what a test can afford.
    toy: bool

    @property
    def device(self) -> torch.device:
        return prepared_device(None)

    def amount(self, real: int, toy: int) -> int:
        return toy if self.toy else real

    def examples(self, categories: list[str] = synthetic.FEW_CATEGORIES) -> list[Example]:
        """As many as a quarter of Rest15."""
        return synthetic.examples(self.amount(208, 4), categories=categories)

    def model(self, name: str, dtype: torch.dtype = torch.float32, **changes: Any) -> Any:
        return synthetic.model(name, self.toy, self.device, dtype, **changes)

    def run(self, model: Any, engine: str, settings: Settings, categories: list[str] = synthetic.FEW_CATEGORIES) -> Run:
        backbone, examples = backbone_of(model, synthetic.tokenizer(), self.device, engine), self.examples(categories)
        codec = backbone.codec(TEMPLATE, categories, settings.recipe == "fast")
        orders = [TOP_ORDERS[: settings.views]] * len(examples)
        return Run(backbone, codec, Trainer(backbone, codec, settings, 5, examples, orders))

    def now(self) -> float:
        """The time, once the device has done all that it was given."""
        if self.device.type == "cuda":
            torch.cuda.synchronize()
        return time.perf_counter()

    def seconds(self, work: Callable[[], object]) -> float:
        started = self.now()
        work()
        return self.now() - started


def top_three(**changes: Any) -> Settings:
    return Settings.model_validate({"order": "dlo-random", "top_k": 3} | changes)


def with_gold_lengths(codec: Any, examples: list[Example]) -> list[int]:
    """A random model never ends an output. This stops each at the length of its gold target, and gives those."""
    lengths = {tuple(codec.source(e.text)): len(codec.target(e.quads, ORDERS[0])) for e in examples}
    codec.length_limit = lambda source: lengths[tuple(source)]
    return [lengths[tuple(codec.source(example.text))] for example in examples]
