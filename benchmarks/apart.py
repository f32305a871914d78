"""A sweep on machines that share nothing but an S3 server, while they fail. Its figures must be a local sweep's.

    sudo python benchmarks/apart.py [--keep FOLDER]

Each machine has its own network, processes, host name and /tmp, and sees all else read-only. Their network has no way
out. One worker is cut off for a minute, another is killed, and the launcher is killed and started on another machine.
"""

import argparse
import json
import os
import secrets
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import chaos
import psutil
from local_s3 import LocalS3, download

from asqp.errors import InputError
from asqp.executors.local_ray import QUIET
from asqp.monitor.status import every_run, read_status

_SERVER, _HEAD = "10.77.0.1", "10.77.0.2:6379"
# Without that file in its home, Ray would ask the clouds' metadata addresses where it is.
_BOOT = """set -e; hostname "$0"; ip link set lo up; mount -t tmpfs tmpfs /tmp; mount -t tmpfs tmpfs /dev/shm
mount -o remount,bind,ro /; echo {} > /tmp/ray_bootstrap_config.yaml; echo up; exec sleep infinity"""


def shell(*lines: str) -> None:
    subprocess.run(["sh", "-ec", "\n".join(lines)], check=True)


class Machine:
    def __init__(self, name: str, number: int, variables: dict[str, str], logs: Path) -> None:
        self.name, self._address, self._log = name, f"10.77.0.{number}", logs / f"{name}.txt"
        self._variables = variables | {"HOME": "/tmp", "ASQP_CACHE": "/tmp/cache", "PYTHONDONTWRITEBYTECODE": "1"}
        apart = ["unshare", "--net", "--mount", "--uts", "--pid", "--fork", "--mount-proc", "--kill-child"]
        self._power = subprocess.Popen([*apart, "sh", "-c", _BOOT, name], stdout=subprocess.PIPE)
        assert self._power.stdout and self._power.stdout.readline()
        self._first = psutil.Process(self._power.pid).children()[0].pid
        self.tmp = Path(f"/proc/{self._first}/root/tmp")
        shell(f"ip link add {name} type veth peer eth0 netns {self._first}", f"ip link set {name} master switch up")
        self.start("sh", "-c", f"ip address add {self._address}/24 dev eth0 && ip link set eth0 up").wait()

    def start(self, *command: str) -> "subprocess.Popen[bytes]":
        enter = ["nsenter", f"--target={self._first}", "--net", "--mount", "--uts", "--pid", "--wdns=/tmp"]
        with self._log.open("a") as log:
            return subprocess.Popen([*enter, *command], env=os.environ | self._variables, stdout=log, stderr=log)

    def start_ray(self, cpus: int, is_head: bool = False) -> None:
        role = ["--head", "--include-dashboard=false"] if is_head else [f"--address={_HEAD}"]
        own = [f"--num-cpus={cpus}", f"--node-ip-address={self._address}", "--object-store-memory=200000000"]
        if self.start(str(Path(sys.executable).with_name("ray")), "start", *role, *own).wait():
            raise RuntimeError(self._log.read_text())

    def launch(self, inputs: Path, workdir: str) -> "subprocess.Popen[bytes]":
        """Only a launcher's machine has the sweep's file, its data and its model."""
        shutil.copytree(inputs, self.tmp / self.name, ignore=shutil.ignore_patterns("calm*"))
        sweep = ["sweep", f"{self.name}/chaos.yaml", "--workdir", workdir, "--address", _HEAD]
        return self.start(sys.executable, "-m", "asqp", *sweep)

    def plug(self, state: str) -> None:
        shell(f"ip link set {self.name} {state}")

    def switch_off(self) -> None:
        self._power.kill()
        self._power.wait()


def apart(folder: Path, epochs: int) -> dict[str, Any]:
    expected = chaos.figures(chaos.calm_sweep(inputs := folder / "inputs", seeds=2, epochs=epochs).workdir)
    shell("ip link add switch type bridge", f"ip address add {_SERVER}/24 dev switch", "ip link set switch up")
    started, events = time.monotonic(), []

    def happened(event: str) -> None:
        events.append(f"{time.monotonic() - started:.0f} s: {event}")
        print(events[-1], file=sys.stderr, flush=True)

    def await_status(condition: Callable[[dict[str, Any]], object]) -> None:
        """The status is read as from yet another machine."""
        while launcher.poll() is None:
            with suppress(InputError):
                if condition(read_status(workdir)):
                    return
            time.sleep(0.5)
        raise RuntimeError(f"The sweep ended too soon. See {folder}, with --keep.")

    def await_training(machine: Machine) -> None:
        await_status(lambda status: any("live" in r and machine.name in r["node"] for _, r in every_run(status)))

    with ExitStack() as stack:
        server = stack.enter_context(LocalS3(folder / "s3", _SERVER))
        os.environ.update(server.environment | {"ASQP_CACHE": str(folder / "cache")})
        workdir, variables = server.new_workdir(), QUIET | {"RAY_AUTH_MODE": "token", "WANDB_MODE": "offline"}
        variables["RAY_AUTH_TOKEN"] = secrets.token_hex(32)
        names = "head", "one", "two", "elsewhere"
        head, one, two, elsewhere = machines = [Machine(name, n, variables, folder) for n, name in enumerate(names, 2)]
        for machine in machines:
            stack.callback(machine.switch_off)
            machine.start_ray(cpus=int(machine in (one, two)), is_head=machine is head)
        launcher = head.launch(inputs, workdir)

        await_training(one)
        one.plug("down")
        happened("worker one is cut off")
        time.sleep(60)
        one.plug("up")
        one.start_ray(cpus=1)  # Ray has given that node up, and an autoscaler would start it again
        happened("worker one is back")
        await_training(two)
        two.switch_off()
        happened("worker two is killed")
        await_training(one)
        psutil.Process(launcher.pid).children()[0].kill()
        happened(f"the launcher is killed, with these runs: {read_status(workdir)['counts']}")
        first, launcher = read_status(workdir)["started"], elsewhere.launch(inputs, workdir)
        await_status(lambda status: status["started"] != first)
        happened("another launcher has the lease")
        if launcher.wait():
            raise RuntimeError((folder / "elsewhere.txt").read_text())
        happened("the sweep has ended")
        found = chaos.figures(download(workdir, folder / "downloaded"))
    return {"events": events, "compared": len(expected), "faults": chaos.differences(expected, found)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--epochs", type=int, default=200, help="Enough that the sweep outlasts all that befalls it.")
    parser.add_argument("--keep", type=Path, help="A new folder to work in, which stays.")
    options = parser.parse_args()
    if not os.environ.pop("ASQP_APART", None):  # the switch is in a network of its own too
        own = ["sh", "-c", 'ip link set lo up && exec "$@"', "sh", sys.executable, *sys.argv]
        os.execvpe("unshare", ["unshare", "--net", *own], os.environ | {"ASQP_APART": "1"})
    with tempfile.TemporaryDirectory() as scratch:
        result = apart((options.keep or Path(scratch)).resolve(), options.epochs)
    print(json.dumps(result, indent=2))
    sys.exit(bool(result["faults"]))


if __name__ == "__main__":
    main()
