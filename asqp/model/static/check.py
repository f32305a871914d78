"""Comparing the static engine with transformers' own layers, on the device at hand."""

import random
from collections.abc import Sequence
from functools import cache
from types import SimpleNamespace

import torch
from torch import Tensor
from torch.nn.utils import get_total_norm
from transformers import T5Config, T5ForConditionalGeneration

from asqp.model.backbone import Backbone, T5Backbone
from asqp.model.batching import Item
from asqp.model.memory import is_out_of_memory
from asqp.model.static.backbone import StaticT5Backbone
from asqp.model.static.graphs import generator_of
from asqp.model.static.search import Request, search
from asqp.model.static.update import StaticUpdate
from asqp.model.train import summed_loss

#: bf16 leaves the small model's gradients 1 to 2% apart, and a wrong mask or index several times as far.
_GRADIENT_TOLERANCE = 0.06
#: In nats. A decoded token may lose a near tie.
_LOGIT_TOLERANCE = 0.25
_SMALL_T5 = {"vocab_size": 256, "d_model": 64, "d_kv": 64, "d_ff": 128, "num_layers": 2, "num_heads": 2}


def plain_gradients(backbone: Backbone, items: Sequence[Item]) -> Sequence[Tensor]:
    """Of the mean loss, for each trained weight."""
    with backbone.precision():
        loss = summed_loss(backbone, items) / sum(len(target) for item in items for target in item.targets)
    return torch.autograd.grad(loss, [weight for weight in backbone.model.parameters() if weight.requires_grad])


def static_gradients(backbone: StaticT5Backbone, items: Sequence[Item]) -> Sequence[Tensor]:
    StaticUpdate(backbone).gradients([items], [], seed=0)
    gradients = [weight.grad.clone() for weight in backbone.model.parameters() if weight.requires_grad]
    backbone.model.zero_grad()
    return gradients


def distance(found: Sequence[Tensor], expected: Sequence[Tensor]) -> float:
    """As a share of the length of `expected`."""
    errors = [one - other for one, other in zip(found, expected, strict=True)]
    return float(get_total_norm(errors) / get_total_norm(expected))


@torch.no_grad()
def decoding_error(static: StaticT5Backbone, plain: T5Backbone, sources: list[list[int]], tokens: int) -> float:
    """How far, at worst, `plain` ranks a token of static greedy decoding below its own choice, in nats."""
    outputs = search(static, [Request(source, tokens, None) for source in sources], beams=1)
    plain.model.eval()
    logits = plain.logits(plain.read(sources, outputs).states)
    chosen = torch.tensor([[token] for (output,) in outputs for token in output], device=plain.device)
    return float((logits.amax(1, keepdim=True) - logits.gather(1, chosen)).max())


@cache
def static_fault(device: torch.device) -> str | None:
    """What the static engine gets wrong for a small T5 on this device, if anything. It takes about a second."""
    generators = [(each, each.get_state()) for each in (torch.default_generator, generator_of(device))]
    try:
        with torch.inference_mode(False):
            return _fault(device)
    except (RuntimeError, FloatingPointError) as error:
        if is_out_of_memory(error) or "CUDA error" in str(error):  # the plain engine would fail as well
            raise
        return str(error).partition("\n")[0]
    finally:
        for generator, state in generators:
            generator.set_state(state)


def _fault(device: torch.device) -> str | None:
    torch.default_generator.manual_seed(0)
    options = {"decoder_start_token_id": 0, "dropout_rate": 0.0, "feed_forward_proj": "gated-gelu"}
    model, draw = T5ForConditionalGeneration(T5Config.from_dict(_SMALL_T5 | options)), random.Random(0)
    with torch.no_grad():  # a model at its start echoes its input, whatever its attention sees
        model.shared.weight.mul_(0.1)
        model.decoder.final_layer_norm.weight.mul_(30)
    tokenizer = SimpleNamespace(eos_token_id=1)
    static, plain = StaticT5Backbone(model, tokenizer, device), T5Backbone(model, tokenizer, device)

    def sequence() -> list[int]:
        return draw.choices(range(2, model.config.vocab_size), k=draw.randint(3, 40))

    items = [Item(sequence(), [sequence(), sequence()], None) for _ in range(5)]
    if not (error := distance(static_gradients(static, items), plain_gradients(plain, items))) <= _GRADIENT_TOLERANCE:
        return f"its gradients are {error:.0%} off"
    if not decoding_error(static, plain, [item.source for item in items], 40) <= _LOGIT_TOLERANCE:
        return "it decodes other tokens"
    model.config.dropout_rate = 0.1
    return None if get_total_norm(static_gradients(static, items)).isfinite() else "its dropout gives no number"
