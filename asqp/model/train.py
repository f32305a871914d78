"""The training loop."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from asqp.config.settings import Settings
from asqp.data.quads import Example
from asqp.digests import digest
from asqp.model.backbone import Backbone
from asqp.model.batching import Item, epoch_batches, items_per_batch, total_steps, within_budget
from asqp.model.codec import Codec
from asqp.model.losses.cross_entropy import CrossEntropy
from asqp.model.losses.loss import Loss
from asqp.model.memory import fits
from asqp.model.static.backbone import StaticT5Backbone
from asqp.model.static.batch import upload
from asqp.model.static.shapes import Shape, choose_shapes
from asqp.model.static.update import StaticUpdate
from asqp.model.vocabulary import Vocabulary

# Padded tokens per forward pass. A larger batch is split, and its gradients are added up.
_TOKEN_BUDGET = 4096
_CURVE_POINTS = 100
#: Static updates between two fetches of their losses.
_UNREAD_LOSSES = 50
#: The static shapes are chosen for so many updates at most. A later batch that fits none of them gets its own.
_PLANNED_STEPS = 20_000


@dataclass
class Progress:
    step: int = 0
    #: Input-target pairs seen.
    examples: int = 0
    #: Spent in the training steps alone.
    seconds: float = 0.0
    #: The loss of every step. While the static engine trains, the last few may still be on the device.
    losses: list[float] = field(default_factory=list)
    #: The most items in one forward pass, once memory has run out.
    micro_batch: int | None = None

    def curve(self) -> list[tuple[int, float]]:
        """(step, mean loss since the point before), at a hundred points at most."""
        stride = max(1, math.ceil(self.step / _CURVE_POINTS))
        spans = [(start, self.losses[start : start + stride]) for start in range(0, self.step, stride)]
        return [(start + len(span), sum(span) / len(span)) for start, span in spans]

    def figures(self) -> dict[str, Any]:
        """For a measurement."""
        own = {"train_examples": self.examples, "train_seconds": self.seconds, "loss": self.curve()}
        return own | ({"micro_batch": self.micro_batch} if self.micro_batch else {})

    def then(self, later: "Progress") -> "Progress":
        """Of this training and another that followed it."""
        sums = (getattr(self, name) + getattr(later, name) for name in ("step", "examples", "seconds", "losses"))
        return Progress(*sums, micro_batch=later.micro_batch or self.micro_batch)  # type: ignore[misc]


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
    return trainable(backbone, settings)


def trainable(backbone: Backbone, settings: Settings) -> dict[str, Tensor]:
    """Adds the adapters or freezes the embeddings, and gives the weights that are left to train."""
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
        examples: Sequence[Example] = (),
        orders: Sequence[Sequence[str]] = (),
        loss: Loss | None = None,
        items: Sequence[Item] | None = None,
        after: "Trainer | None" = None,
    ) -> None:
        """`items` with one target each may stand for the examples. It goes on with the weights that `after` trains."""
        self._loss = loss or CrossEntropy()
        if items is not None:
            settings = settings.model_copy(update={"top_k": 1})
        self.backbone, self.settings, self.seed = backbone, settings, seed
        self.steps = total_steps(settings, len(examples if items is None else items))
        self.progress = Progress()
        whole = make_items(codec, examples, orders) if items is None else items
        self._items = [_within(item, settings.max_tokens) for item in whole] if settings.max_tokens else whole
        #: How many items lose the end of a target to `max_tokens`.
        self.cut_off = sum(cut.length < item.length for cut, item in zip(self._items, whole, strict=True))
        torch.manual_seed(self._seed_for("adapters"))
        self._weights: dict[str, Tensor] = after._weights if after else adapt(backbone, codec, settings)
        if settings.gradient_checkpointing:
            backbone.checkpoint_gradients()
        self._optimiser = torch.optim.AdamW(
            self._weights.values(), lr=settings.lr, weight_decay=settings.weight_decay, fused=True
        )
        self._shared_tokens = backbone.shared_tokens([item.source for item in self._items])
        self._static: StaticUpdate | None = None
        self._shapes: dict[int | None, list[Shape]] = {}
        self._unread: list[Tensor] = []

    @property
    def steps_per_epoch(self) -> int:
        return math.ceil(len(self._items) / items_per_batch(self.settings))

    @property
    def parameters(self) -> int:
        """How many are trained."""
        return sum(weight.numel() for weight in self._weights.values())

    def train(
        self,
        until: int | None = None,
        after_step: Callable[[int], None] = lambda _: None,
        before_change: Callable[[], None] = lambda: None,
    ) -> None:
        """Go on to step `until`, or to the end. The tensors of a `state` hold until `before_change` next returns."""
        self.backbone.model.train()
        if isinstance(self.backbone, StaticT5Backbone):
            loss = None if isinstance(self._loss, CrossEntropy) else self._loss
            self._static = StaticUpdate(self.backbone, self.settings.gradient_checkpointing, loss)
        for batch in self._batches(self.progress.step, self.steps if until is None else until):
            self._update(batch, before_change)
            after_step(self.progress.step)
        self._read_losses()

    def release_optimiser(self) -> None:
        """Frees its memory, once training is over."""
        self._optimiser.state.clear()

    def shapes(self) -> list[Shape]:
        """What the static engine pads to. They suit the whole run, so a resumed one draws the same dropout."""
        if (size := self.progress.micro_batch) not in self._shapes:
            batches = self._batches(0, min(self.steps, _PLANNED_STEPS))
            self._shapes[size] = choose_shapes(part for batch in batches for part in self._parts(batch))
        return self._shapes[size]

    def _batches(self, first: int, until: int) -> Iterator[list[Item]]:
        size, per_epoch = items_per_batch(self.settings), self.steps_per_epoch
        batches: list[list[Item]] = []
        for step in range(first, until):
            epoch, index = divmod(step, per_epoch)
            if index == 0 or not batches:
                batches = epoch_batches(self._items, size, self.seed, epoch, not self.settings.random_batches)
            yield batches[index]

    def _parts(self, batch: list[Item]) -> list[list[Item]]:
        """The forward passes of a batch."""

        def size_of(item: Item) -> tuple[int, int]:
            return len(item.targets), item.length + len(item.source) - self._shared_tokens

        size, groups = self.progress.micro_batch or len(batch), within_budget(batch, size_of, _TOKEN_BUDGET)
        return [group[first : first + size] for group in groups for first in range(0, len(group), size)]

    def _update(self, batch: list[Item], before_change: Callable[[], None]) -> None:
        progress = self.progress
        with self._timed():
            if isinstance(loss := self._gradients(batch), Tensor):
                self._unread.append(loss)
            else:
                self._add_loss(loss)
            if self.settings.clip:
                torch.nn.utils.clip_grad_norm_(self._weights.values(), self.settings.clip)
        before_change()
        with self._timed():
            self._step_optimiser(learning_rate(self.settings, progress.step, self.steps))
        progress.step += 1
        progress.examples += sum(len(item.targets) for item in batch)
        if len(self._unread) >= _UNREAD_LOSSES:
            self._read_losses()

    def _step_optimiser(self, rate: float) -> None:
        group = self._optimiser.param_groups[0]
        # As a tensor, the rate leaves all static updates of one shape with the same operators and arguments.
        group["lr"] = upload(np.array(rate, np.float32), self.backbone.device) if self._static else rate
        self._optimiser.step()
        self._optimiser.zero_grad()
        group["lr"] = rate  # a checkpoint is the same for every engine

    def _read_losses(self) -> None:
        """The one place where static training waits for the device."""
        if self._unread:
            with self._timed():
                losses = torch.cat(self._unread).tolist()
            for loss in losses:
                self._add_loss(loss)
                del self._unread[0]

    def _add_loss(self, loss: float) -> None:
        if not math.isfinite(loss):
            remedy = "Try a lower lr."
            if not self._loss.is_static and self.settings.recipe == "fast":
                remedy = "Under `recipe: fast` some logits are -inf: leave those out of the loss. Or try a lower lr."
            if not self._loss.is_static and self.progress.losses:
                remedy += " The loss's gradient may also have been no number, as that of a root is at 0."
            raise FloatingPointError(f"the loss is {loss} at step {len(self.progress.losses) + 1}. {remedy}")
        self.progress.losses.append(loss)

    @contextmanager
    def _timed(self) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self.progress.seconds += time.perf_counter() - started

    def _gradients(self, batch: list[Item]) -> float | Tensor:
        """Gives the loss. While memory runs out, the same batch is tried again in parts half as large."""
        while True:
            parts = self._parts(batch)
            largest = max(map(len, parts))
            if (loss := fits(partial(self._accumulate, parts), can_shrink=largest > 1)) is not None:
                return loss
            self.progress.micro_batch = math.ceil(largest / 2)

    def _accumulate(self, parts: list[list[Item]]) -> float | Tensor:
        if self._static:
            return self._static.gradients(parts, self.shapes(), self._seed_for(self.progress.step))
        self._optimiser.zero_grad()
        torch.manual_seed(self._seed_for(self.progress.step))
        tokens = sum(len(target) for part in parts for item in part for target in item.targets)
        loss = 0.0
        for part in parts:
            with self.backbone.precision():
                share = self._loss.summed(self.backbone, part) / tokens
            share.backward()
            loss += share.item()
        return loss

    def _seed_for(self, purpose: object) -> int:
        """Dropout is seeded anew at each step, so a checkpoint needs no generator state."""
        return int(digest([self.seed, purpose])[:15], 16)

    def state(self) -> dict[str, Any]:
        """The trained weights, and the optimiser's state unless training is over.

        Raises `FloatingPointError` if a loss so far was no number.
        """
        self._read_losses()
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
        self.progress, self._unread = Progress(**state["progress"]), []
