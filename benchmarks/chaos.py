"""Kills workers, nodes and launchers during a sweep, and compares what comes out with an undisturbed sweep.

    python benchmarks/chaos.py --kills 30 --seed 1 [--cluster | --executor process] [--s3] [--engine static]

The model is tiny and real. The seed fixes what is killed and at which kind of moment, and the machine the rest.
"""

import argparse
import json
import os
import random
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import psutil
import tiny
from forked import Forked
from local_cluster import LocalCluster
from local_s3 import LocalS3, bucket_of, download

from asqp.errors import InputError
from asqp.executors.local_ray import environment
from asqp.monitor.status import read_status
from asqp.tracking.read import read_logs

# Dropout, rewrites, scored orders, two rungs and a shared training: all that a resumed run could get wrong.
SWEEP = """
name: chaos
base: {{dataset: ./data, backbone: ./t5, recipe: fast, freeze_embeddings: false, epochs: {epochs}, batch_size: 6,
       order: dlo, top_k: 2, attack: none}}
axes: {{lr: [1e-2, 3e-3, 1e-5], augment: [none, hard]}}
include: [{{lr: 1e-2, beams: 2}}]
seeds: {seeds}
prune: {{rungs: [0.4, 0.7], keep: 0.5}}
resources: {{cpu: 1}}
checkpoint_minutes: 0
engine: {engine}
"""
SIGNALS = ("SIGKILL", "SIGTERM", "SIGINT")
MOMENTS = ("in a checkpoint", "at a rung", "while training", "at any time")
Kill = tuple[str, str]
#: Entries that differ between any two runs. A checksum covers the others of them.
_OF_THE_MACHINE = re.compile("seconds|peak_memory|checksum")


class Sweep:
    """One work directory, and its launcher."""

    def __init__(
        self, folder: Path, name: str, executor: str, cluster: LocalCluster | None = None, s3: LocalS3 | None = None
    ) -> None:
        #: Without Ray, imports would take most of the time between two kills. The calm sweep starts as a user's does.
        self._forks = executor == "process" and name != "calm"
        self._folder, self.workdir, self.executor, self._cluster = folder, folder / name, executor, cluster
        #: If the work directory is in a bucket, `workdir` gets a copy at the end.
        self.address = s3 and s3.new_workdir()
        self.output = folder / f"{name}.txt"
        self.start()

    def start(self) -> None:
        secrets: dict[str, str] = self._cluster.environment if self._cluster else {}
        joining = ["--address", self._cluster.address] if self._cluster else ["--executor", self.executor]
        arguments = ["sweep", "chaos.yaml", "--workdir", self.address or str(self.workdir), *joining]
        variables = {**os.environ, "WANDB_MODE": "offline", **secrets}
        if self._forks:
            self.launcher: Forked | subprocess.Popen[bytes] = Forked(arguments, self._folder, variables, self.output)
            return
        with self.output.open("a") as output:
            self.launcher = subprocess.Popen(
                [sys.executable, "-m", "asqp", *arguments],
                cwd=self._folder,
                env=variables,
                stdout=output,
                stderr=output,
                start_new_session=True,
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # ignored in a background job
            )

    def wait_for(self, condition: Callable[[], object]) -> bool:
        """False if the sweep ends first."""
        while self.launcher.poll() is None:
            with suppress(OSError):
                if condition():
                    return True
            time.sleep(0.01 if self.address else 0.002)
        return False

    def processes(self) -> list[psutil.Process]:
        """The launcher's descendants, and the cluster's workers."""
        found = psutil.Process(self.launcher.pid).children(recursive=True)
        return found + (self.workers() if self._cluster else [])

    def workers(self) -> list[psutil.Process]:
        parent, found = psutil.Process((self._cluster.process if self._cluster else self.launcher).pid), []
        for child in parent.children(recursive=True):
            with suppress(psutil.Error):
                found += [child] * " ".join(child.cmdline()).startswith(("ray::ImplicitFunc", "ray::_Hand"))
        return found

    def files(self, pattern: str) -> set[Path]:
        return set(self.workdir.glob(f"store/{pattern}"))

    def signs_of(self, moment: str) -> set[Any]:
        """At such a moment, there is one more."""
        pattern = {"at a rung": "rungs/*/at-*.json", "in a checkpoint": "trainings/*/.*.partial"}.get(moment)
        if not self.address:
            return self.files(pattern or "trainings/*/step-*.pt")
        if moment == "in a checkpoint":  # an upload does not show before its end, but the worker's log has its start
            logs = self._folder.glob("cache/workdirs/*/logs/chaos/*.log")
            return {(log, line) for log in logs for line in log.read_text().splitlines() if line.startswith("reached")}
        names = bucket_of(self.address).below("store/rungs" if pattern else "store/trainings")
        return {name for name in names if pattern or "/step-" in name}

    def close(self) -> None:
        self.launcher.kill()
        self.launcher.wait()


