"""What a decoder-only model reads before its answer."""

import re
from collections.abc import Sequence
from typing import Any

from asqp.data.quads import tidy

_TASK = "List the opinions in the review, each with its aspect, opinion words, category and sentiment."
# Some templates write today's date, or open a stretch of reasoning.
_TEMPLATE_VALUES = {"date_string": "26 Jul 2024", "enable_thinking": False}


class Prompt:
    """One user turn in the tokenizer's chat template, or plain lines where it has none."""

    def __init__(self, tokenizer: Any, categories: Sequence[str] = ()) -> None:
        self._tokenizer = tokenizer
        self._instruction = _TASK + (f"\nCategories: {', '.join(categories)}" if categories else "")
        added = [token.content for token in tokenizer.added_tokens_decoder.values() if token.special]
        self._special = re.compile("|".join(map(re.escape, {*added, *tokenizer.all_special_tokens})))

    def tokens(self, sentence: str) -> list[int]:
        text = self.defused(f"{self._instruction}\nReview: {tidy(sentence)}")
        if not self._tokenizer.chat_template:
            return list(self._tokenizer(f"{text}\nOpinions:\n", verbose=False).input_ids)
        turn = [{"role": "user", "content": text}]
        text = self._tokenizer.apply_chat_template(turn, add_generation_prompt=True, tokenize=False, **_TEMPLATE_VALUES)
        return list(self._tokenizer(text, add_special_tokens=False, verbose=False).input_ids)

    def defused(self, text: str) -> str:
        """With a space inside each control token, so that a review's `</s>` is text and ends no turn."""
        return self._special.sub(lambda match: f"{match[0][0]} {match[0][1:]}", text)
