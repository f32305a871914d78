"""T5's forward pass over joined weights and index tensors. No operator here depends on the value of a tensor."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional
from torch.utils.checkpoint import checkpoint
from transformers.activations import ACT2FN
from transformers.models.t5.modeling_t5 import T5Attention

from asqp.model.losses.loss import Loss
from asqp.model.static.batch import IGNORED, Batch, Grid
from asqp.model.static.operators import attention, dropout, move, rms_norm
from asqp.model.static.weights import Architecture

#: Takes a layer's number and its projected tokens, and gives what attention makes of them.
Attend = Callable[[int, Tensor], Tensor]


class Network:
    """Products are in the data type of the matrices. The residual stream, norms and logits are in fp32."""

    def __init__(
        self, architecture: Architecture, weights: Mapping[str, Tensor], training: bool, recompute: bool = False
    ) -> None:
        """With `recompute`, a layer's activations are computed again in the backward pass."""
        self.architecture, self._weights, self._recompute = architecture, weights, recompute
        self.dtype, self._drops_last = weights["memory"].dtype, True
        self._rate, self._lora_rate = (architecture.dropout, architecture.lora_dropout) if training else (0.0, 0.0)
        # transformers spells Flan-T5's activation out in eight operators.
        is_gelu = architecture.activation == "gelu_new"
        self._activate = partial(functional.gelu, approximate="tanh") if is_gelu else ACT2FN[architecture.activation]

    def loss(self, batch: Batch, loss: Loss | None = None) -> Tensor:
        """That of the real target tokens, summed and divided by the batch's divisor. By default, cross-entropy."""
        restricted, self._drops_last = len(batch.vocabulary) > 0, not (loss and loss.samples_states)
        states = loss.sample(self.read(batch)) if loss and loss.samples_states else self.read(batch)
        logits = self.logits(states, self.output_layer(batch.vocabulary if restricted else None))
        if restricted:
            barred = batch.barred.bool().index_select(0, batch.source_of_token)
            logits = logits.masked_fill(barred if self._drops_last else barred[:, None], -torch.inf)
        if loss is None:
            summed = functional.cross_entropy(logits, batch.labels, ignore_index=IGNORED, reduction="sum")
        else:
            summed = loss(logits, batch.labels.clamp(min=0)).masked_fill(batch.labels == IGNORED, 0).sum()
        return summed / batch.divisor[0]

    def read(self, batch: Batch) -> Tensor:
        """[target tokens, width]: the state that predicts each."""
        sources, targets, owners = batch.sources, batch.targets, batch.source_of_target
        # One look-up, since the gradient of each is as large as the table.
        source_states, target_states = self.embed(batch.ids).split([len(sources.cells), len(targets.cells)])
        memory = self.encode(source_states, sources).index_select(0, owners).unbind(2)
        own_bias = self._for_rows(self.position_bias("decoder", targets.width), targets)
        source_bias = self._for_rows(self.padding_bias(sources).index_select(0, owners), targets)

        def to_sources(layer: int, queries: Tensor) -> Tensor:
            return self._attend(targets, queries, source_bias, memory[2 * layer : 2 * layer + 2])

        return self.decode(target_states, lambda _, projected: self._attend(targets, projected, own_bias), to_sources)

    def embed(self, ids: Tensor) -> Tensor:
        return dropout(self._weights["embedding"].index_select(0, ids), self._rate)

    def encode(self, states: Tensor, grid: Grid) -> Tensor:
        """[rows, width, 2 * layers, heads, size]: the keys and the values that each layer of the decoder sees."""
        bias = self._for_rows(self.position_bias("encoder", grid.width) + self.padding_bias(grid), grid)
        attends: dict[str, Attend] = {"self": lambda _, projected: self._attend(grid, projected, bias)}
        states = self._stack("encoder", self.architecture.encoder_layers, states, attends)
        return self._in_rows(grid, self._project("memory", states.to(self.dtype)))

    def decode(self, states: Tensor, to_targets: Attend, to_sources: Attend) -> Tensor:
        """`to_targets` gets queries, keys and values side by side, and `to_sources` queries alone."""
        attends = {"self": to_targets, "cross": to_sources}
        return self._stack("decoder", self.architecture.decoder_layers, states, attends)

    def output_layer(self, vocabulary: Tensor | None) -> Tensor:
        """The rows of these token ids, or all rows."""
        weight = self._weights.get("output", self._weights["embedding"])
        return (weight if vocabulary is None else weight.index_select(0, vocabulary)).to(self.dtype)

    def logits(self, states: Tensor, output_layer: Tensor) -> Tensor:
        return functional.linear((states * self.architecture.output_scale).to(self.dtype), output_layer).float()

    def position_bias(self, side: str, width: int) -> Tensor:
        """[heads, queries, keys] in fp32. The decoder's also hides each token's future."""
        table, architecture = self._weights[f"{side}.position_bias"], self.architecture
        positions = torch.arange(width, device=table.device)
        distances = positions - positions[:, None]
        buckets = T5Attention._relative_position_bucket(
            distances, side == "encoder", architecture.position_buckets, architecture.max_distance
        )
        bias = table.T.index_select(1, buckets.flatten()).view(-1, width, width)
        return bias if side == "encoder" else bias.masked_fill(distances > 0, -torch.inf)

    @staticmethod
    def padding_bias(grid: Grid) -> Tensor:
        """[rows, 1, 1, width]. Added to attention's scores, it hides the padding among the keys."""
        is_padding = torch.arange(grid.width, device=grid.lengths.device) >= grid.lengths[:, None]
        return torch.zeros_like(is_padding, dtype=torch.float32).masked_fill_(is_padding, -torch.inf)[:, None, None]

    def _for_rows(self, bias: Tensor, grid: Grid) -> Tensor:
        """The bias at its full size, so that no layer has to spread it or to sum its gradient over the rows."""
        return bias.to(self.dtype).expand(len(grid.lengths), self.architecture.heads, grid.width, -1).contiguous()

    def _stack(self, side: str, layers: int, states: Tensor, attends: Mapping[str, Attend]) -> Tensor:
        for layer in range(layers):
            block = partial(self._block, f"{side}.{layer}", layer, attends)
            states = checkpoint(block, states, use_reentrant=False) if self._recompute else block(states)
        return dropout(self._norm(f"{side}.norm", states), self._rate * (self._drops_last or side == "encoder"))

    def _block(self, name: str, layer: int, attends: Mapping[str, Attend], states: Tensor) -> Tensor:
        for kind, attend in attends.items():
            states = self._sublayer(f"{name}.{kind}", states, partial(attend, layer))
        return self._sublayer(f"{name}.dense", states, self._feed_forward)

    def _sublayer(self, name: str, states: Tensor, inner: Callable[[Tensor], Tensor]) -> Tensor:
        projected = self._project(f"{name}.in", self._norm(f"{name}.norm", states).to(self.dtype))
        return states + dropout(self._project(f"{name}.out", inner(projected)), self._rate)

    def _feed_forward(self, projected: Tensor) -> Tensor:
        if not self.architecture.gated:
            return dropout(self._activate(projected), self._rate)
        gate, linear = projected.chunk(2, dim=1)
        return dropout(self._activate(gate) * linear, self._rate)

    def _attend(self, grid: Grid, projected: Tensor, bias: Tensor, memory: Sequence[Tensor] = ()) -> Tensor:
        """Over the keys and values in `memory`, or else over those that `projected` holds beside its queries."""
        in_rows = self._in_rows(grid, projected)
        queries, keys, values = (in_rows.squeeze(2), *memory) if memory else in_rows.unbind(2)
        return move(attention(queries, keys, values, bias, self._rate), grid.cells, grid.tokens)

    def _in_rows(self, grid: Grid, projected: Tensor) -> Tensor:
        """[tokens, projections * heads * size] as [rows, width, projections, heads, size]."""
        shape = len(grid.lengths), grid.width, -1, self.architecture.heads, self.architecture.head_size
        return move(projected, grid.tokens, grid.cells).view(shape)

    def _norm(self, name: str, states: Tensor) -> Tensor:
        return rms_norm(states, self._weights[name], self.architecture.epsilon)

    def _project(self, name: str, states: Tensor) -> Tensor:
        projected = functional.linear(states, self._weights[name])
        if (down := self._weights.get(f"{name}.lora_a")) is None:
            return projected
        # Each of the joined projections has an adapter of its own, with its own dropout.
        up = self._weights[f"{name}.lora_b"]
        rank = up.shape[1]
        count = len(down) // rank
        inputs = dropout(states.expand(count, -1, -1), self._lora_rate)
        change = torch.bmm(torch.bmm(inputs, down.view(count, rank, -1).mT), up.view(count, -1, rank).mT)
        by_adapter = projected.view(len(states), count, -1)
        return by_adapter.add(change.transpose(0, 1), alpha=self.architecture.lora_scale).flatten(1)
