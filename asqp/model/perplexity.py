"""How surprised a language model is by a sentence, for the gate's optional fluency check."""

import re

import torch

from asqp.model.backbone import Backbone


@torch.inference_mode()
def perplexity(backbone: Backbone, text: str) -> float:
    """Under a decoder-only backbone. The benchmarks' spaces before punctuation are closed, as in ordinary text."""
    backbone.model.eval()
    tokenizer, text = backbone.tokenizer, re.sub(r" (?=[.,;:!?)]|n't\b|'\w)", "", text)
    start = backbone.end if tokenizer.bos_token_id is None else tokenizer.bos_token_id
    ids = tokenizer(text, add_special_tokens=False, verbose=False).input_ids[: backbone.room([start])]
    states, tokens, _ = backbone.teacher_forced(backbone.encode([[start]]), [ids])
    return torch.nn.functional.cross_entropy(backbone.logits(states), tokens).exp().item()
