"""The nodes of the Ray that this process is connected to. Import this only once Ray is set up."""

import socket
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from asqp.hardware import Hardware, Node

R = TypeVar("R")


def live_nodes() -> list[Node]:
    found = []
    for node in ray.nodes():
        if node["Alive"]:
            cpus, gpus, memory, objects = (
                int(node["Resources"].get(name, 0)) for name in ("CPU", "GPU", "memory", "object_store_memory")
            )
            name = _name(node["NodeManagerHostname"], node["NodeID"])
            found.append(Node(node["NodeID"], name, Hardware(cpus, gpus, memory + objects)))
    return found


def this_node() -> tuple[str, str]:
    """Its id and its name."""
    identity = ray.get_runtime_context().get_node_id()
    return identity, _name(socket.gethostname(), identity)


def on_each(nodes: Sequence[Node], work: Callable[[], R], seconds: float, **options: Any) -> list[Callable[[], R]]:
    """Does `work` on all the nodes at once. For each, a function gives its result or raises one of Ray's errors."""
    task: Any = ray.remote(num_cpus=0)(_call)
    answers = [
        task.options(scheduling_strategy=NodeAffinitySchedulingStrategy(node.id, soft=False), **options).remote(work)
        for node in nodes
    ]
    ready, _ = ray.wait(answers, num_returns=len(answers), timeout=seconds) if answers else ([], [])
    get: Any = ray.get
    return [partial(get, answer, timeout=None if answer in ready else 0) for answer in answers]


def _call(work: Callable[[], R]) -> R:
    return work()


def avoiding(identities: set[str]) -> dict[str, str]:
    """A label selector for every other node."""
    return {"ray.io/node-id": f"!in({','.join(sorted(identities))})"} if identities else {}


def _name(host: str, identity: str) -> str:
    """A host may have several nodes."""
    return f"{host} ({identity[:6]})"
