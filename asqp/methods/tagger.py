"""What the methods share that tag a sentence with BERT-like encoders. They import torch where it is used."""

import json
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from asqp.config.settings import Settings
from asqp.data.quads import POLARITIES, Answer, Example, Quad
from asqp.methods.method import DetailedMethod
from asqp.model.batching import step_at
from asqp.model.tagging.inputs import Inputs, Row
from asqp.targets.tags import Pair, Sentence, nearest_pairs, spans_of

if TYPE_CHECKING:
    from asqp.model.tagging.encoder import EncoderSource
    from asqp.model.tagging.network import Network
    from asqp.model.tagging.train import JointTrainer

#: Takes the name of a network and its rows, and gives what it predicts for each.
Ask = Callable[[str, Sequence[Row]], list[Any]]
#: Sentences at a time. TASO makes hundreds of rows of each.
_PREDICTED_TOGETHER = 256


class Tagger(DetailedMethod):
    uses = (
        *("backbone", "max_tokens", "freeze_embeddings", "epochs", "steps", "batch_size", "random_batches"),
        *("lr", "schedule", "warmup", "weight_decay", "clip", "dropout"),
    )
    defaults = {  # noqa: RUF012
        "backbone": "google-bert/bert-base-uncased",
        "max_tokens": 128,
        "epochs": 30,
        "warmup": 0.1,
        "weight_decay": 0.01,
    }
    tags_tokens = True
    #: Whether any training quad has no opinion term.
    has_implicit_opinions = True
    inputs: Inputs
    _trainer: "JointTrainer | None" = None

    @abstractmethod
    def networks(self, encoder: Callable[[], Any]) -> dict[str, "Network"]:
        """By name. Each call of `encoder` gives a new one."""

    @abstractmethod
    def rows(self, sentence: Sentence, quads: Sequence[Quad]) -> Iterable[tuple[str, Row]]:
        """The sentence's training rows, each with the name of its network."""

    @abstractmethod
    def quads(self, sentences: Sequence[Sentence], ask: Ask) -> list[list[Quad]]: ...

    @abstractmethod
    def label_row(self, sentence: Sentence, quad: Quad) -> tuple[str, Row]:
        """The network that decides on a quad's category and polarity, and the row that asks it about these."""

    def own_settings(self, rows: dict[str, list[Row]]) -> dict[str, dict[str, Any]]:
        """By network, the settings in which its training differs from the cell's."""
        return {}

    @cached_property
    def labels(self) -> list[tuple[str, str]]:
        """Every category with every polarity."""
        return [(category, polarity) for category in self.categories for polarity in POLARITIES]

    def row_with_label(self, sentence: Sentence, label: tuple[str, str], target: Any = None) -> Row:
        """The label is the second segment, as in `food quality positive`."""
        return Row(sentence.ids, self.inputs.frame(_in_words(label)), target)

    def tagged_quads(
        self, sentence: Sentence, label: tuple[str, str], tags: Sequence[int], scheme: Sequence[str]
    ) -> Iterator[Quad]:
        """Those of a label that holds. A term that is not tagged is implicit."""
        for pair in nearest_pairs(*spans_of(tags, scheme)):
            if pair[1] or self.has_implicit_opinions:
                yield sentence.quad(pair, *label)

    def read_with(self, source: "EncoderSource") -> None:
        limit = min(source.positions, self.settings.max_tokens or source.positions)
        self._source, self.inputs = source, Inputs(source.tokenizer, limit, list(map(_in_words, self.labels)))

    def start_training(self, examples: Sequence[Example]) -> int:
        from asqp.model.tagging.encoder import EncoderSource
        from asqp.model.tagging.train import JointTrainer, NetworkTrainer

        self._build(EncoderSource(self.settings.backbone, self.settings.dropout))
        self.has_implicit_opinions = any(quad.opinion is None for example in examples for quad in example.quads)
        sentences, rows = [self.inputs.sentence(example.text) for example in examples], defaultdict(list)
        for sentence, example in zip(sentences, examples, strict=True):
            for name, row in self.rows(sentence, example.quads):
                rows[name].append(row)
        self._cut_off, own = sum(sentence.cut_off for sentence in sentences), self.own_settings(rows)
        self._trainer = JointTrainer(
            [
                NetworkTrainer(network, rows[name], self.settings.model_copy(update=own.get(name)), self.seed)
                for name, network in self._networks.items()
            ]
        )
        return self._trainer.steps

    def train(self, examples: Sequence[Example], until: float) -> None:
        trainer, supervisor = self._trainer, self._supervisor
        assert trainer and supervisor
        trainer.train(
            step_at(until, trainer.steps),
            lambda ends_epoch: supervisor.reached(trainer.progress.step / trainer.steps, ends_epoch),
        )

    def predict_in_detail(self, texts: Sequence[str]) -> list[Answer]:
        answers = []
        for first in range(0, len(texts), _PREDICTED_TOGETHER):
            sentences = list(map(self.inputs.sentence, texts[first : first + _PREDICTED_TOGETHER]))
            found = self.quads(sentences, lambda name, rows: self._networks[name].predict_all(rows))
            answers += [Answer([*dict.fromkeys(its)], each.cut_off) for each, its in zip(sentences, found, strict=True)]
        return answers

    def confidence(self, texts: Sequence[str], quads: Sequence[Quad]) -> list[float]:
        """The probability of the quad's category and polarity."""
        names, rows = zip(*map(self.label_row, map(self.inputs.sentence, texts), quads), strict=True)
        return (network := self._networks[names[0]]).predict_all(rows, network.label_probabilities)

    def epoch_share(self) -> float:
        assert self._trainer
        return self._trainer.epoch_share

    def save(self, folder: Path) -> None:
        import torch
        from safetensors.torch import save_model

        assert self._trainer
        self._source.save(folder)
        for name, network in self._networks.items():
            save_model(network, str(folder / f"{name}.safetensors"))
        (folder / "method.json").write_text(json.dumps({"has_implicit_opinions": self.has_implicit_opinions}))
        torch.save(self._trainer.state(self.saves_weights_only), folder / "training.pt")

    def load(self, folder: Path) -> None:
        import torch
        from safetensors.torch import load_model

        from asqp.model.tagging.encoder import EncoderSource

        if self._trainer:
            self._trainer.restore(torch.load(folder / "training.pt", map_location="cpu", weights_only=True))
        else:
            self._build(EncoderSource(str(folder.resolve()), pretrained=False))
        for name, network in self._networks.items():
            load_model(network, folder / f"{name}.safetensors")
        self.has_implicit_opinions = json.loads((folder / "method.json").read_text())["has_implicit_opinions"]

    @classmethod
    def visible_settings(cls, settings: Settings) -> Settings:
        return settings

    def training_figures(self) -> dict[str, Any]:
        assert self._trainer
        own = {"train_cut_off": self._cut_off, "engine": "plain", "trained_parameters": self._trainer.parameters}
        return self._trainer.progress.figures() | own

    def losses_so_far(self) -> Sequence[float]:
        assert self._trainer
        return self._trainer.progress.losses

    def _build(self, source: "EncoderSource") -> None:
        import torch

        from asqp.model.load import prepared_device

        self.read_with(source)
        torch.manual_seed(self.seed)
        device = prepared_device(self.device)
        self._networks = {name: network.to(device) for name, network in self.networks(source.encoder).items()}


def pairs_by_label(sentence: Sentence, quads: Sequence[Quad]) -> dict[tuple[str, str], list[Pair]]:
    """A quad with a term that is not in the sentence gives its label, and no pair."""
    found: dict[tuple[str, str], list[Pair]] = {}
    for quad in quads:
        found.setdefault((quad.category, quad.polarity), []).extend(filter(None, [sentence.pair(quad)]))
    return found


def _in_words(label: tuple[str, str]) -> str:
    return " ".join(label).replace("#", " ").replace("_", " ").lower()
