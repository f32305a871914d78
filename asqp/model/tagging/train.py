"""Training a tagging method's networks side by side, so that all are equally far at any rung."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import partial
from typing import Any

import torch

from asqp.config.settings import Settings
from asqp.digests import digest
from asqp.model.batching import epoch_batches, within_budget
from asqp.model.memory import fits
from asqp.model.tagging.inputs import Row
from asqp.model.tagging.network import TOKEN_BUDGET, Network
from asqp.model.train import Progress, learning_rate


class NetworkTrainer:
    """Each update's batch and dropout follow from the seed and the step, so training resumes exactly."""

    def __init__(self, network: Network, rows: Sequence[Row], settings: Settings, seed: int) -> None:
        self._network, self._rows, self._settings, self._seed = network, rows, settings, seed
        self.steps_per_epoch = math.ceil(len(rows) / settings.batch_size)
        self.step, self.steps = 0, (settings.steps or settings.epochs * self.steps_per_epoch) if rows else 0
        #: The most rows in one forward pass.
        self.micro_batch = settings.batch_size
        self._epoch, self._batches = -1, list[list[Row]]()
        network.count(rows)
        network.encoder.get_input_embeddings().requires_grad_(not settings.freeze_embeddings)
        self._weights = [weight for weight in network.parameters() if weight.requires_grad]
        groups = [  # as in BERT's own training, biases and norms do not decay
            {
                "params": [w for w in self._weights if (w.ndim > 1) == decays],
                "weight_decay": settings.weight_decay * decays,
            }
            for decays in (True, False)
        ]
        self.optimiser = torch.optim.AdamW(groups, fused=True)

    def update(self) -> tuple[float, int]:
        """Gives the loss, and the number of rows."""
        settings, (epoch, index) = self._settings, divmod(self.step, self.steps_per_epoch)
        if epoch != self._epoch:
            by_length = not settings.random_batches
            self._epoch, self._batches = (
                epoch,
                epoch_batches(self._rows, settings.batch_size, self._seed, epoch, by_length),
            )
        batch = self._batches[index]
        while (loss := fits(partial(self._gradients, batch), can_shrink=self.micro_batch > 1)) is None:
            self.micro_batch = math.ceil(self.micro_batch / 2)
        if not math.isfinite(loss):
            raise FloatingPointError(f"the loss is {loss} at step {self.step + 1}. Try a lower lr.")
        if settings.clip:
            torch.nn.utils.clip_grad_norm_(self._weights, settings.clip)
        for group in self.optimiser.param_groups:
            group["lr"] = learning_rate(settings, self.step, self.steps)
        self.optimiser.step()
        self.optimiser.zero_grad()
        self.step += 1
        return loss, len(batch)

    def _gradients(self, batch: list[Row]) -> float:
        self._network.train()
        self.optimiser.zero_grad()
        torch.manual_seed(int(digest([self._seed, self.step])[:15], 16))
        loss = 0.0
        for group in within_budget(batch, lambda row: (1, row.length), TOKEN_BUDGET):
            for first in range(0, len(group), self.micro_batch):
                share = self._network.losses(group[first : first + self.micro_batch]).sum() / len(batch)
                share.backward()
                loss += share.item()
        return loss


class JointTrainer:
    """A step is an update of the network that is furthest behind."""

    def __init__(self, trainers: Sequence[NetworkTrainer]) -> None:
        self._trainers = [trainer for trainer in trainers if trainer.steps]
        self.steps, self.progress = sum(trainer.steps for trainer in trainers), Progress()

    def train(self, until: int, after_step: Callable[[bool], None]) -> None:
        """`after_step` is told whether the last of the networks has just ended an epoch."""
        progress = self.progress
        while progress.step < until:
            started, trainer = time.perf_counter(), min(self._trainers, key=lambda each: (each.step + 1) / each.steps)
            loss, rows = trainer.update()
            progress.step, progress.examples = progress.step + 1, progress.examples + rows
            progress.seconds += time.perf_counter() - started
            progress.losses.append(loss)
            after_step(trainer is self._trainers[-1] and trainer.step % trainer.steps_per_epoch == 0)

    @property
    def parameters(self) -> int:
        """How many are trained."""
        groups = (group for trainer in self._trainers for group in trainer.optimiser.param_groups)
        return sum(weight.numel() for group in groups for weight in group["params"])

    @property
    def epoch_share(self) -> float:
        """The share of the training that is one epoch of the last network."""
        return self._trainers[-1].steps_per_epoch / self._trainers[-1].steps

    def state(self, is_last: bool = False) -> dict[str, Any]:
        """Without the weights, and without the optimisers once training is over."""
        goes_on = self.progress.step < self.steps and not is_last
        own = [
            (each.step, each.micro_batch, each.optimiser.state_dict() if goes_on else None) for each in self._trainers
        ]
        return {"progress": asdict(self.progress), "networks": own}

    def restore(self, state: dict[str, Any]) -> None:
        self.progress = Progress(**state["progress"])
        for trainer, own in zip(self._trainers, state["networks"], strict=True):
            trainer.step, trainer.micro_batch, optimiser = own
            if optimiser:
                trainer.optimiser.load_state_dict(optimiser)
