"""Reading a BERT-like encoder from the hub or a folder."""

from pathlib import Path
from typing import Any

import torch
from transformers import AutoConfig, AutoModel, AutoTokenizer

from asqp.model.locate import without_the_hub

_DROPOUTS = ("hidden_dropout_prob", "attention_probs_dropout_prob", "dropout", "attention_dropout")


class EncoderSource:
    """Gives each of a method's networks an encoder of its own."""

    def __init__(self, name: str, dropout: float | None = None, pretrained: bool = True) -> None:
        """Without `pretrained`, the weights are left for the caller to set."""
        self._name, self._pretrained = without_the_hub(name), pretrained
        self.config, self.tokenizer = AutoConfig.from_pretrained(self._name), AutoTokenizer.from_pretrained(self._name)
        if dropout is not None:
            self.config.update({setting: dropout for setting in _DROPOUTS if hasattr(self.config, setting)})

    @property
    def positions(self) -> int:
        """RoBERTa counts its positions from 2."""
        return int(min(self.tokenizer.model_max_length, getattr(self.config, "max_position_embeddings", 514) - 2))

    def encoder(self) -> Any:
        if not self._pretrained:
            return AutoModel.from_config(self.config, dtype=torch.float32)
        return AutoModel.from_pretrained(self._name, config=self.config, dtype=torch.float32, use_kernels=False)

    def save(self, folder: Path) -> None:
        """All but the weights."""
        self.config.save_pretrained(folder)
        self.tokenizer.save_pretrained(folder)
