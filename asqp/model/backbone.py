"""A pretrained encoder-decoder, cut into the three steps that training, decoding and order scoring share."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, Protocol

import torch
from torch import Tensor
from transformers import DynamicCache, EncoderDecoderCache
from transformers.pytorch_utils import Conv1D

from asqp.data.quads import tidy
from asqp.model.codec import Codec
from asqp.targets.templates import Template

# Padded sentence tokens in a decoding batch, over all beams. Each batch ends in steps of few rows, which are dear.
_DECODING_BUDGETS = {"cpu": 4096, "cuda": 16384}


class Memory(NamedTuple):
    """Encoded sentences: states [rows, tokens, width] and mask [rows, tokens]."""

    states: Tensor
    mask: Tensor

    def rows(self, index: Tensor) -> "Memory":
        # The gradient of `index_select` is summed in a fixed order on a CPU; that of `states[index]` is not.
        return Memory(self.states.index_select(0, index), self.mask[index])


class Reading(NamedTuple):
    """The states that predict the tokens of some targets. Targets that begin alike may share their first states."""

    states: Tensor
    #: For each state, its sentence.
    sentences: Tensor
    #: For each token of the targets, in reading order, its state.
    places: Tensor


class Decoding(Protocol):
    """A batch that is being generated, one row per beam."""

    def step(self, tokens: Tensor | None) -> Tensor:
        """Each row's state after one more token, or at the start for `None`."""
        ...

    def keep(self, rows: Tensor, same_sentences: bool) -> None:
        """Go on with these rows. `same_sentences` says that each row's sentence stays as it was."""
        ...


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
        #: Why the model runs on this path and not on the engine that was asked for.
        self.fallback: str | None = None
        self._bf16 = has_bf16(device)

    @property
    def engine(self) -> str:
        """The one of `asqp.engines.ENGINES` that does the work."""
        return "plain"

    def engine_note(self) -> str | None:
        """What the user should know if that is not the engine they asked for."""
        return self.fallback

    def codec(self, template: Template, categories: Sequence[str], fast: bool) -> Codec:
        return Codec(self.tokenizer, template, categories, fast)

    def scoring_source(self, sentence: str) -> list[int]:
        """What the model reads when it scores a sentence's orders."""
        return list(self.tokenizer(tidy(sentence), verbose=False).input_ids)

    def scoring_prefix(self) -> list[int]:
        """The tokens with which the pretrained decoder begins every text: BART's `<s>`, and none for T5.

        Without them a frozen model reads its target out of step. A model that is trained learns to do without.
        """
        first = self.tokenizer(text_target="").input_ids[:1] if self.model.config.is_encoder_decoder else []
        return [token for token in first if token == self.tokenizer.bos_token_id and token != self.start]

    def room(self, source: Sequence[int]) -> int | None:
        """The most tokens that a target for this source may have, if there is a limit."""
        return self.positions

    def shared_tokens(self, sources: Sequence[list[int]]) -> int:
        """How many first tokens of these sources are computed once for all, and so add nothing to a batch's size."""
        return 0

    def decoding_load(self, rows: int, tokens: int) -> tuple[int, int]:
        """The rows and the tokens that a sentence with so many counts for in `decoding_budget`."""
        return rows, tokens

    def decoding_budget(self) -> int:
        return _DECODING_BUDGETS.get(self.device.type, _DECODING_BUDGETS["cpu"])

    def precision(self) -> AbstractContextManager[Any]:
        """bf16 on GPUs that have it. Never fp16, in which T5 overflows."""
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self._bf16)

    def check_length(self, tokens: int) -> None:
        if self.positions and tokens > self.positions:
            raise ValueError(
                f"a text has {tokens} tokens and the backbone takes {self.positions}. "
                "Split the longest sentences, or use a T5 backbone."
            )

    def pad(self, rows: list[list[int]]) -> tuple[Tensor, Tensor]:
        """Token ids padded to the longest row, and the mask of real tokens."""
        self.check_length(width := max(map(len, rows)))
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

    def cross_entropy(self, states: Tensor, tokens: Tensor) -> Tensor:
        """Over all tokens of the tokenizer, and summed."""
        return torch.nn.functional.cross_entropy(self.logits(states), tokens, reduction="sum")

    def teacher_forced(self, memory: Memory, targets: list[list[int]]) -> tuple[Tensor, Tensor, Tensor]:
        """For each real target token, in reading order: the state that predicts it, its id, and its row."""
        ids, mask = self.pad(targets)
        inputs = torch.cat([torch.full_like(ids[:, :1], self.start), ids[:, :-1]], dim=1)
        return self.decode(inputs, memory)[mask], ids[mask], mask.nonzero()[:, 0]

    def read(self, sources: list[list[int]], targets: Sequence[Sequence[list[int]]]) -> Reading:
        """Each source is encoded once for its targets."""
        owners = torch.tensor([n for n, its in enumerate(targets) for _ in its], device=self.device)
        states, _, rows = self.teacher_forced(self.encode(sources).rows(owners), [t for its in targets for t in its])
        return Reading(states, owners[rows], torch.arange(len(states), device=self.device))

    def read_samples(
        self, sources: list[list[int]], targets: Sequence[Sequence[list[int]]], sample: Callable[[Tensor], Tensor]
    ) -> Reading:
        """As `read`, with `sample` applied to what the output layer reads. The states are [any, samples, any]."""
        with self.model.get_output_embeddings().register_forward_pre_hook(lambda _, inputs: sample(inputs[0])):
            return self.read(sources, targets)

    def begin(self, sources: list[list[int]]) -> Decoding:
        return _Seq2SeqDecoding(self, sources)

    @staticmethod
    def new_cache() -> EncoderDecoderCache:
        return EncoderDecoderCache(DynamicCache(), DynamicCache())

    @torch.no_grad()
    def define_token(self, token: int, like: list[int]) -> None:
        """Point a token's embedding and output row midway between those of others, at the length of the first."""
        for weight in {self.model.get_input_embeddings().weight, self.model.get_output_embeddings().weight}:
            direction = torch.nn.functional.normalize(weight[like], dim=1).mean(0)
            weight[token] = direction * weight[like[0]].norm() / direction.norm()

    def add_lora(self, rank: int, alpha: float | None = None, dropout: float = 0.0) -> None:
        """Freeze the model and add adapters to its linear layers, all but the output layer."""
        from peft import LoraConfig, inject_adapter_in_model  # slow to import

        options: dict[str, Any] = {"lora_alpha": alpha or 2 * rank, "lora_dropout": dropout}
        options["fan_in_fan_out"] = any(isinstance(module, Conv1D) for module in self.model.modules())  # GPT-2
        inject_adapter_in_model(LoraConfig(r=rank, target_modules="all-linear", **options), self.model)
        for weight in self.model.parameters():
            if weight.requires_grad:  # on a model in bf16, small updates would be rounded away
                weight.data = weight.data.float()

    def checkpoint_gradients(self) -> None:
        """Keep few activations, and compute the others again in the backward pass."""
        self.model.activation_checkpointing_enable({"use_reentrant": False})

    def freeze_embeddings(self) -> None:
        self.model.get_input_embeddings().requires_grad_(False)
        self.model.get_output_embeddings().requires_grad_(False)