def kills_for(count: int, seed: int, nodes: bool, executor: str = "ray") -> list[Kill]:
    """Every target in turn, at shuffled moments. Without Ray the launcher is the only worker."""
    targets = [*["worker"] * (executor == "ray"), *["node"] * nodes, *SIGNALS]
    moments = [MOMENTS[n % len(MOMENTS)] for n in range(count)]
    random.Random(seed).shuffle(moments)
    return [(targets[n % len(targets)], moment) for n, moment in enumerate(moments)]


def await_moment(sweep: Sweep, moment: str, chance: random.Random) -> bool:
    if moment == "at any time":  # the start of Ray and order scoring too
        end = time.monotonic() + chance.uniform(*((0.5, 15) if sweep.executor == "ray" else (0.1, 2)))
        return sweep.wait_for(lambda: time.monotonic() > end)
    before = sweep.signs_of(moment)
    if not sweep.wait_for(lambda: sweep.signs_of(moment) - before):
        return False
    time.sleep(chance.uniform(0, 1) * (moment == "while training"))
    return sweep.launcher.poll() is None


def kill_launcher(sweep: Sweep, name: str) -> Iterator[str]:
    processes = sweep.processes()
    if name == "SIGINT":  # a terminal sends Ctrl-C to the whole group
        os.killpg(sweep.launcher.pid, signal.SIGINT)
    else:
        sweep.launcher.send_signal(getattr(signal, name))
    # Before its handlers are in place, a signal ends the launcher as it does any program.
    if (status := sweep.launcher.wait(120)) not in (0, 130, -getattr(signal, name)):
        yield f"after {name} the launcher ended with status {status}"
    deadline = time.monotonic() + 60
    while (left := [process for process in processes if _is_alive(process)]) and time.monotonic() < deadline:
        time.sleep(0.1)
    if left:
        yield f"after {name} these outlived the launcher by a minute: {[process.name() for process in left]}"
    with suppress(InputError):  # it was killed before it began
        if read_status(sweep.address or sweep.workdir)["state"] == "running":
            yield f"after {name} the status says that the sweep is running"
    sweep.start()


def _is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def figures(workdir: Path) -> dict[str, Any]:
    """All that a sweep found, without the time and the memory that it took."""
    found = {
        str(path.relative_to(workdir)): json.loads(path.read_text()) for path in workdir.glob("store/ru*/*/*.json")
    }
    found = {name: {k: value[k] for k in value if not _OF_THE_MACHINE.search(k)} for name, value in found.items()}
    found["decisions"] = [log for log in read_logs(workdir / "wandb")[0] if log.kind == "sweep"][-1].sweep()["cells"]
    return found | {"table": (workdir / "sweeps/chaos/report/f1.md").read_text()}


def most_epochs_lost(workdir: Path, epochs: int) -> float:
    """By the workers' logs: from the furthest epoch that a training had reached to where a later task took it up."""
    most = 0.0
    for log in (*workdir.glob("sweeps/chaos/logs/*.log"), *workdir.glob("logs/chaos/*.log")):
        furthest = 0
        for event, step, steps in re.findall(r"(reached|goes on from) step (\d+) of (\d+)", log.read_text()):
            most = max(most, (furthest - int(step)) * epochs / int(steps) if event != "reached" else 0)
            furthest = int(step)
    return most


def differences(expected: dict[str, Any], found: dict[str, Any]) -> list[str]:
    return [f"{name} differs" for name in expected | found if expected.get(name) != found.get(name)]


