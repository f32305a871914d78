"""From a checkpoint of the trained weights to a Hugging Face folder."""

from pathlib import Path
from typing import Any, BinaryIO

import torch
from transformers import GenerationConfig

from asqp.config.settings import Settings
from asqp.errors import is_passing_trouble
from asqp.model.backbone import Backbone
from asqp.model.memory import is_out_of_memory
from asqp.model.train import trainable


def read_state(file: BinaryIO) -> dict[str, Any] | None:
    """What `Trainer.state` gave, or `None` if the file is damaged."""
    try:
        return dict(torch.load(file, map_location="cpu", weights_only=True))
    except Exception as error:  # a damaged archive can raise almost anything
        if is_out_of_memory(error) or is_passing_trouble(error):
            raise
        return None


@torch.no_grad()
def set_weights(backbone: Backbone, meanings: dict[int, list[int]], settings: Settings, state: dict[str, Any]) -> None:
    """Makes a freshly loaded backbone the trained one. `meanings` are those of its `Codec`."""
    for token, meaning in meanings.items():
        backbone.define_token(token, meaning)
    for name, weight in trainable(backbone, settings).items():
        weight.copy_(state["weights"][name])


def save_pretrained(backbone: Backbone, folder: Path, has_adapters: bool) -> None:
    if has_adapters:
        _merge_adapters(backbone.model)
    backbone.model.generation_config = _greedy(backbone.model.generation_config, backbone.end)
    backbone.model.save_pretrained(folder)
    backbone.tokenizer.save_pretrained(folder)


def _greedy(own: GenerationConfig, end: int) -> GenerationConfig:
    """A backbone's sampling, penalties and least length suit chat or summaries, and spoil quads."""
    tokens = {name: getattr(own, name) for name in ("bos_token_id", "pad_token_id", "decoder_start_token_id")}
    return GenerationConfig(do_sample=False, num_beams=1, max_new_tokens=512, eos_token_id=end, **tokens)


def _merge_adapters(model: Any) -> None:
    from peft.tuners.lora import LoraLayer

    for name, module in list(model.named_modules()):
        if isinstance(module, LoraLayer):
            module.merge()
            model.set_submodule(name, module.get_base_layer())
    del model.peft_config
