"""Greedy replies of a local chat model to conversations that begin alike."""

import copy
from collections.abc import Sequence
from itertools import takewhile

import torch
from transformers import GenerationConfig

from asqp.errors import WrongResult
from asqp.model.backbone import has_bf16
from asqp.model.load import prepared_device, read_model
from asqp.model.memory import in_halves
from asqp.model.prompt import Prompt

Conversation = Sequence[dict[str, str]]
_BATCH = 16


class ChatModel:
    def __init__(self, name: str, device: str) -> None:
        self._device = prepared_device(device)
        model, self._tokenizer = read_model(name, None, has_bf16(self._device))
        self._model, self._prompt = model.to(self._device).eval(), Prompt(self._tokenizer)
        own = model.generation_config.eos_token_id
        self._ends = [
            end for end in (*(own if isinstance(own, list) else [own]), self._tokenizer.eos_token_id) if end is not None
        ]
        self._positions = getattr(model.config, "max_position_embeddings", None)

    @torch.inference_mode()
    def replies(self, conversations: Sequence[Conversation], limits: Sequence[int]) -> list[tuple[str, str]]:
        """Each reply with its finish reason, `stop` or `length`. What all conversations begin with is read once."""
        prompts = list(map(self._prompt.conversation, conversations))
        if self._positions and (longest := max(map(len, prompts))) >= self._positions:
            raise WrongResult(
                f"a prompt has {longest:,} tokens, and the model reads {self._positions:,}. Lower prompt.shots."
            )
        columns = zip(*(prompt[:-1] for prompt in prompts), strict=False)
        shared = [tokens[0] for tokens in takewhile(lambda tokens: len(set(tokens)) == 1, columns)]
        cache = self._model.base_model(self._tensor([shared]), use_cache=True).past_key_values if shared else None

        def work(batch: list[int]) -> list[tuple[str, str]]:
            width, own = max(len(prompts[n]) for n in batch), copy.deepcopy(cache)
            if own:
                own.batch_repeat_interleave(len(batch))
            # Padding goes between the shared part and the rest, so that the cache fits every row.
            gaps, cut = [width - len(prompts[n]) for n in batch], len(shared)
            ids = [shared + self._ends[:1] * gap + prompts[n][cut:] for n, gap in zip(batch, gaps, strict=True)]
            mask = [[1] * cut + [0] * gap + [1] * (width - cut - gap) for gap in gaps]
            most = min(max(limits[n] for n in batch), self._positions - width if self._positions else max(limits))
            config = GenerationConfig(
                max_new_tokens=most, do_sample=False, eos_token_id=self._ends, pad_token_id=self._ends[0]
            )
            written = self._model.generate(
                self._tensor(ids), attention_mask=self._tensor(mask), cache=own, generation_config=config
            )
            return [self._reply(row[: limits[n]]) for n, row in zip(batch, written[:, width:].tolist(), strict=True)]

        by_length, found = sorted(range(len(prompts)), key=lambda n: len(prompts[n])), dict[int, tuple[str, str]]()
        for batch in (by_length[first : first + _BATCH] for first in range(0, len(prompts), _BATCH)):
            found.update(zip(batch, in_halves(work, batch), strict=True))
        return [found[n] for n in range(len(prompts))]

    def _reply(self, tokens: list[int]) -> tuple[str, str]:
        end = next((n for n, token in enumerate(tokens) if token in self._ends), None)
        return self._tokenizer.decode(tokens[:end], skip_special_tokens=True), "length" if end is None else "stop"

    def _tensor(self, rows: list[list[int]]) -> torch.Tensor:
        return torch.tensor(rows, device=self._device)
