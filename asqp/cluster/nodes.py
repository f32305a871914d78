"""The nodes of the Ray that this process is connected to. Import this only once Ray is set up."""

import socket

import ray

from asqp.sweep.hardware import Hardware, Node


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


def avoiding(identities: set[str]) -> dict[str, str]:
    """A label selector for every other node."""
    return {"ray.io/node-id": f"!in({','.join(sorted(identities))})"} if identities else {}


def _name(host: str, identity: str) -> str:
    """A host may have several nodes."""
    return f"{host} ({identity[:6]})"
