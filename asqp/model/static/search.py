"""The host's part of static decoding: it sets a batch up, and looks every few steps which sentences go on."""

from collections.abc import Sequence
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from asqp.model.static.automaton import Automaton
from asqp.model.static.backbone import LEAST_WIDTH, StaticT5Backbone
from asqp.model.static.batch import Grid, Indices, columns, grid, padded, upload
from asqp.model.static.network import Network
from asqp.model.static.shapes import rounded_up
from asqp.model.static.step import NO_TOKEN, Common, Searches, results_of, step
from asqp.model.static.workspace import Workspace

#: Steps between two looks at the device.
_STEPS = 8
#: Outputs have room for so many tokens at first. It doubles when it is full.
_FIRST_ROOM = 4 * _STEPS
#: A batch shrinks once no more than this share of its sentences goes on.
_LIVE_SHARE = 0.25
#: For each tensor of `Searches` that has room for tokens: that dimension, and what fills new room.
_ROOM = {"cache": (3, 0), "ancestors": (3, 0), "tokens": (3, NO_TOKEN), "best": (2, NO_TOKEN)}


class Request(NamedTuple):
    """One sentence to decode."""

    source: list[int]
    #: The most tokens of an output.
    limit: int
    #: The tokens that the softmax ranges over, or `None` for all.
    vocabulary: set[int] | None
    #: One for each view, or none for a single free output.
    automata: Sequence[Automaton] = ()


def search(backbone: StaticT5Backbone, requests: Sequence[Request], beams: int) -> list[list[list[int]]]:
    """For each sentence, the tokens of each view's best output."""
    # The workspace and the graphs' own state serve training too, which tensors of inference mode cannot.
    no_autocast = torch.autocast(backbone.device.type, enabled=False)
    with backbone.workspaces.lock, torch.inference_mode(False), torch.no_grad(), no_autocast:
        workspace = backbone.workspace()
        return workspace.within_memory(partial(_search, backbone, workspace, requests, beams))


def _search(
    backbone: StaticT5Backbone, workspace: Workspace, requests: Sequence[Request], beams: int
) -> list[list[list[int]]]:
    network = Network(workspace.architecture, workspace.weights.tensors, training=False)
    searches, common = begin(network, workspace, requests, beams, backbone.start)
    sentences, outputs = list(range(len(requests))), dict[int, list[list[int]]]()
    live, position = sentences, 0
    while live:
        room = rounded_up(position + 1, _FIRST_ROOM)
        searches, common = resized(network, workspace, searches, common, live, room)
        sentences = [sentences[row] for row in live]
        key = tuple((tensor.data_ptr(), tensor.shape) for tensor in (*searches, *common)), backbone.end
        one_step, results = partial(step, network, searches, common, backbone.end), results_of(searches, common)
        while position < room and len(live) > _LIVE_SHARE * len(searches.scores):
            for _ in range(_STEPS):
                workspace.graphs.run(key, one_step, results)
            position += _STEPS
            diverged, *going = torch.cat([common.diverged, (searches.scores > -torch.inf).flatten(1).any(1)]).tolist()
            if diverged:
                raise FloatingPointError("the model's output is not a number. Try a lower lr.")
            live = [row for row, goes in enumerate(going) if goes]
        outputs.update(zip(sentences, searches.best[: len(sentences)].tolist(), strict=True))
    return [[[token for token in view if token != NO_TOKEN] for view in outputs[n]] for n in range(len(requests))]