def calm_sweep(folder: Path, seeds: int, epochs: int, engine: str = "auto", executor: str = "ray") -> Sweep:
    """Writes the sweep's file, its data and its model, and runs it undisturbed."""
    tiny.save_t5(folder / "t5")
    tiny.save_data(folder / "data")
    (folder / "chaos.yaml").write_text(SWEEP.format(seeds=list(range(1, seeds + 1)), epochs=epochs, engine=engine))
    calm = Sweep(folder, "calm", executor)
    assert calm.launcher.wait() == 0, calm.output.read_text()
    return calm


def chaos(
    folder: Path,
    kills: Sequence[Kill],
    seed: int,
    nodes: bool,
    seeds: int = 2,
    epochs: int = 24,
    engine: str = "auto",
    s3: bool = False,
    executor: str = "ray",
) -> dict[str, Any]:
    """A sweep that ends before all `kills` are done is compared, and another begun."""
    calm = calm_sweep(folder, seeds, epochs, engine, executor)
    expected, chance, left = figures(calm.workdir), random.Random(seed), list(kills)
    faults: list[str] = []
    sweeps, lost = 0, 0.0
    with ExitStack() as stack:
        if server := stack.enter_context(LocalS3(folder / "s3")) if s3 else None:
            stack.enter_context(environment(server.environment | {"ASQP_CACHE": str(folder / "cache")}))
        cluster = stack.enter_context(LocalCluster(folder / "cluster.txt")) if nodes else None
        alive = [cluster.add(), cluster.add()] if cluster else []
        while left and not faults:
            sweep = Sweep(folder, f"chaos-{(sweeps := sweeps + 1)}", executor, cluster, server)
            stack.callback(sweep.close)
            while left and await_moment(sweep, left[0][1], chance):
                if (target := left[0][0]) in SIGNALS:
                    faults += kill_launcher(sweep, target)
                elif cluster and target == "node":
                    cluster.kill(alive.pop(chance.randrange(len(alive))))
                    alive.append(cluster.add())
                elif sweep.wait_for(sweep.workers):
                    for worker in sweep.workers():  # all, so that the one at the chosen moment is among them
                        with suppress(psutil.NoSuchProcess):
                            worker.kill()
                else:
                    break
                print("killed: {}, {}".format(*left.pop(0)), file=sys.stderr, flush=True)
            if sweep.launcher.wait() or "Traceback" in sweep.output.read_text():
                faults.append(f"a launcher failed: {sweep.output.read_text()[-3000:]}")
                break
            if sweep.address:
                download(sweep.address, sweep.workdir)
            found, lost = figures(sweep.workdir), max(lost, most_epochs_lost(sweep.workdir, epochs))
            faults += differences(expected, found)
            faults += [f"{path} was left" for path in sweep.files("*/*/.*.partial") | sweep.files("*/*/step-*")]
    return {
        "kills": dict(Counter(target for target, _ in kills[: len(kills) - len(left)])),
        "moments": dict(Counter(moment for _, moment in kills[: len(kills) - len(left)])),
        "sweeps": sweeps,
        "runs": read_status(calm.workdir)["counts"],
        "compared": len(expected),
        "most_epochs_lost": lost,
        # A training goes on during an upload, so there it may lose more than the epoch that it is in.
        "faults": faults + [f"a run lost {lost} epochs"] * (lost > 1 and not s3),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--kills", type=int, default=30)
    parser.add_argument("--seed", type=int, default=1)
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--cluster", action="store_true", help="Join a cluster of several nodes, and kill those too.")
    where.add_argument("--executor", choices=("ray", "process"), default="ray")
    parser.add_argument("--s3", action="store_true", help="Keep the work directory on an S3 server of its own.")
    parser.add_argument("--engine", default="auto")
    parser.add_argument("--keep", type=Path, help="A new folder to work in, which stays.")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        kills = kills_for(options.kills, options.seed, options.cluster, options.executor)
        folder = (options.keep or Path(scratch)).resolve()
        how = {"engine": options.engine, "s3": options.s3, "executor": options.executor}
        result = chaos(folder, kills, options.seed, options.cluster, **how)
    print(json.dumps(result, indent=2))
    sys.exit(bool(result["faults"]))


if __name__ == "__main__":
    main()
