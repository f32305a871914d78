"""Joining a Ray cluster that is already running, and checking that its nodes can do the work."""

import importlib.util
import os
import shutil
import socket
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from logging import ERROR
from pathlib import Path
from typing import Any

from asqp.addresses import is_s3
from asqp.errors import InputError, quoted
from asqp.executors.local_ray import QUIET, Session, environment, own_stop_signal, refuse_if_connected, shut_down
from asqp.hardware import Hardware, has_gpu_driver
from asqp.scheduling.gpus import PROBE_SECONDS, Probe, probe_gpus
from asqp.tasks.attempt import blindness
from asqp.tasks.task import TaskContext

_CHECK_SECONDS = 120
_NEEDED = ("torch", "transformers", "peft")


def cluster_hardware(address: str, grows: bool = False) -> Hardware:
    with _connected(address):
        from asqp.executors.nodes import live_nodes

        nodes = tuple(node.hardware for node in live_nodes())
    cpus, gpus, memory = (sum(getattr(node, name) for node in nodes) for name in ("cpus", "gpus", "memory"))
    return Hardware(cpus, gpus, memory, nodes, grows)


@contextmanager
def joined_session(address: str, logs: Path) -> Iterator[Session]:
    """The workers get this process's copy of asqp. They keep their own environment, so no secret travels."""
    scratch, code = logs / "tune", {"py_modules": [str(Path(__file__).parents[1])], "env_vars": QUIET}
    try:
        with _connected(address, code) as connection:
            yield Session(scratch, connection.dashboard_url and f"http://{connection.dashboard_url}")
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


@contextmanager
def _connected(address: str, runtime_env: dict[str, Any] | None = None) -> Iterator[Any]:
    refuse_if_connected()
    _check_address(address)
    with environment(QUIET):
        import ray

        try:
            try:
                with own_stop_signal():
                    connection = ray.init(address, log_to_driver=False, logging_level=ERROR, runtime_env=runtime_env)
            except (OSError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
                cause = " ".join(str(error).split())[:300].replace(os.environ.get("RAY_AUTH_TOKEN") or "\0", "[token]")
                raise InputError(
                    f"--address: the cluster at {quoted(address)} could not be joined ({cause}). Launch on one of its "
                    "nodes, with its versions of Python and Ray, and with its token in RAY_AUTH_TOKEN."
                ) from None
            yield connection
        finally:
            shut_down()


def _check_address(address: str) -> None:
    """Ray tries a wrong address for minutes."""
    if address == "auto":
        return
    host, _, port = address.rpartition(":")
    if "/" in address or not host or not port.isdecimal() or int(port) > 65535:
        raise InputError(
            f"--address: {quoted(address)} is not the address of a cluster's head. Give HOST:PORT, such as "
            "10.0.0.1:6379, or auto. From outside the cluster, send the command with `ray job submit`."
        )
    try:
        socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()
    except (OSError, UnicodeError) as error:
        raise InputError(
            f"--address: nothing answers at {quoted(address)} ({getattr(error, 'strerror', None) or error}). "
            "Start the cluster first, and give the address that `ray start --head` prints."
        ) from None


def check_nodes(context: TaskContext, folders: Sequence[Path], asks_for_gpus: bool = True) -> list[str]:
    """Raises `InputError` if a node that could take a run lacks something. Returns notes for the user."""
    import ray

    from asqp.executors.nodes import live_nodes, on_each

    nodes = [node for node in live_nodes() if node.hardware.cpus]
    answers = on_each(nodes, partial(_inspect, context, folders), _CHECK_SECONDS)
    faults, notes, logical = [], [], []
    for node, answer in zip(nodes, answers, strict=True):
        try:
            fault, driver = answer()
        except (ray.exceptions.RayTaskError, ray.exceptions.RuntimeEnvSetupError) as error:
            fault = f"cannot run asqp ({str(error).strip().splitlines()[-1]}). Install its dependencies there."
        except ray.exceptions.RayError:  # it is slow, or was taken away just now; each task checks its own node too
            notes.append(f"The node {node.name} did not answer the start-up check.")
            continue
        if fault:
            faults.append(f"the node {node.name} {fault}")
        elif node.hardware.gpus and not driver:
            logical.append(node.name)
    if faults:
        raise InputError("--address: " + "\n".join(faults[:5]) + f"\nand {len(faults) - 5} more." * (len(faults) > 5))
    if logical and asks_for_gpus:
        notes.append(
            f"These nodes have GPUs in Ray and no NVIDIA driver, so they train on CPUs: {', '.join(logical)}. "
            "Ray also counts Apple, AMD (ROCm) and Intel GPUs, which asqp cannot use. To plan for CPUs, add "
            "--set resources.gpu=0, or --profile cpu if the file has one."
        )
    return notes


def probe_nodes() -> dict[str, Probe]:
    """Tries the GPUs of each node that has an NVIDIA driver and could take a run, whoever holds them in Ray."""
    import ray

    from asqp.executors.nodes import live_nodes, on_each

    nodes = [node for node in live_nodes() if node.hardware.cpus and node.hardware.gpus]
    sees_all = {"env_vars": {"RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "0"}}
    probes = {}
    for node, answer in zip(nodes, on_each(nodes, _probe, PROBE_SECONDS, runtime_env=sees_all), strict=True):
        try:
            probe = answer()
        except ray.exceptions.RayError:  # it is slow, or was taken away just now
            probe = Probe()
        if probe is not None:
            probes[f"the node {node.name}"] = probe
    return probes


def _probe() -> Probe | None:
    return probe_gpus() if has_gpu_driver() else None


def _inspect(context: TaskContext, folders: Sequence[Path]) -> tuple[str | None, bool]:
    """On a node: what it lacks, and whether it has a driver for GPUs."""
    if cause := blindness(context):
        if is_s3(context.workdir):
            return f"{cause}. Each node needs the launcher's AWS_* variables, set before `ray start`.", False
        return f"{cause}. Give a --workdir on a file system that all nodes mount at one path, or in S3.", False
    try:
        context.store.try_writing()
    except OSError as error:
        return f"cannot write to {context.workdir} ({error.strerror}). Let the user that runs Ray write there.", False
    if unseen := [folder for folder in folders if not (folder / "config.json").is_file()]:
        return f"cannot see the model {unseen[0]}. Put it on the shared file system.", False
    if missing := [name for name in _NEEDED if importlib.util.find_spec(name) is None]:
        return f"lacks {', '.join(missing)}. Install asqp's dependencies there.", False
    return None, has_gpu_driver()
