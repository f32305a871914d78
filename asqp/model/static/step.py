"""One step of static decoding: the decoder, the grammar and the beam search, all on the device.

It is the search of `asqp.model.decode`, with greedy decoding as the case of one beam. Each sentence has some views,
each view some beams, and each beam room for some tokens.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from asqp.model.static.network import Network
from asqp.model.static.operators import attention

#: Fills a row of tokens beyond its end.
NO_TOKEN = -1


class Searches(NamedTuple):
    """What is held for each sentence, which is the first dimension of every tensor."""

    #: [sentences, width, 2 * layers, heads, size]: the keys and values of the sentence's tokens.
    memory: Tensor
    #: [sentences, 1, 1, width]: it hides their padding.
    memory_bias: Tensor
    #: [sentences, columns]: the logits that the softmax leaves out. It has one column if there are none.
    barred: Tensor
    #: [sentences]: the most tokens of an output.
    limits: Tensor
    #: [sentences, views, 3, edges]: those of `Automaton`, with columns for tokens. Free decoding has no edges.
    edges: Tensor
    #: [sentences, views, layers, room, beams, 2, heads, size]: the keys and values that each beam has written.
    #: They never move. A beam that goes on from another takes over its `ancestors`.
    cache: Tensor
    #: [sentences, views, beams, room]: which beam wrote the cache at each of this beam's positions.
    ancestors: Tensor
    #: [sentences, views, beams, nodes]: where each beam stands in its automaton.
    active: Tensor
    #: [sentences, views, beams]: the decoder's next input.
    inputs: Tensor
    #: [sentences, views, beams]: summed log-probabilities, or minus infinity for a beam that is not in use.
    scores: Tensor
    #: [sentences, views, beams, room]
    tokens: Tensor
    #: [sentences, views]: how many outputs have ended.
    ended: Tensor
    #: [sentences, views]: the mean log-probability of the best of them.
    best_score: Tensor
    #: [sentences, views, room]: its tokens.
    best: Tensor


class Common(NamedTuple):
    """What the sentences of a batch have in common."""

    #: [columns]: the token id of each column of the logits.
    vocabulary: Tensor
    #: [columns, width]
    output_layer: Tensor
    #: [heads, room, room]
    position_bias: Tensor
    #: [1]: how many tokens each beam has.
    position: Tensor
    #: [1]: whether a score has been no number.
    diverged: Tensor


def results_of(searches: Searches, common: Common) -> list[Tensor]:
    """What a step changes. The cache is left out: it is large, and taking the step again writes the same."""
    return [*searches[Searches._fields.index("ancestors") :], common.position, common.diverged]


def step(network: Network, searches: Searches, common: Common, end: int) -> None:
    """Adds one token to every beam, in place."""
    is_now = torch.arange(searches.tokens.shape[-1], device=common.position.device) == common.position
    beams = torch.arange(searches.scores.shape[-1], device=common.position.device)
    ancestors = torch.where(is_now, beams[:, None], searches.ancestors)
    logits = network.logits(_states(network, searches, common, ancestors[..., None] == beams), common.output_layer)
    logits = logits.view(*searches.scores.shape, -1).masked_fill(searches.barred[:, None, None], -torch.inf)
    totals = logits.log_softmax(-1) + searches.scores[..., None]
    if guided := searches.edges.shape[-1] > 0:
        sources, edge_columns, targets = searches.edges[:, :, None].expand(-1, -1, len(beams), -1, -1).unbind(3)
        offered = searches.active.gather(3, sources)
        totals = torch.where(_marked(edge_columns, offered, totals.shape[-1]), totals, -torch.inf)

    # Each beam has one way to end, so twice as many candidates as beams leave enough that go on.
    scores, places = totals.flatten(2).topk(2 * len(beams))
    common.diverged.logical_or_(scores.isnan().any())
    parents, columns = places // totals.shape[-1], places % totals.shape[-1]
    tokens, length = common.vocabulary[columns], common.position + 1
    written = torch.where(is_now, tokens[..., None], _of_beams(searches.tokens, parents))
    ends = (tokens == end) | (length >= searches.limits[:, None, None])
    _keep_best(searches, torch.where(ends, scores, -torch.inf)[..., : len(beams)], written, length)

    scores, chosen = torch.where(ends, -torch.inf, scores).topk(len(beams))
    done = searches.ended >= len(beams)
    if guided and len(beams) > 1:  # hopeless outputs may fill the places while the best is still being written
        done &= scores[..., 0].double() / length <= searches.best_score
    parents = parents.gather(2, chosen)
    searches.scores.copy_(scores.masked_fill(done[..., None], -torch.inf))
    searches.inputs.copy_(tokens.gather(2, chosen))
    searches.tokens.copy_(_of_beams(written, chosen))
    searches.ancestors.copy_(_of_beams(ancestors, parents))
    if guided:
        taken = _of_beams(offered, parents) & (edge_columns == columns.gather(2, chosen)[..., None])
        searches.active.copy_(_marked(targets, taken, searches.active.shape[-1]))
    common.position.copy_(length)


def _states(network: Network, searches: Searches, common: Common, visible: Tensor) -> Tensor:
    """The decoder's state for each beam. `visible` is [sentences, views, beams, room, beams]."""
    sentences, views, _, room, beams, _, heads, size = searches.cache.shape
    outputs = sentences * views
    distances = common.position_bias.index_select(1, common.position)[..., None]
    own_bias = torch.where(visible.view(outputs, 1, beams, room, beams), distances, -torch.inf)
    own_bias = own_bias.flatten(3).contiguous()

    def to_targets(layer: int, projected: Tensor) -> Tensor:
        new, cache = projected.view(outputs, beams, 3, heads, size), searches.cache.flatten(0, 1)[:, layer]
        cache.index_copy_(1, common.position, new[:, None, :, 1:])
        keys, values = cache.flatten(1, 2).unbind(2)
        return attention(new[:, :, 0], keys, values, own_bias, 0.0)

    def to_sources(layer: int, queries: Tensor) -> Tensor:
        keys, values = searches.memory[:, :, 2 * layer], searches.memory[:, :, 2 * layer + 1]
        return attention(queries.view(sentences, -1, heads, size), keys, values, searches.memory_bias, 0.0)

    return network.decode(network.embed(searches.inputs.flatten()), to_targets, to_sources)


def _keep_best(searches: Searches, scores: Tensor, written: Tensor, length: Tensor) -> None:
    """Takes in the candidates that end here. The others have a score of minus infinity."""
    searches.ended.add_((scores > -torch.inf).sum(2))
    mean, candidate = (scores.double() / length).max(2)
    is_better = mean > searches.best_score
    tokens = _of_beams(written, candidate[..., None])[:, :, 0]
    searches.best.copy_(torch.where(is_better[..., None], tokens, searches.best))
    searches.best_score.copy_(torch.where(is_better, mean, searches.best_score))


def _of_beams(values: Tensor, beams: Tensor) -> Tensor:
    """The rows of [sentences, views, beams, any] that `beams` names for each view."""
    return values.gather(2, beams[..., None].expand(-1, -1, -1, values.shape[-1]))


def _marked(places: Tensor, wanted: Tensor, size: int) -> Tensor:
    """A mask of `size` that is true at each of `places` that is `wanted`. The others go to a spare place."""
    mask = wanted.new_zeros((*wanted.shape[:-1], size + 1))
    return mask.scatter_(-1, torch.where(wanted, places, size), True)[..., :size]
