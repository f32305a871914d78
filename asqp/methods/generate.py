"""The method of both papers: a pretrained model learns to write a sentence's quads as text.

A plan reads this class without torch, so `asqp.model` is imported where it is used.
"""

from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, TypeVar

from asqp.config.settings import METHOD_SETTINGS, Settings
from asqp.data.quads import Answer, Example, Quad
from asqp.methods.method import DetailedMethod
from asqp.metrics.f1 import Counts
from asqp.model.batching import Item, step_at
from asqp.registry import LOSSES, register
from asqp.targets.orders import by_frequency
from asqp.targets.templates import Template, template_for

if TYPE_CHECKING:
    from asqp.model.backbone import Backbone
    from asqp.model.cache import ModelCache
    from asqp.model.losses.loss import Loss
    from asqp.model.train import Trainer

T = TypeVar("T")


@cache
def model_cache() -> "ModelCache":
    """One for each process."""
    from asqp.model.cache import ModelCache

    return ModelCache()


@register("generate")
class Generate(DetailedMethod):
    uses = METHOD_SETTINGS
    generates_text = True
    #: What a subclass needs for predicting beside its weights, as JSON. Checkpoints keep it.
    remembered: dict[str, Any] = {}  # noqa: RUF012 (it is replaced, and never changed)
    _trainer: "Trainer | None" = None
    #: Whether the prediction that is under way gives each quad a confidence, which takes a pass of its own.
    _wants_confidence = False

    def template(self) -> Template:
        return template_for(self.settings.template, self.orders[0][0])

    def items(self, examples: Sequence[Example]) -> list[Item] | None:
        """What it is trained on, if that is not each sentence with its quads in each of its orders."""
        return None

    def new_trainer(self, examples: Sequence[Example], loss: "Loss") -> "Trainer":
        from asqp.model.train import Trainer

        own = self._backbone, self._codec, self.settings, self.seed
        return Trainer(*own, examples, self.orders, loss, self.items(examples))

    def start_training(self, examples: Sequence[Example]) -> int:
        assert self._supervisor
        settings, engine = self.settings, self._supervisor.engine
        loss = LOSSES[settings.loss].create(options=settings.options("loss"))
        frozen, able = bool(settings.lora), engine if loss.is_static else "plain"
        backbone = model_cache().backbone(settings.backbone, settings.dropout, self.device, frozen, able)
        if able != engine != "auto":
            backbone.fallback = f"The engine {engine} has its losses built in, so {settings.loss} runs on plain."
        self._use(backbone)
        self._trainer = self.new_trainer(examples, loss)
        return self.updates_before_rungs + self._trainer.steps

    def train(self, examples: Sequence[Example], until: float) -> None:
        assert self._trainer
        self._train(self._trainer, step_at(until, self._trainer.steps), before=self.updates_before_rungs)

    def _train(self, trainer: "Trainer", until: int, before: int) -> None:
        """`before` are the updates of the whole training that come before this trainer's."""
        supervisor = self._supervisor
        assert supervisor and self._trainer
        micro_batch, updates = trainer.progress.micro_batch, self.updates_before_rungs + self._trainer.steps

        def after_step(step: int) -> None:
            nonlocal micro_batch
            if micro_batch != trainer.progress.micro_batch:
                micro_batch = trainer.progress.micro_batch
                supervisor.note(
                    f"out of memory at step {step}. It goes on with the same batch, {micro_batch} at a time."
                )
            supervisor.reached((before + step) / updates, ends_epoch=step % trainer.steps_per_epoch == 0)

        # On a CPU a checkpoint is written from the training's own tensors, so their next update waits for it.
        before_change = supervisor.wait_for_checkpoint if self.device == "cpu" else lambda: None
        trainer.train(until, after_step, before_change)

    def save(self, folder: Path) -> None:
        """A Hugging Face folder. Adapters are merged into the weights, so training cannot go on afterwards."""
        from asqp.model.pretrained import save_pretrained

        save_pretrained(self._backbone, folder, has_adapters=bool(self.settings.lora))

    def load(self, folder: Path) -> None:
        from asqp.model.load import load

        self._use(load(str(folder.resolve()), device=self.device, frozen=bool(self.settings.lora)))

    @classmethod
    def visible_settings(cls, settings: Settings) -> Settings:
        return settings

    @classmethod
    def run_within_memory(cls, work: Callable[[str], T], engine: str, note: Callable[[str], None]) -> T:
        """The static engine holds a copy of the weights, so under `auto` a run that it cannot fit runs on plain."""
        from asqp.model.memory import is_out_of_memory

        try:
            return work(engine)
        except (RuntimeError, MemoryError) as error:
            if not is_out_of_memory(error):
                raise
            if not (engine == "auto" and model_cache().is_static):
                raise MemoryError(
                    f"the run does not fit, even one sentence at a time ({str(error).partition('. ')[0]}). "
                    "Give it more resources, or use lora or gradient_checkpointing."
                ) from error
        model_cache().clear()  # only now, since the exception holds the model
        note("The GPU has too little memory for this backbone on the static engine, so it runs on plain.")
        return cls.run_within_memory(work, "plain", note)

    def epoch_share(self) -> float:
        assert self._trainer
        return self._trainer.steps_per_epoch / self._trainer.steps

    def take_checkpoint(self, record: dict[str, Any]) -> Callable[[BinaryIO], None]:
        """Only the trained weights are kept. The trainer has its own record."""
        import torch
        from torch.utils._pytree import tree_map_only

        # The thread that writes must not touch the GPU, where a graph may be being captured.
        state = self.state() | ({"optimiser": None} if self.saves_weights_only else {})
        state = tree_map_only(torch.Tensor, torch.Tensor.cpu, state)
        return partial(torch.save, state | {"template": self._of_template(), "remembered": self.remembered})

    def state(self) -> dict[str, Any]:
        assert self._trainer
        return self._trainer.state()

    def restore_checkpoint(self, file: BinaryIO) -> dict[str, Any] | None:
        """Without a training, as for an export, the weights go into a fresh backbone, which can then be saved."""
        from asqp.model.load import load
        from asqp.model.pretrained import read_state

        if (state := read_state(file)) is None:
            return None
        if not self._trainer:
            self._backbone = load(self.settings.backbone, device=self.device, engine="plain")
            if not state.get("template"):  # an earlier release wrote it, so the template is a built-in one
                self._use(self._backbone)
                state["template"] = self._of_template()
        self.restore(state)
        return {} if self._trainer else dict(state["template"])

    def restore(self, state: dict[str, Any]) -> None:
        from asqp.model.pretrained import set_weights

        self.remembered = state.get("remembered", {})
        if self._trainer:
            self._trainer.restore(state)
        else:
            set_weights(self._backbone, state["template"]["meanings"], self.settings, state)

    def predict_in_detail(self, texts: Sequence[str]) -> list[Answer]:
        from asqp.model.predict import DecodingOptions, predict

        s = self.settings
        options = DecodingOptions(list(by_frequency(self.orders)), s.beams, s.constrained, s.voters, s.vote_share)
        return predict(self._backbone, self._codec, texts, options, with_confidence=self._wants_confidence)

    def predict_with_confidence(self, texts: Sequence[str]) -> list[Answer]:
        self._wants_confidence = True
        try:
            return self.predict_in_detail(texts)
        finally:
            self._wants_confidence = False

    def count_as_published(self, example: Example, answer: Answer) -> Counts:
        from asqp.model.evaluate import counted

        return counted(self._codec, example, answer, self.orders[0][0]).published

    def training_figures(self) -> dict[str, Any]:
        assert self._trainer
        own = {"train_cut_off": self._trainer.cut_off, "engine": self._backbone.engine}
        return self._trainer.progress.figures() | own | {"trained_parameters": self._trainer.parameters}

    def losses_so_far(self) -> Sequence[float]:
        assert self._trainer
        return self._trainer.progress.losses

    def engine_note(self) -> str | None:
        return self._backbone.engine_note()

    def _of_template(self) -> dict[str, Any]:
        """What an export needs of the template. A checkpoint has it, so that an export runs no plugin."""
        first, last = self.categories[0], self.categories[-1]
        quads = [Quad("sushi", first, "great", "positive"), Quad(None, last, None, "negative")]
        target = self._codec.target(quads, next(iter(by_frequency(self.orders))))
        return {"meanings": self._codec.meanings, "example": self._backbone.tokenizer.decode(target)}

    def _use(self, backbone: "Backbone") -> None:
        self._backbone = backbone
        self._codec = backbone.codec(self.template(), self.categories, self.settings.recipe == "fast")
