"""A decoder-only model behind the backbone's interface. Its "memory" of a sentence is the prompt itself."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from transformers import DynamicCache

from asqp.model.backbone import Backbone, Decoding, Memory, Reading
from asqp.model.codec import Codec, PromptedCodec
from asqp.model.prompt import Prompt
from asqp.targets.templates import Template

# Their logits are the output layer and nothing more, so it can be applied to the answer's tokens alone.
_BARE_OUTPUT_LAYER = ("gpt2", "llama", "mistral", "qwen2", "qwen3")


class CausalBackbone(Backbone):
    def __init__(self, model: Any, tokenizer: Any, device: torch.device) -> None:
        if tokenizer.eos_token_id is None:
            raise ValueError("the tokenizer has no end-of-sequence token, so an answer cannot end. Give it one.")
        super().__init__(model, tokenizer, device)
        self._bare = model.config.model_type in _BARE_OUTPUT_LAYER
        self._scoring_prompt = Prompt(tokenizer)

    def codec(self, template: Template, categories: Sequence[str], fast: bool) -> Codec:
        return PromptedCodec(self.tokenizer, template, categories, fast)

    def scoring_source(self, sentence: str) -> list[int]:
        """The prompt without categories: an order's score belongs to the sentence, whatever dataset it is in."""
        return self._scoring_prompt.tokens(sentence)

    def room(self, source: Sequence[int]) -> int | None:
        return self.positions and self.positions - len(source)

    def encode(self, sources: list[list[int]]) -> Memory:
        """The prompts' ids, padded on the left so that each ends where its answer begins."""
        ids, mask = self.pad([source[::-1] for source in sources])
        return Memory(ids.flip(1), mask.flip(1))

    def teacher_forced(self, memory: Memory, targets: list[list[int]]) -> tuple[Tensor, Tensor, Tensor]:
        """Answer tokens are picked by position and not by id, so the stop token is learnt though it also pads."""
        prompts = [ids[mask].tolist() for ids, mask in zip(memory.states, memory.mask, strict=True)]
        ids, real = self.pad([prompt + target for prompt, target in zip(prompts, targets, strict=True)])
        answer = (real & (torch.arange(ids.shape[1], device=self.device) >= memory.mask.sum(1, keepdim=True)))[:, 1:]
        # Padding is on the right, where causal attention hides it without a mask.
        states = self.states(input_ids=ids[:, :-1], use_cache=False)
        return states[answer], ids[:, 1:][answer], answer.nonzero()[:, 0]

    def read_samples(
        self, sources: list[list[int]], targets: Sequence[Sequence[list[int]]], sample: Callable[[Tensor], Tensor]
    ) -> Reading:
        reading = super().read_samples(sources, targets, sample)  # which has no effect without the output layer
        return reading._replace(states=sample(reading.states)) if self._bare else reading

    def states(self, **inputs: Any) -> Tensor:
        return self.model.base_model(**inputs).last_hidden_state if self._bare else self.model(**inputs).logits

    def logits(self, states: Tensor, vocabulary: Tensor | None = None) -> Tensor:
        if not self._bare:
            return super().logits(states, vocabulary)
        weight = self.model.get_output_embeddings().weight
        return torch.nn.functional.linear(states, weight if vocabulary is None else weight[vocabulary]).float()

    def begin(self, sources: list[list[int]]) -> Decoding:
        return _CausalDecoding(self, sources)


class _CausalDecoding:
    def __init__(self, backbone: CausalBackbone, sources: list[list[int]]) -> None:
        self._backbone = backbone
        self._prompts, self._mask = backbone.encode(sources)
        self._cache = DynamicCache(config=backbone.model.config)

    def step(self, tokens: Tensor | None) -> Tensor:
        ids = self._prompts if tokens is None else tokens[:, None]
        if tokens is not None:
            self._mask = torch.cat([self._mask, torch.ones_like(self._mask[:, :1])], dim=1)
        # Counted over real tokens, so that a row's padding does not shift it.
        positions = (self._mask.cumsum(1) - 1).clamp(min=0)[:, -ids.shape[1] :]
        inputs = {"input_ids": ids, "attention_mask": self._mask, "position_ids": positions}
        return self._backbone.states(**inputs, cache=self._cache, use_cache=True)[:, -1]

    def keep(self, rows: Any, same_sentences: bool) -> None:
        self._cache.reorder_cache(rows)
        self._mask = self._mask[rows]
