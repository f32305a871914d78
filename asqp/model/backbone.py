"""A pretrained encoder-decoder, cut into the three steps that training, decoding and order scoring share."""

from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import torch
from huggingface_hub import try_to_load_from_cache
from torch import Tensor
from transformers import AutoConfig, AutoModelForSeq2SeqLM, AutoTokenizer, DynamicCache, EncoderDecoderCache


class Memory(NamedTuple):
    """Encoded sentences: states [rows, tokens, width] and mask [rows, tokens]."""

    states: Tensor
    mask: Tensor

    def rows(self, index: Tensor) -> "Memory":
        # The gradient of `index_select` is summed in a fixed order on a CPU; that of `states[index]` is not.
        return Memory(self.states.index_select(0, index), self.mask[index])


class Backbone:
    """The plain transformers path, which serves any encoder-decoder."""

    def __init__(self, model: Any, tokenizer: Any, device: torch.device) -> None:
        self.model = model.to(device)
        self.tokenizer = tokenizer
        self.device = device
        self.start: int = model.generation_config.decoder_start_token_id
        self.end: int = tokenizer.eos_token_id
        #: The most tokens that a sentence or target may have, if positions are absolute.
        self.positions: int | None = getattr(model.config, "max_position_embeddings", None)
        self._bf16 = device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)

    def precision(self) -> AbstractContextManager[Any]:
        """bf16 on GPUs that have it. Never fp16, in which T5 overflows."""
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self._bf16)

    def pad(self, rows: list[list[int]]) -> tuple[Tensor, Tensor]:
        """Token ids padded to the longest row, and the mask of real tokens."""
        width = max(map(len, rows))
        if self.positions and width > self.positions:
            raise ValueError(
                f"a text has {width} tokens and the backbone takes {self.positions}. "
                "Split the longest sentences, or use a T5 backbone."
            )
        ids = torch.tensor([row + [self.end] * (width - len(row)) for row in rows])
        mask = torch.arange(width) < torch.tensor([len(row) for row in rows])[:, None]
        return ids.to(self.device), mask.to(self.device)

    def encode(self, sources: list[list[int]]) -> Memory:
        ids, mask = self.pad(sources)
        return Memory(self.model.get_encoder()(input_ids=ids, attention_mask=mask).last_hidden_state, mask)

    def decode(self, ids: Tensor, memory: Memory, cache: EncoderDecoderCache | None = None) -> Tensor:
        """A state [rows, tokens, any] after each decoder input, for `logits`."""
        return self.model(
            encoder_outputs=(memory.states,),
            attention_mask=memory.mask,
            decoder_input_ids=ids,
            cache=cache,
            use_cache=cache is not None,
        ).logits

    def logits(self, states: Tensor, vocabulary: Tensor | None = None) -> Tensor:
        """Scores in fp32 for the token ids of `vocabulary`, or for all tokens."""
        return (states if vocabulary is None else states[..., vocabulary]).float()

    def teacher_forced(self, memory: Memory, targets: list[list[int]]) -> tuple[Tensor, Tensor, Tensor]:
        """For each real target token, in reading order: the state that predicts it, its id, and its row."""
        ids, mask = self.pad(targets)
        inputs = torch.cat([torch.full_like(ids[:, :1], self.start), ids[:, :-1]], dim=1)
        return self.decode(inputs, memory)[mask], ids[mask], mask.nonzero()[:, 0]

    @staticmethod
    def new_cache() -> EncoderDecoderCache:
        return EncoderDecoderCache(DynamicCache(), DynamicCache())

    @torch.no_grad()
    def define_token(self, token: int, like: list[int]) -> None:
        """Point a token's embedding and output row midway between those of others, at the length of the first."""
        for weight in {self.model.get_input_embeddings().weight, self.model.get_output_embeddings().weight}:
            direction = torch.nn.functional.normalize(weight[like], dim=1).mean(0)
            weight[token] = direction * weight[like[0]].norm() / direction.norm()

    def add_lora(self, rank: int) -> None:
        """Freeze the model and add adapters to its linear layers, all but the output layer."""
        from peft import LoraConfig, inject_adapter_in_model  # slow to import

        config = LoraConfig(r=rank, lora_alpha=2 * rank, target_modules="all-linear")
        inject_adapter_in_model(config, self.model)

    def freeze_embeddings(self) -> None:
        self.model.get_input_embeddings().requires_grad_(False)
        self.model.get_output_embeddings().requires_grad_(False)


class T5Backbone(Backbone):
    """T5 and Flan-T5. The output layer is applied only to real tokens, and only for the words asked for."""

    def decode(self, ids: Tensor, memory: Memory, cache: EncoderDecoderCache | None = None) -> Tensor:
        return self.model.decoder(
            input_ids=ids,
            encoder_hidden_states=memory.states,
            encoder_attention_mask=memory.mask,
            cache=cache,
            use_cache=cache is not None,
        ).last_hidden_state

    def logits(self, states: Tensor, vocabulary: Tensor | None = None) -> Tensor:
        if self.model.config.scale_decoder_outputs:
            states = states * self.model.config.d_model**-0.5
        weight = self.model.lm_head.weight
        return torch.nn.functional.linear(states, weight if vocabulary is None else weight[vocabulary]).float()


def load_backbone(name: str, dropout: float | None = None, device: str | None = None) -> Backbone:
    """A hub model or a folder, in fp32 and on the GPU if this process has one."""
    place = torch.device(device or ("cuda" if torch.cuda.is_available() else "cpu"))
    if place.type == "cuda":
        torch.set_float32_matmul_precision("high")  # TF32
    model, tokenizer = _load_cached(name, dropout) or _load(name, dropout)
    return (T5Backbone if model.config.model_type == "t5" else Backbone)(model, tokenizer, place)


def _load_cached(name: str, dropout: float | None) -> tuple[Any, Any] | None:
    """By its name, transformers asks the hub about a cached model even with `local_files_only`."""
    with suppress(Exception):  # not a hub name, or only partly downloaded: loading by name sees to both
        if isinstance(config := try_to_load_from_cache(name, "config.json"), str):
            return _load(str(Path(config).parent), dropout)
    return None


def _load(name: str, dropout: float | None) -> tuple[Any, Any]:
    config = AutoConfig.from_pretrained(name)
    if dropout is not None:
        setattr(config, "dropout_rate" if hasattr(config, "dropout_rate") else "dropout", dropout)
    model = AutoModelForSeq2SeqLM.from_pretrained(name, config=config, dtype=torch.float32)
    tokenizer = AutoTokenizer.from_pretrained(name)
    # Without its files, transformers builds a tokenizer of special tokens alone, and says nothing.
    if len(tokenizer) <= len(tokenizer.all_special_ids) + 2:
        raise OSError(f"{name} has no tokenizer files. Save the tokenizer beside the model.")
    return model, tokenizer