class T5Backbone(Backbone):
    """T5 and Flan-T5. The output layer is applied only to real tokens, and only for the words asked for."""

    #: Whether the decoder's last dropout is on in training.
    _drops_last = True

    def decode(self, ids: Tensor, memory: Memory, cache: EncoderDecoderCache | None = None) -> Tensor:
        decoder, normed = self.model.decoder, list[Tensor]()
        inputs = {"input_ids": ids, "encoder_hidden_states": memory.states, "encoder_attention_mask": memory.mask}
        if self._drops_last:
            return decoder(**inputs, cache=cache, use_cache=cache is not None).last_hidden_state
        with decoder.final_layer_norm.register_forward_hook(lambda _, __, output: normed.append(output)):
            decoder(**inputs, use_cache=False)
        return normed[0]

    def read_samples(
        self, sources: list[list[int]], targets: Sequence[Sequence[list[int]]], sample: Callable[[Tensor], Tensor]
    ) -> Reading:
        self._drops_last = False
        try:
            reading = self.read(sources, targets)
        finally:
            self._drops_last = True
        return reading._replace(states=sample(reading.states))

    def logits(self, states: Tensor, vocabulary: Tensor | None = None) -> Tensor:
        weight = self.model.lm_head.weight if vocabulary is None else self.model.lm_head.weight[vocabulary]
        return self._linear(self._scaled(states), weight).float()

    def _linear(self, states: Tensor, weight: Tensor) -> Tensor:
        return torch.nn.functional.linear(states, weight)

    def _scaled(self, states: Tensor) -> Tensor:
        return states * self.model.config.d_model**-0.5 if self.model.config.scale_decoder_outputs else states


class _Seq2SeqDecoding:
    def __init__(self, backbone: Backbone, sources: list[list[int]]) -> None:
        self._backbone, self._memory, self._cache = backbone, backbone.encode(sources), backbone.new_cache()

    def step(self, tokens: Tensor | None) -> Tensor:
        if tokens is None:
            tokens = torch.full((len(self._memory.mask),), self._backbone.start, device=self._backbone.device)
        return self._backbone.decode(tokens[:, None], self._memory, self._cache)[:, 0]

    def keep(self, rows: Any, same_sentences: bool) -> None:
        self._cache.self_attention_cache.reorder_cache(rows)
        if not same_sentences:  # a sentence's beams share its encoding, so swapping them changes nothing here
            self._cache.cross_attention_cache.reorder_cache(rows)
            self._memory = self._memory.rows(rows)


def has_bf16(device: torch.device) -> bool:
    return device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
