"""The training loop."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from functools import partial
from typing import Any

import torch
from torch import Tensor

from asqp.data.quads import Example
from asqp.digests import digest
from asqp.model.backbone import Backbone
from asqp.model.batching import Item, epoch_batches, items_per_batch, total_steps, within_budget
from asqp.model.codec import Codec
from asqp.model.memory import fits
from asqp.model.vocabulary import Vocabulary
from asqp.settings import Settings

# Padded tokens per forward pass. A larger batch is split, and its gradients are added up.
_TOKEN_BUDGET = 4096
_CURVE_POINTS = 100


@dataclass
class Progress:
    step: int = 0
    #: Input-target pairs seen.
    examples: int = 0
    #: Spent in the training steps alone.
    seconds: float = 0.0
    #: The loss of every step.
    losses: list[float] = field(default_factory=list)
    #: The most items in one forward pass, once memory has run out.
    micro_batch: int | None = None

    def curve(self) -> list[tuple[int, float]]:
        """(step, mean loss since the point before), at a hundred points at most."""
        stride = max(1, math.ceil(self.step / _CURVE_POINTS))
        spans = [(start, self.losses[start : start + stride]) for start in range(0, self.step, stride)]
        return [(start + len(span), sum(span) / len(span)) for start, span in spans]


def make_items(codec: Codec, examples: Sequence[Example], orders: Sequence[Sequence[str]]) -> list[Item]:
    items = []
    for example, its_orders in zip(examples, orders, strict=True):
        source = codec.source(example.text)
        targets = [codec.target(example.quads, order) for order in its_orders]
        if (vocabulary := codec.vocabulary(example.text)) is None:
            items += [Item(source, [target], None) for target in targets]
        else:  # some gold terms are not in their sentence, and a barred gold token would have infinite loss
            items.append(Item(source, targets, vocabulary.union(*targets)))
    return items


def _within(item: Item, limit: int) -> Item:
    """A target that is cut has no stop token, so the model does not learn to stop early."""
    if len(item.source) >= limit:
        raise ValueError(f"a training sentence takes {len(item.source)} tokens before its target. Raise max_tokens.")
    return item._replace(targets=[target[: limit - len(item.source)] for target in item.targets])


def summed_loss(backbone: Backbone, items: Sequence[Item]) -> Tensor:
    """Cross-entropy, summed over the real target tokens."""
    reading = backbone.read([item.source for item in items], [item.targets for item in items])
    tokens = torch.tensor([t for item in items for target in item.targets for t in target], device=backbone.device)
    if items[0].vocabulary is None:
        return backbone.cross_entropy(reading.states.index_select(0, reading.places), tokens)
    vocabulary = Vocabulary(backbone, [item.vocabulary for item in items])
    logs = vocabulary.logits(reading.states, reading.sentences).log_softmax(-1)
    return -logs[reading.places, vocabulary.columns(tokens)].sum()


def learning_rate(settings: Settings, step: int, steps: int) -> float:
    """The rate of update number `step`, counted from 0."""
    warmup = int(settings.warmup * steps)
    if step < warmup:
        return settings.lr * (step + 1) / (warmup + 1)
    done = (step - warmup) / (steps - warmup)
    shares = {"linear": 1 - done, "cosine": (1 + math.cos(math.pi * done)) / 2, "constant": 1.0}
    return settings.lr * shares[settings.schedule]


def adapt(backbone: Backbone, codec: Codec, settings: Settings) -> dict[str, Tensor]:
    """Makes a freshly loaded backbone ready for training, and gives the weights to train."""
    for token, meaning in codec.meanings.items():
        backbone.define_token(token, meaning)
    if settings.lora:
        backbone.add_lora(settings.lora, settings.lora_alpha, settings.lora_dropout)
    elif settings.freeze_embeddings:
        backbone.freeze_embeddings()
    return {name: weight for name, weight in backbone.model.named_parameters() if weight.requires_grad}


class Trainer:
    """Trains a freshly loaded backbone in place. It can stop after any step and go on from its `state`."""

    def __init__(
        self,
        backbone: Backbone,
        codec: Codec,
        settings: Settings,
        seed: int,
        examples: Sequence[Example],
        orders: Sequence[Sequence[str]],
    ) -> None:
        self.backbone, self.settings, self.seed = backbone, settings, seed
        self.steps = total_steps(settings, len(examples))
        self.progress = Progress()
        whole = make_items(codec, examples, orders)
        self._items = [_within(item, settings.max_tokens) for item in whole] if settings.max_tokens else whole
        #: How many items lose the end of a target to `max_tokens`.
        self.cut_off = sum(cut.length < item.length for cut, item in zip(self._items, whole, strict=True))
        self._seed_torch("adapters")
        self._weights = adapt(backbone, codec, settings)
        if settings.gradient_checkpointing:
            backbone.checkpoint_gradients()
        self._optimiser = torch.optim.AdamW(
            self._weights.values(), lr=settings.lr, weight_decay=settings.weight_decay, fused=True
        )

    @property
    def steps_per_epoch(self) -> int:
        return math.ceil(len(self._items) / items_per_batch(self.settings))

    def train(self, until: int | None = None, after_step: Callable[[int], None] = lambda _: None) -> None:
        """Go on to step `until`, or to the end."""
        size, per_epoch = items_per_batch(self.settings), self.steps_per_epoch
        batches: list[list[Item]] = []
        self.backbone.model.train()
        for step in range(self.progress.step, self.steps if until is None else until):
            epoch, index = divmod(step, per_epoch)
            if index == 0 or not batches:
                batches = epoch_batches(self._items, size, self.seed, epoch, not self.settings.random_batches)
            self._update(batches[index])
            after_step(self.progress.step)

    def _update(self, batch: list[Item]) -> None:
        started, progress = time.perf_counter(), self.progress
        loss = self._gradients(batch)
        if not math.isfinite(loss):
            raise FloatingPointError(f"the loss is {loss} at step {progress.step + 1}. Try a lower lr.")
        if self.settings.clip:
            torch.nn.utils.clip_grad_norm_(self._weights.values(), self.settings.clip, foreach=True)
        self._optimiser.param_groups[0]["lr"] = learning_rate(self.settings, progress.step, self.steps)
        self._optimiser.step()
        self._optimiser.zero_grad()
        progress.step += 1
        progress.examples += sum(len(item.targets) for item in batch)
        progress.losses.append(loss)
        progress.seconds += time.perf_counter() - started

    def _gradients(self, batch: list[Item]) -> float:
        """Gives the loss. While memory runs out, the same batch is tried again in parts half as large."""
        while True:
            groups = within_budget(batch, lambda i: (len(i.targets), i.length + len(i.source)), _TOKEN_BUDGET)
            size = self.progress.micro_batch or len(batch)
            parts = [group[first : first + size] for group in groups for first in range(0, len(group), size)]
            largest = max(map(len, parts))
            if (loss := fits(partial(self._accumulate, parts), can_shrink=largest > 1)) is not None:
                return loss
            self.progress.micro_batch = math.ceil(largest / 2)

    def _accumulate(self, parts: list[list[Item]]) -> float:
        self._optimiser.zero_grad()
        self._seed_torch(self.progress.step)
        tokens = sum(len(target) for part in parts for item in part for target in item.targets)
        loss = 0.0
        for part in parts:
            with self.backbone.precision():
                share = summed_loss(self.backbone, part) / tokens
            share.backward()
            loss += share.item()
        return loss

    def _seed_torch(self, purpose: object) -> None:
        """Dropout is seeded anew at each step, so a checkpoint needs no generator state."""
        torch.manual_seed(int(digest([self.seed, purpose])[:15], 16))

    def state(self) -> dict[str, Any]:
        """The trained weights, and the optimiser's state unless training is over."""
        return {
            "weights": {name: weight.detach() for name, weight in self._weights.items()},
            "optimiser": self._optimiser.state_dict() if self.progress.step < self.steps else None,
            "progress": asdict(self.progress),
        }

    def restore(self, state: dict[str, Any]) -> None:
        with torch.no_grad():
            for name, weight in self._weights.items():
                weight.copy_(state["weights"][name])
        if state["optimiser"] is not None:
            self._optimiser.load_state_dict(state["optimiser"])
        self.progress = Progress(**state["progress"])
