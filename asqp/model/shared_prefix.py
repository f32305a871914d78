"""A chat model that computes its instruction once for a batch, in training, decoding and order scoring.

The model's own layers run as ever. Only their attention is replaced, through transformers' `AttentionInterface`.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface, AttentionMaskInterface, DynamicCache

from asqp.model.backbone import Decoding, Reading
from asqp.model.causal import CausalBackbone
from asqp.model.prefix_tree import Chunks, chunks_of, common_length, prefix_tree

_IMPLEMENTATION = "asqp_shared_prefix"
#: About as many tokens as an answer has. Without the instruction they are most of what a row holds in decoding.
_ANSWER_TOKENS = 64
#: Takes a layer's number, its queries, keys and values as [rows, heads, tokens, size], its dropout and its scale.
#: Gives [rows, tokens, heads, size]. There may be several heads of queries for each head of keys.
_Attend = Callable[[int, Tensor, Tensor, Tensor, float, float], Tensor]


def _attention(
    module: Any, query: Tensor, key: Tensor, value: Tensor, mask: Any, *, attend: _Attend | None = None, **options: Any
) -> tuple[Tensor, None]:
    """A call of the model without `attend`, as by `generate`, gets the usual attention."""
    if attend is None:
        return AttentionInterface()["sdpa"](module, query, key, value, mask, **options)
    scale = options.get("scaling") or query.shape[-1] ** -0.5
    return attend(module.layer_idx, query, key, value, options.get("dropout", 0.0), scale), None


AttentionInterface.register(_IMPLEMENTATION, _attention)
AttentionMaskInterface.register(_IMPLEMENTATION, AttentionMaskInterface()["sdpa"])


class SharedPrefixBackbone(CausalBackbone):
    """Under dropout, rows also share the masks that are drawn for the tokens that they share."""

    def __init__(self, model: Any, tokenizer: Any, device: torch.device) -> None:
        super().__init__(model, tokenizer, device)
        model.set_attn_implementation(_IMPLEMENTATION)

    @property
    def engine(self) -> str:
        return "static"

    def shared_tokens(self, sources: Sequence[list[int]]) -> int:
        """Each source keeps its last token, whose state begins the answer."""
        return common_length([source[:-1] for source in sources]) if sources else 0

    def decoding_load(self, rows: int, tokens: int) -> tuple[int, int]:
        return rows, tokens + _ANSWER_TOKENS

    def read(self, sources: list[list[int]], targets: Sequence[Sequence[list[int]]]) -> Reading:
        pairs = [(n, target) for n, its in enumerate(targets) for target in its]
        self.check_length(max(len(sources[n]) + len(target) for n, target in pairs))
        tree = prefix_tree([sources[n] + target[:-1] for n, target in pairs])
        chunks = Chunks(*(part.to(self.device) for part in chunks_of(tree)))
        padding = [0] * (chunks.visible.shape[0] * chunks.visible.shape[1] - len(tree.tokens))
        ids, positions = torch.tensor([[tree.tokens + padding], [tree.positions + padding]], device=self.device)
        states = self.attending(partial(_in_tree, chunks), ids, positions)[0]

        read: dict[tuple[int, int], int] = {}
        places = [
            read.setdefault((node, n), len(read))
            for (n, _), path in zip(pairs, tree.paths, strict=True)
            for node in path[len(sources[n]) - 1 :]
        ]
        nodes, sentences = torch.tensor(list(read), device=self.device).T
        return Reading(states.index_select(0, nodes), sentences, torch.tensor(places, device=self.device))

    def begin(self, sources: list[list[int]]) -> Decoding:
        shared = self.shared_tokens(sources)
        return _SharedDecoding(self, sources, shared) if shared else super().begin(sources)

    def attending(self, attend: _Attend, ids: Tensor, positions: Tensor, cache: DynamicCache | None = None) -> Tensor:
        """The model's states, with `attend` in place of its attention."""
        unused = ids.new_ones((1, 1, 1, 1), dtype=torch.bool)  # given a 4-D mask, transformers builds none
        inputs = {"input_ids": ids, "position_ids": positions, "attention_mask": unused}
        return self.states(**inputs, cache=cache, use_cache=cache is not None, attend=attend)


