"""A real Ray cluster of several nodes on this machine, on loopback. The tests and the chaos script use it.

It lives in a process of its own, which takes one order per line and ends with its standard input.
"""

import ctypes
import json
import os
import secrets
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

from asqp.executors.local_ray import environment, guarded, private_home

_NEW_MOUNTS, _OWN_FOLDERS = 0x20000, 0x200


class LocalCluster:
    """Its head offers no CPU."""

    def __init__(self, log: Path) -> None:
        #: What a launcher needs to join.
        self.environment: dict[str, str] = {
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(32),
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        }
        with log.open("w") as errors:
            pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": errors}
            self.process = subprocess.Popen(
                [sys.executable, __file__], env=os.environ | self.environment, text=True, **pipes
            )
        self.address: str = self._order("address")

    def __enter__(self) -> "LocalCluster":
        return self

    def __exit__(self, *_: object) -> None:
        self.process.communicate(timeout=120)

    def add(self, cpus: int = 1, gpus: int = 0, hidden: Path | None = None) -> str:
        """Gives the node's id. Its GPUs are logical. It sees an empty folder at `hidden`."""
        return str(self._order("add", cpus, gpus, hidden and str(hidden)))

    def kill(self, node: str) -> None:
        self._order("kill", node)

    def _order(self, *words: object) -> Any:
        assert self.process.stdin and self.process.stdout
        print(json.dumps(words), file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())


@contextmanager
def _hiding(folder: str) -> Iterator[None]:
    """From the processes that this thread starts meanwhile. It takes root."""
    libc = ctypes.CDLL(None, use_errno=True)
    with Path("/proc/thread-self/ns/mnt").open() as before:
        if libc.unshare(_NEW_MOUNTS):
            raise OSError(ctypes.get_errno(), "no mount namespace")
        subprocess.run(["mount", "--make-rprivate", "/"], check=True)
        subprocess.run(["mount", "-t", "tmpfs", "tmpfs", folder], check=True)
        yield
        libc.unshare(_OWN_FOLDERS)  # from the threads that were started meanwhile
        if libc.setns(before.fileno(), _NEW_MOUNTS):
            raise OSError(ctypes.get_errno(), "no way back")


def _serve() -> None:
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    models = os.environ.get("HF_HOME") or str(Path.home() / ".cache/huggingface")
    with (
        guarded(os.environ["RAY_AUTH_TOKEN"]) as scratch,
        private_home(scratch),
        environment({"RAY_TMPDIR": str(scratch), "HF_HOME": models}),
    ):
        from ray.cluster_utils import Cluster

        # A lost node is noticed in seconds, not in half a minute.
        checks = {"health_check_initial_delay_ms": 0, "health_check_period_ms": 1000}
        head = {"num_cpus": 0, "include_dashboard": False, "_system_config": checks}
        cluster, nodes = Cluster(initialize_head=True, head_node_args=head), {}
        try:
            for line in sys.stdin:
                answer = cluster.address
                match json.loads(line):
                    case ["add", cpus, gpus, hidden]:
                        with _hiding(hidden) if hidden else nullcontext():
                            node = cluster.add_node(num_cpus=cpus, num_gpus=gpus)
                        nodes[answer := node.node_id] = node
                    case ["kill", identity]:
                        cluster.remove_node(nodes.pop(identity), allow_graceful=False)
                print(json.dumps(answer), file=answers, flush=True)
        finally:
            cluster.shutdown()


if __name__ == "__main__":
    _serve()
