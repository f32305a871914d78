"""T5's weights as the static layers read them: projections of one input joined into one matrix."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

#: Weights by the name of the joined tensor. Its rows are theirs, in this order.
Groups = dict[str, list[Tensor]]
#: Under autocast, too, these stay in fp32.
_FULL_PRECISION = ("embedding", "norm", "position_bias")


@dataclass(frozen=True)
class Architecture:
    """All that the static layers know of a model besides its weights."""

    encoder_layers: int
    decoder_layers: int
    heads: int
    head_size: int
    epsilon: float
    activation: str
    gated: bool
    position_buckets: int
    max_distance: int
    output_scale: float
    dropout: float
    lora_scale: float
    lora_dropout: float

    @staticmethod
    def of(model: Any) -> "Architecture":
        config, layer = model.config, model.encoder.block[0].layer[0].SelfAttention.q
        return Architecture(
            encoder_layers=len(model.encoder.block),
            decoder_layers=len(model.decoder.block),
            heads=config.num_heads,
            head_size=config.d_kv,
            epsilon=config.layer_norm_epsilon,
            activation=config.dense_act_fn,
            gated=config.is_gated_act,
            position_buckets=config.relative_attention_num_buckets,
            max_distance=config.relative_attention_max_distance,
            output_scale=config.d_model**-0.5 if config.scale_decoder_outputs else 1.0,
            dropout=config.dropout_rate,
            lora_scale=layer.scaling["default"] if _has_adapter(layer) else 0.0,
            lora_dropout=getattr(layer.lora_dropout["default"], "p", 0.0) if _has_adapter(layer) else 0.0,
        )


def weight_groups(model: Any) -> Groups:
    """There is no `output` if the output layer is the embedding."""
    groups: Groups = {"embedding": [model.shared.weight]}
    if model.lm_head.weight is not model.shared.weight:
        groups["output"] = [model.lm_head.weight]

    def add(name: str, *layers: Any) -> None:
        groups[name] = [layer.weight for layer in layers]
        if _has_adapter(layers[0]):
            groups[f"{name}.lora_a"] = [layer.lora_A["default"].weight for layer in layers]
            groups[f"{name}.lora_b"] = [layer.lora_B["default"].weight for layer in layers]

    for side, stack in (("encoder", model.encoder), ("decoder", model.decoder)):
        add(f"{side}.position_bias", stack.block[0].layer[0].SelfAttention.relative_attention_bias)
        add(f"{side}.norm", stack.final_layer_norm)
        for n, block in enumerate(stack.block):
            attention, dense = block.layer[0].SelfAttention, block.layer[-1].DenseReluDense
            add(f"{side}.{n}.self.norm", block.layer[0].layer_norm)
            add(f"{side}.{n}.self.in", attention.q, attention.k, attention.v)
            add(f"{side}.{n}.self.out", attention.o)
            add(f"{side}.{n}.dense.norm", block.layer[-1].layer_norm)
            add(f"{side}.{n}.dense.in", *([dense.wi] if hasattr(dense, "wi") else [dense.wi_0, dense.wi_1]))
            add(f"{side}.{n}.dense.out", dense.wo)
    crossing = [block.layer[1] for block in model.decoder.block]
    for n, layer in enumerate(crossing):
        add(f"decoder.{n}.cross.norm", layer.layer_norm)
        add(f"decoder.{n}.cross.in", layer.EncDecAttention.q)
        add(f"decoder.{n}.cross.out", layer.EncDecAttention.o)
    # Every layer's keys and values come from the encoder's output, so one product gives them all.
    add("memory", *(each for layer in crossing for each in (layer.EncDecAttention.k, layer.EncDecAttention.v)))
    return groups


def joined(groups: Groups) -> dict[str, Tensor]:
    """The joined tensors in fp32, for a single pass."""
    return {name: torch.cat(group) if len(group) > 1 else group[0] for name, group in groups.items()}


class JoinedTensors:
    """One lasting tensor for each group, with a view of it for each of the group's weights."""

    def __init__(self, groups: Groups, matrix_dtype: torch.dtype) -> None:
        self.tensors = {
            name: group[0].new_empty(
                (sum(map(len, group)), *group[0].shape[1:]),
                dtype=torch.float32 if name.endswith(_FULL_PRECISION) else matrix_dtype,
            )
            for name, group in groups.items()
        }
        self.views = {name: self.tensors[name].chunk(len(group)) for name, group in groups.items()}

    @torch.no_grad()
    def load(self, groups: Groups) -> None:
        copy_all([view for name in groups for view in self.views[name]], [w for g in groups.values() for w in g])


def copy_all(targets: list[Tensor], sources: list[Tensor]) -> None:
    """In a few operators. torch copies a list tensor by tensor unless all its types and layouts agree."""
    by_kind: dict[object, tuple[list[Tensor], list[Tensor]]] = {}
    for target, source in zip(targets, sources, strict=True):
        its_targets, its_sources = by_kind.setdefault((target.dtype, source.dtype, source.is_contiguous()), ([], []))
        its_targets.append(target)
        its_sources.append(source)
    for its_targets, its_sources in by_kind.values():
        torch._foreach_copy_(its_targets, its_sources)


def _has_adapter(layer: Any) -> bool:
    return hasattr(layer, "lora_A")
