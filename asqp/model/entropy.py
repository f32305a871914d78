"""Order scoring: how uncertain a frozen model is when it reads a sentence's quads in each order."""

import torch

from asqp.data.quads import Example
from asqp.model.backbone import Backbone
from asqp.model.batching import within_budget
from asqp.model.memory import in_halves
from asqp.targets.orders import ORDERS, OrderScores
from asqp.targets.templates import scoring_target

_TOKEN_BUDGET = 4096
# Rows of logits at a time: each is as long as the vocabulary.
_ROWS = 256


@torch.inference_mode()
def score_orders(backbone: Backbone, example: Example) -> OrderScores:
    """There is no bf16 here: orders differ by hundredths of a nat."""
    backbone.model.eval()
    source = backbone.scoring_source(example.text)
    texts = [scoring_target(example.quads, order) for order in ORDERS]
    encoded = backbone.tokenizer(texts, add_special_tokens=False, verbose=False).input_ids
    prefix = backbone.scoring_prefix()  # read, but not scored
    targets = [[*prefix, *ids, backbone.end] for ids in encoded]

    def summed(group: list[list[int]]) -> list[float]:
        states, _, places = backbone.read([source], [group])
        entropies = torch.cat([_entropy(backbone.logits(rows)) for rows in states.split(_ROWS)])[places]
        parts = entropies.split([len(target) for target in group])
        return torch.stack([part[len(prefix) :].sum() for part in parts]).tolist()

    unshared = len(source) - backbone.shared_tokens([source])
    groups = within_budget(targets, lambda target: (1, unshared + len(target)), _TOKEN_BUDGET)
    sums = [value for group in groups for value in in_halves(summed, group)]
    return OrderScores(sums, [len(target) - len(prefix) for target in targets])


def _entropy(logits: torch.Tensor) -> torch.Tensor:
    logs = logits.log_softmax(-1)
    return -(logs.exp() * logs).sum(-1)