def begin(
    network: Network, workspace: Workspace, requests: Sequence[Request], beams: int, start: int
) -> tuple[Searches, Common]:
    """Encodes the sentences. The searches have no room for tokens yet, and are not in the workspace."""
    device, architecture, lengths = workspace.device, workspace.architecture, [len(r.source) for r in requests]
    tokens, width = rounded_up(sum(lengths) + 1, steps=8), rounded_up(max(lengths) + 1, LEAST_WIDTH)
    rows = Grid(*(upload(part, device) for part in grid(lengths, tokens, len(requests), width)))
    ids = upload(padded([*chain(*(request.source for request in requests))], tokens), device)

    allowed = [request.vocabulary for request in requests if request.vocabulary is not None]
    if allowed:
        known, barred = columns(allowed, rounded_up(len(set[int]().union(*allowed)), 512))
        vocabulary = upload(padded(known, barred.shape[1]), device)
        output_layer = network.output_layer(vocabulary)
    else:
        output_layer, barred = network.output_layer(None), np.zeros((len(requests), 1), bool)
        known, vocabulary = np.arange(len(output_layer)), torch.arange(len(output_layer), device=device)
    edges, active = _tables(requests, known)

    size = len(requests), edges.shape[1]
    heads = architecture.heads, architecture.head_size
    zeros = partial(torch.zeros, dtype=torch.int64, device=device)
    scores = torch.full((*size, beams), -torch.inf, device=device)
    scores[..., 0].fill_(0)
    searches = Searches(
        memory=network.encode(network.embed(ids), rows),
        memory_bias=network.padding_bias(rows).to(network.dtype),
        barred=upload(barred, device),
        limits=upload(np.array([request.limit for request in requests]), device),
        edges=upload(edges, device),
        cache=zeros(*size, architecture.decoder_layers, 0, beams, 2, *heads, dtype=network.dtype),
        ancestors=zeros(*size, beams, 0),
        active=upload(active, device)[:, :, None].expand(-1, -1, beams, -1),
        inputs=zeros(*size, beams).fill_(start),
        scores=scores,
        tokens=zeros(*size, beams, 0),
        ended=zeros(*size),
        best_score=zeros(*size, dtype=torch.float64).fill_(-torch.inf),
        best=zeros(*size, 0),
    )
    common = Common(vocabulary, output_layer, zeros(0), position=zeros(1), diverged=zeros(1, dtype=torch.bool))
    return searches, Common(*(_placed(workspace, name, tensor) for name, tensor in common._asdict().items()))


def resized(
    network: Network, workspace: Workspace, searches: Searches, common: Common, rows: list[int], room: int
) -> tuple[Searches, Common]:
    """These rows alone, padded to a power of two, with this much room, and in the workspace."""
    index = upload(padded(rows, rounded_up(len(rows)), rows[0]), workspace.device)
    placed = {}
    for name, tensor in searches._asdict().items():
        kept = tensor.index_select(0, index)
        if name not in _ROOM:
            placed[name] = _placed(workspace, name, kept)
            continue
        dimension, filling = _ROOM[name]
        shape = [*kept.shape[:dimension], room, *kept.shape[dimension + 1 :]]
        # Each size of room has its own buffer, so that the usual small ones stay when a rare large one is let go.
        # Even hidden keys must be numbers, so the cache is cleared too.
        placed[name] = workspace.buffer(f"{name} {room}", shape, kept.dtype).fill_(filling)
        placed[name].narrow(dimension, 0, kept.shape[dimension]).copy_(kept)
    placed["scores"][len(rows) :].fill_(-torch.inf)
    bias = _placed(workspace, "position_bias", network.position_bias("decoder", room).to(network.dtype))
    workspace.trim()
    return Searches(**placed), common._replace(position_bias=bias)


def _placed(workspace: Workspace, name: str, tensor: Tensor) -> Tensor:
    return workspace.buffer(name, tensor.shape, tensor.dtype).copy_(tensor)


def _tables(requests: Sequence[Request], vocabulary: Indices) -> tuple[Indices, NDArray[np.bool_]]:
    """`Searches.edges`, and the nodes that are active at the start. Padding leaves a node that is never active."""
    automata = [automaton for request in requests for automaton in request.automata]
    if not automata:
        return np.zeros((len(requests), 1, 3, 0), np.int64), np.zeros((len(requests), 1, 0), bool)
    size = rounded_up(max(max(automaton.edges.shape[1], automaton.nodes + 1) for automaton in automata), 1024)
    edges, active = np.zeros((len(automata), 3, size), np.int64), np.zeros((len(automata), size), bool)
    edges[:, 0] = size - 1
    for n, (its_edges, start, _) in enumerate(automata):
        sources, tokens, targets = its_edges
        edges[n, :, : len(tokens)] = sources, np.searchsorted(vocabulary, tokens), targets
        active[n, start] = True
    return edges.reshape(len(requests), -1, 3, size), active.reshape(len(requests), -1, size)