def _in_tree(
    chunks: Chunks, layer: int, query: Tensor, key: Tensor, value: Tensor, dropout: float, scale: float
) -> Tensor:
    """The queries of all heads that share a head of keys are stacked, so that the keys need no copy for each."""
    (count, size, _), heads, width = chunks.visible.shape, key.shape[1], key.shape[3]
    key, value = (
        part[0].transpose(0, 1).index_select(0, chunks.keys.flatten()).view(count, -1, heads, width).transpose(1, 2)
        for part in (key, value)
    )
    query = query[0].unflatten(0, (heads, -1)).unflatten(2, (count, size)).permute(2, 0, 1, 3, 4).flatten(2, 3)
    visible = chunks.visible.repeat(1, query.shape[2] // size, 1)[:, None]
    mixed = scaled_dot_product_attention(query, key, value, visible, dropout, scale=scale)
    return mixed.unflatten(2, (-1, size)).permute(0, 3, 1, 2, 4).reshape(1, count * size, -1, width)


class _SharedDecoding:
    """The instruction's keys are held once. Each row's cache holds the rest of its prompt and its answer."""

    def __init__(self, backbone: SharedPrefixBackbone, sources: list[list[int]], shared: int) -> None:
        backbone.check_length(max(map(len, sources)))
        self._backbone, self._shared = backbone, shared
        self._prompts, self._mask = backbone.encode([source[shared:] for source in sources])
        self._cache, instruction = (DynamicCache(config=backbone.model.config) for _ in range(2))
        ids = torch.tensor([sources[0][:shared]], device=backbone.device)
        backbone.states(input_ids=ids, cache=instruction, use_cache=True)
        layers: Any = instruction.layers
        self._instruction = [(layer.keys[0].float(), layer.values[0].float()) for layer in layers]

    def step(self, tokens: Tensor | None) -> Tensor:
        ids = self._prompts if tokens is None else tokens[:, None]
        if tokens is not None:
            self._mask = torch.cat([self._mask, torch.ones_like(self._mask[:, :1])], dim=1)
        new, held = ids.shape[1], self._mask.shape[1]
        positions = self._shared + (self._mask.cumsum(1) - 1).clamp(min=0)[:, -new:]
        hidden = ~(self._mask[:, None, None] & self._mask.new_ones(new, held).tril(held - new))
        return self._backbone.attending(partial(self._attend, hidden), ids, positions, self._cache)[:, -1]

    def keep(self, rows: Any, same_sentences: bool) -> None:
        self._cache.reorder_cache(rows)
        self._mask = self._mask[rows]

    def _attend(
        self, hidden: Tensor, layer: int, query: Tensor, key: Tensor, value: Tensor, dropout: float, scale: float
    ) -> Tensor:
        """One softmax over the instruction's keys and the row's own, in fp32 as in the fused kernels."""
        shared_keys, shared_values = self._instruction[layer]
        with torch.autocast(query.device.type, enabled=False):
            # Rows, heads of keys, their heads of queries, queries, keys, and the size of a head.
            queries = query.float().unflatten(1, (key.shape[1], -1)) * scale
            to_shared = torch.einsum("rhgqs,hks->rhgqk", queries, shared_keys)
            to_own = torch.einsum("rhgqs,rhks->rhgqk", queries, key.float()).masked_fill(hidden[:, None], -torch.inf)
            to_shared, to_own = torch.cat([to_shared, to_own], -1).softmax(-1).tensor_split([self._shared], -1)
            mixed = torch.einsum("rhgqk,hks->rqhgs", to_shared, shared_values)
            mixed = mixed + torch.einsum("rhgqk,rhks->rqhgs", to_own, value.float())
        return mixed.flatten(2, 3).to(value.dtype).contiguous()
