"""Sweeps that are interrupted, or lose a worker, while they train."""

import signal
import subprocess
import sys
from contextlib import contextmanager, suppress

import psutil
import pytest
from conftest import asqp

# The first run ends at once, and the second not by itself.
SWEEP = """
name: long
base: {{dataset: {data}, backbone: {model}, recipe: fast, attack: none}}
axes: {{steps: [2, 1000000]}}
seeds: [1]
resources: {{cpu: 1}}
retries: 0
"""


@pytest.fixture
def file(tmp_path, tiny_t5, tiny_data):
    (path := tmp_path / "long.yaml").write_text(SWEEP.format(data=tiny_data, model=tiny_t5))
    return path


@contextmanager
def half_done(file):
    """The launcher and the processes under it, once one run has finished and the other is training."""
    with subprocess.Popen(
        [sys.executable, "-m", "asqp", "sweep", file.name],
        cwd=file.parent,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job inherits it as ignored
    ) as launcher:
        try:
            assert any("1/2 done, 1 running" in line for line in launcher.stderr)
            yield launcher, psutil.Process(launcher.pid).children(recursive=True)
        finally:
            launcher.terminate()


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM], ids=["SIGINT", "SIGTERM"])
def test_an_interrupted_sweep_keeps_its_finished_runs_and_leaves_no_process(file, stop):
    with half_done(file) as (launcher, children):
        launcher.send_signal(stop)
        _, errors = launcher.communicate(timeout=120)
    assert launcher.returncode == 130 and "Interrupted" in errors and "Traceback" not in errors
    _, left = psutil.wait_procs(children, timeout=10)
    assert [child.name() for child in left if child.status() != psutil.STATUS_ZOMBIE] == []
    assert "2 runs, 1 to run" in asqp("sweep", file, "--dry-run", cwd=file.parent).stdout
    assert "pending" in asqp("report", cwd=file.parent).stdout


def test_a_run_whose_worker_dies_fails_and_the_tables_are_still_printed(file):
    with half_done(file) as (launcher, children):
        for child in children:
            with suppress(psutil.NoSuchProcess):
                if "ray::ImplicitFunc" in " ".join(child.cmdline()):
                    child.kill()
        tables, errors = launcher.communicate(timeout=120)
    assert launcher.returncode == 1 and "Failed: steps=1000000 seed=1: the worker process died" in errors
    assert "failed" in tables
