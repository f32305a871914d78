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
        return self._rendered([{"role": "user", "content": text}], f"{text}\nOpinions:\n")

    def conversation(self, messages: Sequence[dict[str, str]]) -> list[int]:
        """The first message is an instruction. It joins the user's first turn, since some templates refuse it."""
        system, *turns = ({"role": each["role"], "content": self.defused(each["content"])} for each in messages)
        turns[0]["content"] = f"{system['content']}\n\n{turns[0]['content']}"
        return self._rendered(turns, "".join(f"{turn['content']}\n" for turn in turns))

    def _rendered(self, turns: list[dict[str, str]], plain: str) -> list[int]:
        if not self._tokenizer.chat_template:
            return list(self._tokenizer(plain, verbose=False).input_ids)
        text = self._tokenizer.apply_chat_template(
            turns, add_generation_prompt=True, tokenize=False, **_TEMPLATE_VALUES
        )
        return list(self._tokenizer(text, add_special_tokens=False, verbose=False).input_ids)

    def defused(self, text: str) -> str:
        """With a space inside each control token, so that a review's `</s>` is text and ends no turn."""
        return self._special.sub(lambda match: f"{match[0][0]} {match[0][1:]}", text)
