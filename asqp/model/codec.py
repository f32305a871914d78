"""Between examples and token ids, for one tokenizer, template and recipe."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import groupby
from typing import Any

from asqp.data.quads import POLARITIES, Quad, tidy
from asqp.model.prompt import Prompt
from asqp.targets.align import Aligner, squeezed
from asqp.targets.orders import ORDERS
from asqp.targets.templates import Template

# What a one-token marker starts as. It takes two words: a copy of one would tie with that word in the softmax.
_MEANINGS = {"[AT]": "aspect target", "[AC]": "category topic", "[OT]": "opinion comment", "[SP]": "sentiment rating"}
_MEANINGS |= dict(zip(("[A]", "[C]", "[O]", "[S]"), _MEANINGS.values(), strict=True))


class Codec:
    def __init__(self, tokenizer: Any, template: Template, categories: Sequence[str], fast: bool) -> None:
        self.template = template
        self.categories = list(categories)
        self.fast = fast
        self._tokenizer = tokenizer
        self.word_tokens = lru_cache(maxsize=100_000)(self._tokens)

        # Byte-level tokenizers have other tokens for a word after a space.
        self._spaced = ("{}",) if self._tokens("a") == self._tokens(" a") else ("{}", " {}")

        # T5's sentinels serve as one-token markers, so that no embedding has to be added.
        spare = [tokenizer.convert_tokens_to_ids(f"<extra_id_{n}>") for n in range(len(template.markers))]
        usable = fast and not {None, tokenizer.unk_token_id}.intersection(spare)
        self._marker_ids = dict(zip(template.markers, spare, strict=True)) if usable else {}
        self._markers = {token: marker for marker, token in self._marker_ids.items()}
        #: For `Backbone.define_token`: the tokens whose meaning each marker's token takes.
        self.meanings = {token: self._tokens(_MEANINGS[m]) for token, m in self._markers.items() if m in _MEANINGS}

        self._categories = {squeezed(self._round_trip(category)): category for category in categories}
        bare = [Quad(None, category, None, polarity) for category in categories for polarity in POLARITIES]
        labels = [self.target([quad, quad], order) for quad in bare for order in ORDERS[::6]]  # each element first
        self._label_tokens = {token for label in labels for token in label}
        self._quad_tokens = max(map(len, labels)) // 2 + 1

    def source(self, sentence: str) -> list[int]:
        return list(self._tokenizer(tidy(sentence), verbose=False).input_ids)

    def target(self, quads: Sequence[Quad], order: str) -> list[int]:
        return self.encode(self.template.write(quads, order))

    def encode(self, text: str) -> list[int]:
        """The tokens of a target text, with end-of-sequence."""
        pieces = re.split(f"({'|'.join(map(re.escape, self._marker_ids))})", text) if self._marker_ids else [text]
        ids: list[int] = []
        for piece in filter(None, map(str.strip, pieces)):
            ids += [self._marker_ids[piece]] if piece in self._marker_ids else self._tokens(piece)
        return [*ids, self._tokenizer.eos_token_id]

    def piece(self, text: str) -> list[int]:
        """The tokens of a marker, or of whole words of a target with the space before them."""
        return [self._marker_ids[text.strip()]] if text.strip() in self._marker_ids else self.word_tokens(text)

    def spaces_after(self, word: str) -> bool:
        """Whether `encode` keeps the space after this word of a target."""
        return word not in self._marker_ids

    def text(self, ids: Sequence[int]) -> str:
        """The inverse of `encode`, as far as the tokenizer allows. `<unk>` stays, for the aligner."""
        silent = (self._tokenizer.eos_token_id, self._tokenizer.pad_token_id, self._tokenizer.bos_token_id)
        pieces: list[str] = []
        for is_marker, run in groupby((i for i in ids if i not in silent), key=self._markers.__contains__):
            tokens = list(run)
            pieces += [self._markers[token] for token in tokens] if is_marker else [self._decoded(tokens)]
        return tidy(" ".join(pieces))

    def quads(self, sentence: str, ids: Sequence[int]) -> list[Quad | None]:
        """Generated tokens as quads whose terms are spelt as in the sentence."""
        aligner = Aligner(sentence, self._round_trip, self._categories)
        return [quad and aligner.restore(quad) for quad in self.template.read(self.text(ids), aligner.plausibility)]

    def vocabulary(self, sentence: str) -> set[int] | None:
        """The tokens that a target for this sentence can hold under `fast`. `None` means all."""
        if not self.fast:
            return None
        # A term may begin after punctuation, where the sentence's own tokens have no word start.
        words = {*sentence.split(), *re.findall(r"\w+|[^\w\s]", sentence)}
        shapes = [shape.format(word) for word in words for shape in (*self._spaced, *self.template.word_shapes)]
        return self._label_tokens.union(self._sentence_tokens(sentence), *map(self.word_tokens, shapes))

    def length_limit(self, source: Sequence[int]) -> int:
        """Where decoding gives up: room for three quads, and one more for every five tokens of the sentence."""
        return (3 + len(source) // 5) * self._quad_tokens + 2 * len(source)

    def _sentence_tokens(self, sentence: str) -> list[int]:
        return self.source(sentence)

    def _tokens(self, text: str) -> list[int]:
        return list(self._tokenizer(text, add_special_tokens=False, verbose=False).input_ids)

    def _decoded(self, ids: list[int]) -> str:
        return str(self._tokenizer.decode(ids, clean_up_tokenization_spaces=False))

    def _round_trip(self, text: str) -> str:
        return self._decoded(self.word_tokens(text))


class PromptedCodec(Codec):
    """For a decoder-only model: a source is the whole prompt, and a target is the answer to it."""

    def __init__(self, tokenizer: Any, template: Template, categories: Sequence[str], fast: bool) -> None:
        self._prompt = Prompt(tokenizer, categories)
        self._instruction = len(self._prompt.tokens(""))
        super().__init__(tokenizer, template, categories, fast)

    def source(self, sentence: str) -> list[int]:
        return self._prompt.tokens(sentence)

    def length_limit(self, source: Sequence[int]) -> int:
        return super().length_limit(source[self._instruction :])

    def _sentence_tokens(self, sentence: str) -> list[int]:
        return self._tokens(f" {tidy(sentence)}")

    def _tokens(self, text: str) -> list[int]:
        return super()._tokens(self._prompt.defused(text))
